"""Finds the sentences of a text, without splitting an entity."""

from collections.abc import Iterator, Sequence

from data_pipelines.text.line_breaks import find_block_ends

MAX_SENTENCE_CHARACTERS = 2000  # a longer sentence is split at a space
_CHUNK_SIZE = 20_000  # characters for each call of the segmenter


def find_sentence_bounds(
    text: str, entities: Sequence[tuple[int, int]], language: str = "en"
) -> list[tuple[int, int]]:
    """Returns each sentence's start and end, without surrounding whitespace.

    `entities` holds sorted offsets. No sentence ends within one of them.
    """
    bounds, start = [], 0
    entity_index, max_entity_end = 0, 0
    for end in _find_sentence_ends(text, language):
        while entity_index < len(entities) and entities[entity_index][0] < end:
            max_entity_end = max(max_entity_end, entities[entity_index][1])
            entity_index += 1
        if max_entity_end <= end:
            if (sentence := text[start:end]).strip():
                bounds.append((end - len(sentence.lstrip()), start + len(sentence.rstrip())))
            start = end
    return bounds


def _find_sentence_ends(text: str, language: str) -> Iterator[int]:
    start = 0
    for block_end in find_block_ends(text, language):
        # The line breaks within a block are hard wraps, so they count as spaces.
        block = text[start:block_end].replace("\n", " ").replace("\r", " ")
        yield from (start + end for end in _segment_block(block, language))
        start = block_end


def _segment_block(text: str, language: str) -> Iterator[int]:
    """Yields the end of each sentence of a text that has no line breaks."""
    import sentencex

    start = 0
    while start < len(text):
        # A chunk's last sentence may be incomplete, so the next chunk starts with it.
        offset = start
        chunk = text[offset : offset + _CHUNK_SIZE]
        boundaries = sentencex.get_sentence_boundaries(language, chunk)
        ends = [boundary["end_index"] for boundary in boundaries]
        ends = [end for end in ends if 0 < end < len(chunk) and not _is_false_end(chunk, end)]
        if offset + len(chunk) == len(text) or not ends:
            ends.append(len(chunk))
        for end in (offset + end for end in ends):
            while end - start > MAX_SENTENCE_CHARACTERS:
                limit = start + MAX_SENTENCE_CHARACTERS
                start = text.rfind(" ", start + MAX_SENTENCE_CHARACTERS // 2, limit) + 1 or limit
                yield start
            if end < offset + len(chunk) or end == len(text) or start == offset:
                start = end
                yield end


def _is_false_end(text: str, end: int) -> bool:
    """Returns whether `end` follows an ASCII stop with no space after it, as in `p.Arg12`."""
    return text[end - 1] in ".!?" and not text[end].isspace()

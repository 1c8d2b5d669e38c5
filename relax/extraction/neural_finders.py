"""Entity finders that run a network: a pretrained token classifier, or the model's tagger."""

import json
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from data_pipelines.errors import UserError
from data_pipelines.features.embedded import EmbeddedBlock, EmbeddedExample, Vectors
from data_pipelines.features.examples import Example, build_text_example
from data_pipelines.features.tokenizers import Tokenizer
from data_pipelines.schema.records import Span
from data_pipelines.text.words import Words, split_words
from relax.extraction.entity_finders import EntityFinder, make_span
from relax.extraction.tag_schemes import decode_spans, parse_tags
from relax.inference.backend import Backend, Encoder
from relax.inference.predictor import Predictor
from relax.pretrained.transformer_files import CONFIG, WEIGHTS, find_files

# The minimum ratio of an entity type's probability to that of no entity. A missed entity loses its
# relations, whereas the head can still reject a false one. Chosen on CoNLL04's dev set.
_MIN_ENTITY_ODDS = 0.1


class _Chunk(NamedTuple):
    """Consecutive words of the text at `text_index` that fit the encoder's input."""

    text_index: int
    words: Words
    example: Example

    def make_span(self, first: int, last: int, entity_type: str) -> Span:
        """Returns the span of the words `first` to `last`, in the offsets of the text."""
        return make_span(self.words.starts[first], self.words.ends[last], entity_type)


def _split_into_chunks(texts: Sequence[str], tokenizer: Tokenizer) -> list[_Chunk]:
    """Returns the chunks of all `texts` in order. A text that is too long is halved recursively."""

    def fit_chunks(
        indices: Sequence[int], word_lists: list[Words], example_texts: Sequence[str]
    ) -> Iterator[_Chunk]:
        rows = zip(indices, word_lists, tokenizer(word_lists), example_texts, strict=True)
        for index, words, tokens, text in rows:
            example = build_text_example(text, words, tokens)
            if example.length <= tokenizer.max_tokens:
                yield _Chunk(index, words, example)
            elif half := len(words.texts) // 2:
                halves = [words.slice_words(slice(half)), words.slice_words(slice(half, None))]
                # A half has no text, so that its vectors are not reused for the entire sentence.
                yield from fit_chunks([index] * 2, halves, [""] * 2)

    return list(fit_chunks(range(len(texts)), list(map(split_words, texts)), texts))


def _embed_chunks(chunks: list[_Chunk], encoder: Encoder) -> list[EmbeddedExample]:
    examples = [chunk.example for chunk in chunks]
    return EmbeddedBlock.from_examples(examples, encoder.embed).split_by_example()


def build_hub_finder(name: str, backend: Backend) -> EntityFinder:
    """Returns a finder that runs the token classifier `name`, a hub id or a directory.

    A word has the tag of its first token, as with `aggregation_strategy="first"`.

    Raises:
        UserError: `name` cannot be loaded, or is not an entity tagger.
    """
    files = find_files(name, "main")
    config = json.loads((files.directory / CONFIG).read_bytes())
    # These heads store their weights under the same names as a token classifier's.
    for architecture in config.get("architectures") or ():
        if architecture.endswith(("ForSequenceClassification", "ForMultipleChoice")):
            raise UserError(
                f"{name} is not a token-classification model: it is a {architecture}, which "
                "does not label tokens."
            )
    try:
        with safe_open(files.directory / WEIGHTS, "numpy") as file:
            weight, bias = (file.get_tensor(f"classifier.{part}") for part in ("weight", "bias"))
        labels = [str(config["id2label"][str(index)]) for index in range(len(bias))]
    except (KeyError, SafetensorError) as error:
        raise UserError(f"{name} is not a token-classification model: {error}.") from error
    tags = parse_tags(labels, name)
    encoder = backend.load_encoder(files)

    def find_spans(texts: Sequence[str]) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        chunks = _split_into_chunks(texts, encoder.tokenizer)
        for chunk, (example, vectors) in zip(chunks, _embed_chunks(chunks, encoder), strict=True):
            first_tokens = example.tokens.word_ranges[:, 0].clip(max=len(vectors) - 1)
            scores = vectors[first_tokens].astype(np.float32) @ weight.T + bias
            word_tags = (tags[index] for index in scores.argmax(axis=1))
            spans[chunk.text_index] += starmap(chunk.make_span, decode_spans(word_tags))
        return spans

    return EntityFinder(find_spans, {tag.entity_type for tag in tags if tag})


def build_tagger_finder(predictor: Predictor, vectors_by_text: dict[str, Vectors]) -> EntityFinder:
    """Returns a finder that runs the model's tagger.

    Each call replaces the contents of `vectors_by_text`, so that pair scoring reuses its vectors.
    """
    backend, types = predictor.backend, predictor.label_set.entity_types

    def find_spans(texts: Sequence[str]) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        chunks = _split_into_chunks(texts, backend.tokenizer)
        examples = _embed_chunks(chunks, backend)
        vectors_by_text.clear()
        vectors_by_text.update((example.text, vectors) for example, vectors in examples)
        for chunk, probabilities in zip(chunks, backend.score_spans(examples), strict=True):
            for first, last, type_index in select_spans(probabilities):
                spans[chunk.text_index].append(chunk.make_span(first, last, types[type_index]))
        return spans

    return EntityFinder(find_spans, types)


def select_spans(probabilities: NDArray[np.float32]) -> list[tuple[int, int, int]]:
    """Returns the first word, last word and type index of each entity, in text order.

    Of two overlapping spans, the more probable one is selected.

    Args:
        probabilities: `[start word, length - 1, 1 + entity types]`. Class 0 is no entity.
    """
    starts, length_indices = np.nonzero(
        probabilities[..., 1:].max(axis=-1) > _MIN_ENTITY_ODDS * probabilities[..., 0]
    )
    spans, is_covered = [], np.zeros(len(probabilities), np.bool_)
    for index in np.argsort(probabilities[starts, length_indices, 0], kind="stable"):
        first, last = int(starts[index]), int(starts[index] + length_indices[index])
        if last < len(probabilities) and not is_covered[first : last + 1].any():
            is_covered[first : last + 1] = True
            spans.append((first, last, int(probabilities[first, last - first, 1:].argmax())))
    return sorted(spans)

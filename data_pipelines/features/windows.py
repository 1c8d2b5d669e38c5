"""Crops a text to a window around a pair, to fit the encoder or to speed up tuned layers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from data_pipelines.features.tokenizers import Tokenization
from data_pipelines.schema.records import Record, Span
from data_pipelines.text.words import Words

type SpanPair = tuple[tuple[int, int], tuple[int, int]]

_ELLIPSIS = " ... "
_MAX_BOUNDARY_DISTANCE = 20  # characters to search for a space


class Window(NamedTuple):
    """The characters `start:end` of a text, with `gap_start:gap_end` replaced by an ellipsis."""

    start: int
    gap_start: int
    gap_end: int
    end: int

    @classmethod
    def from_spans(cls, text: str, spans: SpanPair, context_length: int) -> Window:
        """Returns a window of `spans` and about `context_length` other characters.

        The characters between the spans have priority.
        """
        (first_start, first_end), (second_start, second_end) = sorted(spans)
        inner = min(max(second_start - first_end, 0), context_length * 4 // 5)
        outer = (context_length - inner) // 2
        start = _find_left_boundary(text, first_start, outer)
        end = _find_right_boundary(text, max(first_end, second_end), outer)
        if inner >= second_start - first_end:
            return cls(start, end, end, end)
        gap_start = _find_right_boundary(text, first_end, inner // 2)
        gap_end = _find_left_boundary(text, second_start, inner // 2)
        return cls(start, gap_start, gap_end, end)

    def crop(self, records: Sequence[Record]) -> list[Record]:
        """Returns `records`, which share a text, with the window's text and shifted spans."""
        text = records[0].text
        cropped = text[self.start : self.gap_start]
        cropped += _ELLIPSIS + text[self.gap_end : self.end] if self.gap_end < self.end else ""

        def shift_span(span: Span) -> Span:
            offset = self.start if span.start < self.gap_end else self.end - len(cropped)
            return replace(span, start=span.start - offset, end=span.end - offset)

        return [
            replace(
                record,
                text=cropped,
                head=shift_span(record.head),
                tail=shift_span(record.tail),
                entities=(),
            )
            for record in records
        ]


def crop_to_window(record: Record, context_length: int) -> Record:
    """Returns `record` with only its entities and about `context_length` other characters."""
    return Window.from_spans(record.text, record.offsets, context_length).crop([record])[0]


def snap_to_grid(record: Record, words: Words, cell_size: int) -> SpanPair:
    """Widens both entities to cells of `cell_size` words, so that nearby pairs share a window.

    The result depends on the text and the pair alone, never on the other pairs.
    """

    def snap_span(start: int, end: int) -> tuple[int, int]:
        first, last = words.find_word_range(start, end)
        last = min(-(-last // cell_size) * cell_size, len(words.ends)) - 1
        return min(start, words.starts[first - first % cell_size]), max(end, words.ends[last])

    first, second = sorted(record.offsets)
    return (snap_span(*first), snap_span(*second)) if cell_size else (first, second)


def narrow_to_context(
    words: Words, tokens: Tokenization, record: Record, context_words: int
) -> tuple[Words, Tokenization]:
    """Keeps the first token, and the words from `context_words` before the pair to as many after.

    The frozen stage still encodes every token, so the kept vectors depend on the full text.
    """
    starts, ends = zip(*record.offsets, strict=True)
    first, end = words.find_word_range(min(starts), max(ends))
    word_slice = slice(max(first - context_words, 0), end + context_words)
    word_ranges = tokens.word_ranges[word_slice]
    kept_indices = np.concatenate([[0], np.arange(word_ranges[0, 0], word_ranges[-1, 1])])
    return words.slice_words(word_slice), tokens._replace(
        word_ranges=word_ranges - word_ranges[0, 0] + 1,
        kept_indices=kept_indices,
        first_word_index=word_slice.start,
    )


def _find_left_boundary(text: str, index: int, max_distance: int) -> int:
    """Returns an index at most `max_distance` before `index`, at a word start if one is near."""
    if not (limit := max(index - max_distance, 0)):
        return 0
    space_index = text.find(" ", limit - 1, min(index, limit + _MAX_BOUNDARY_DISTANCE))
    return limit if space_index < 0 else space_index + 1


def _find_right_boundary(text: str, index: int, max_distance: int) -> int:
    """Returns an index at most `max_distance` after `index`, at a word end if one is near."""
    if (limit := index + max_distance) >= len(text):
        return len(text)
    space_index = text.rfind(" ", max(index, limit - _MAX_BOUNDARY_DISTANCE), limit + 1)
    return limit if space_index < 0 else space_index

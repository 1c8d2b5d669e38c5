"""Splits a text that exceeds the tokenizer's limit into windows that cover its pairs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

from data_pipelines.features.example_builder import build_examples
from data_pipelines.features.example_type import Example
from data_pipelines.features.tokenizers import Tokenizer
from data_pipelines.features.windows import SpanPair, Window, snap_to_grid
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.records import Record
from data_pipelines.text.words import split_words

type _RecordsByWindow = dict[Window, dict[int, Record]]  # each by its index in the chunk

MAX_CHARACTERS = 20_000  # more than any encoder accepts, so a longer text is not tokenized
_CELLS_PER_WINDOW = (8, 32)  # the finer grid is for words with many tokens
_MAX_WINDOWS_PER_CHUNK = 256


def split_into_windows(
    records: list[Record],
    tokenizer: Tokenizer,
    label_set: LabelSet,
    reject_record: Callable[[Record], None],
) -> Iterator[list[Example]]:
    """Yields chunks of window examples. Each chunk covers a consecutive run of `records`.

    The records share one text. One that fits in no window is passed to `reject_record`.
    """
    words = split_words(records[0].text)
    windows_by_spans: dict[SpanPair, Window | None] = {}
    # With markers each pair is a separate input, so its window is centered on it, with no grid.
    cell_counts = _CELLS_PER_WINDOW if tokenizer.markers.shares_encoding else ()
    cell_sizes = [tokenizer.max_tokens // cell_count for cell_count in cell_counts]

    def find_window(record: Record) -> Window | None:
        for cell_size in (*cell_sizes, 0):
            if (spans := snap_to_grid(record, words, cell_size)) not in windows_by_spans:
                windows_by_spans[spans] = _fit_window(record, spans, tokenizer, label_set)
            if window := windows_by_spans[spans]:
                return window
        return None

    chunk: _RecordsByWindow = {}
    index = 0
    for record in records:
        if not (window := find_window(record)):
            reject_record(record)
            continue
        chunk.setdefault(window, {})[index] = record
        index += 1
        if len(chunk) == _MAX_WINDOWS_PER_CHUNK:
            yield _build_window_examples(chunk, tokenizer, label_set)
            chunk, index = {}, 0
    if chunk:
        yield _build_window_examples(chunk, tokenizer, label_set)


def _build_window_examples(
    chunk: _RecordsByWindow, tokenizer: Tokenizer, label_set: LabelSet
) -> list[Example]:
    """Returns an example for each window, with its uncropped records and their input shifts."""
    groups = [window.crop(list(records.values())) for window, records in chunk.items()]
    examples = build_examples(groups, tokenizer, label_set)
    output_indices = count()
    return [
        replace(
            example,
            records=list(records.values()),
            input_shifts=[input_index - next(output_indices) for input_index in records],
        )
        for example, records in zip(examples, chunk.values(), strict=True)
    ]


def _fit_window(
    record: Record, spans: SpanPair, tokenizer: Tokenizer, label_set: LabelSet
) -> Window | None:
    """Shrinks a window around `spans` to `tokenizer.max_tokens`. Returns None if none fits."""
    context_length = 5 * tokenizer.max_tokens
    while True:
        window = Window.from_spans(record.text, spans, context_length)
        cropped = window.crop([record])
        if len(cropped[0].text) > MAX_CHARACTERS:
            return None
        (example,) = build_examples([cropped], tokenizer, label_set)
        if example.length <= tokenizer.max_tokens:
            return window
        if not context_length:
            return None
        context_length = int(0.9 * context_length * tokenizer.max_tokens / example.length)

"""Converts a stream of records to blocks of examples, and plain texts to examples."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from data_pipelines.errors import RowError, UserError
from data_pipelines.features.example_builder import build_examples
from data_pipelines.features.example_type import Example
from data_pipelines.features.tokenizers import Tokenization, Tokenizer
from data_pipelines.features.window_fitting import MAX_CHARACTERS, split_into_windows
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.records import Record
from data_pipelines.text.words import Words, split_words

log = logging.getLogger(__name__)

type TooLongHandler = Callable[[Record, RowError], None]

# A block ends when it reaches either count.
_BLOCK_EXAMPLE_COUNT = 1024
_BLOCK_PAIR_COUNT = 2**16


def build_example_blocks(
    records: Iterable[Record],
    tokenizer: Tokenizer,
    label_set: LabelSet,
    on_too_long: TooLongHandler | None = None,
) -> Iterator[list[Example]]:
    """Yields blocks of examples in input order.

    The embedder, its cache and the predictor all work by block, so training and prediction on the
    same file do the same arithmetic. The pairs of a text over `tokenizer.max_tokens` are grouped
    by window, which `restore_input_order` undoes.

    Raises:
        UserError: a pair fits in no window. With `on_too_long`, it is passed there and skipped.
    """
    windowed_pair_count, first_windowed_origin = 0, ""

    def reject_record(record: Record) -> None:
        message = (
            f"{record.origin}: the two entities alone are longer than the embedder's limit of "
            f"{tokenizer.max_tokens} tokens."
        )
        if not on_too_long:
            raise UserError(message)
        log.warning("%s The row is skipped.", message)
        on_too_long(record, RowError(record.id, message))

    def generate_chunks(groups: list[list[Record]]) -> Iterator[list[Example]]:
        nonlocal windowed_pair_count, first_windowed_origin
        short_groups = [group for group in groups if len(group[0].text) <= MAX_CHARACTERS]
        examples = iter(build_examples(short_groups, tokenizer, label_set))
        for group in groups:
            example = next(examples) if len(group[0].text) <= MAX_CHARACTERS else None
            if example and example.length <= tokenizer.max_tokens:
                yield [example]
                continue
            for windows in split_into_windows(group, tokenizer, label_set, reject_record):
                windowed_pair_count += sum(len(window.records) for window in windows)
                first_windowed_origin = first_windowed_origin or windows[0].records[0].origin
                yield windows

    group_chunks = ([group] for group in tokenizer.markers.group_records(records))
    for groups in _merge_chunks(group_chunks, len):
        yield from _merge_chunks(generate_chunks(groups), lambda example: len(example.pairs))
    if windowed_pair_count:
        log.warning(
            "%s: the text is longer than the embedder's limit of %d tokens, so it was cropped to "
            "a window around the pair. Pairs like it: %d.",
            first_windowed_origin,
            tokenizer.max_tokens,
            windowed_pair_count,
        )


def restore_input_order[ItemT](items: Iterable[ItemT], block: Sequence[Example]) -> list[ItemT]:
    """Returns `items`, one for each record of `block`, in the records' input order."""
    if not any(example.input_shifts for example in block):
        return list(items)
    shifts = [
        shift for example in block for shift in example.input_shifts or [0] * len(example.records)
    ]
    input_indices = (index + shift for index, shift in enumerate(shifts))
    items_by_index = dict(zip(input_indices, items, strict=True))
    return [items_by_index[index] for index in range(len(shifts))]


def _merge_chunks[ItemT](
    chunks: Iterable[list[ItemT]], count_pairs: Callable[[ItemT], int]
) -> Iterator[list[ItemT]]:
    """Concatenates `chunks` into blocks, and never splits a chunk."""
    block, pair_count = [], 0
    for chunk in chunks:
        block += chunk
        pair_count += sum(map(count_pairs, chunk))
        if len(block) >= _BLOCK_EXAMPLE_COUNT or pair_count >= _BLOCK_PAIR_COUNT:
            yield block
            block, pair_count = [], 0
    if block:
        yield block


def build_text_example(text: str, words: Words, tokens: Tokenization) -> Example:
    """Returns an example with no entities or pairs, as input to an entity finder."""
    return Example(
        text=text,
        tokens=tokens,
        may_be_key=np.ones(len(words.texts), np.bool_),
        entities=np.zeros((0, 2), np.int32),
        pairs=np.zeros((0, 2), np.int32),
        pair_types=np.zeros(0, np.int32),
        labels=np.zeros(0, np.int32),
        soft_labels=[],
        flipped=np.zeros(0, np.bool_),
        records=[],
        mentions=np.zeros((0, 3), np.int32),
    )


def build_text_examples(texts: Sequence[str], tokenizer: Tokenizer) -> list[Example]:
    """Tokenizes `texts`, and returns the `build_text_example` of each."""
    words = list(map(split_words, texts))
    return list(map(build_text_example, texts, words, tokenizer(words), strict=True))

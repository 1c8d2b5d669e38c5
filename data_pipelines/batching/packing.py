"""Packs token sequences into rows, to minimize a frozen encoder's padding."""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_DEFAULT_ROW_LENGTH = 128
SHORT_ROW_LENGTHS = (16, 24, 32, 48, 64)  # for inputs whose total length is short


class PackedRows(NamedTuple):
    """Packed sequences. A token attends only to the tokens of its segment."""

    ids: NDArray[np.int32]  # [rows, tokens]
    positions: NDArray[np.int32]  # [rows, tokens]: from 0 in each sequence
    segments: NDArray[np.int32]  # [rows, tokens]: the sequence's index, -1 for padding


def round_up_to_power_of_two(value: int) -> int:
    """Returns the smallest power of two that is at least `value`."""
    return 1 << (value - 1).bit_length()


def pack_sequences(
    sequences: Sequence[NDArray[np.int32]], tokens_per_device: int, device_count: int = 1
) -> Iterator[PackedRows]:
    """Yields batches of packed rows, in a small set of shapes.

    The row count is a multiple of `device_count`. Each device gets at most `tokens_per_device`
    tokens, or one row.
    """
    rows = _assign_rows([len(ids) for ids in sequences])
    for row_length in sorted({length for length, _ in rows}):
        pending = [indices for length, indices in rows if length == row_length]
        max_rows_per_device = max(1, tokens_per_device // row_length)
        while pending:
            rows_per_device = round_up_to_power_of_two(-(-len(pending) // device_count) + 1) // 2
            row_count = min(max_rows_per_device, rows_per_device) * device_count
            padding = [list[int]()] * (row_count - len(pending))
            yield _fill_rows(sequences, pending[:row_count] + padding, row_length)
            del pending[:row_count]


def _assign_rows(lengths: list[int]) -> list[tuple[int, list[int]]]:
    """Returns each row's length and sequence indices, by best-fit decreasing bin packing."""
    total_length = sum(lengths)
    default_length = next((n for n in SHORT_ROW_LENGTHS if n >= total_length), _DEFAULT_ROW_LENGTH)
    rows: list[tuple[int, list[int]]] = []
    capacities: list[tuple[int, int]] = []  # the free token count and the row index, sorted
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        length = lengths[index]
        best_fit = bisect_left(capacities, (length, 0))
        if best_fit < len(capacities):
            capacity, row_index = capacities.pop(best_fit)
        else:
            fits_default = length <= default_length
            capacity = default_length if fits_default else round_up_to_power_of_two(length)
            row_index = len(rows)
            rows.append((capacity, []))
        rows[row_index][1].append(index)
        insort(capacities, (capacity - length, row_index))
    return rows


def _fill_rows(
    sequences: Sequence[NDArray[np.int32]], rows: list[list[int]], row_length: int
) -> PackedRows:
    ids, positions = np.zeros((2, len(rows), row_length), np.int32)
    segments = np.full((len(rows), row_length), -1, np.int32)
    for row_index, sequence_indices in enumerate(rows):
        start = 0
        for index in sequence_indices:
            length = len(sequences[index])
            region = (row_index, slice(start, start + length))
            ids[region] = sequences[index]
            positions[region] = range(length)
            segments[region] = index
            start += length
    return PackedRows(ids, positions, segments)

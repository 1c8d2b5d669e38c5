"""Assigns examples to prediction batches, whose shapes come from a fixed list."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_pipelines.batching.batch import BatchShape
from data_pipelines.batching.packing import round_up_to_power_of_two
from data_pipelines.batching.training_plan import (
    ENTITY_COLUMN,
    TOKEN_COLUMN,
    WORD_COLUMN,
    PlannedBatch,
)

_BUCKET_LENGTHS = (16, 20, 24, 32, 48, 64, 128, 256, 512)
_SLOT_COUNTS = ((2, 1), (16, 64))  # entities and pairs
_FULL_BATCH_LENGTH = 64  # longer examples get proportionally smaller batches
_MAX_UNBATCHED_COUNT = 4  # up to this many examples run faster singly than in a full batch


class PredictionPlan(NamedTuple):
    """Batches examples of similar length in fixed shapes, so that compiled programs are reused.

    Attributes:
        bucket_by_tokens: Encoder layers run on the tokens. Otherwise token padding is cheap, and
            a shape has two tokens for each word.
        batch_size: The number of examples in one device's full batch.
        is_coarse: Use fewer lengths, for a head that is slow to compile.
    """

    bucket_by_tokens: bool
    device_count: int
    batch_size: int
    is_coarse: bool = False

    def plan_batches(self, sizes: NDArray[np.int64]) -> Iterator[PlannedBatch]:
        """Yields batches that hold each example once. `sizes` is from `get_example_sizes`."""
        token_lengths = -(-sizes[:, TOKEN_COLUMN] // self._tokens_per_word)
        lengths = np.maximum(sizes[:, WORD_COLUMN], token_lengths)
        # An example with very many pairs gets a device to itself, so that no other is padded to it.
        exceeds_slots = (sizes[:, ENTITY_COLUMN:] - _SLOT_COUNTS[-1]).max(axis=1) > 0
        pending = np.lexsort((-lengths, ~exceeds_slots))
        while len(pending):
            is_single = len(sizes) <= _MAX_UNBATCHED_COUNT or exceeds_slots[pending[0]]
            shape = self._choose_shape(int(lengths[pending[: self.device_count]].max()), is_single)
            indices, pending = np.split(pending, [shape.sentence_count])
            slot_counts = _choose_slot_counts(*sizes[indices, ENTITY_COLUMN:].max(axis=0).tolist())
            yield PlannedBatch(indices, BatchShape(*shape[:3], *slot_counts))

    def list_shapes(self, max_length: int, with_many_pairs: bool) -> list[BatchShape]:
        """Returns the shapes that `plan_batches` yields for examples of up to `max_length`.

        They cover one pair an example, and if `with_many_pairs` up to 16 entities and 64 pairs.
        """
        cases = product(
            range(1, max_length + 1), (True, False), _SLOT_COUNTS[: 1 + with_many_pairs]
        )
        shapes = {
            BatchShape(*self._choose_shape(length, is_single)[:3], *slot_counts)
            for length, is_single, slot_counts in cases
        }
        return sorted(shapes)

    @property
    def _tokens_per_word(self) -> int:
        return 1 if self.bucket_by_tokens else 2

    def _choose_shape(self, min_length: int, is_single: bool) -> BatchShape:
        lengths = (length for length in _BUCKET_LENGTHS if length >= min_length)
        length = next(lengths, round_up_to_power_of_two(min_length))
        if (is_single or self.is_coarse) and not self.bucket_by_tokens:
            length = round_up_to_power_of_two(max(length, 32))  # a head's padding is cheap
        full_size = max(1, self.batch_size * _FULL_BATCH_LENGTH // max(length, _FULL_BATCH_LENGTH))
        sentence_count = (1 if is_single else full_size) * self.device_count
        return BatchShape(sentence_count, length * self._tokens_per_word, length, *_SLOT_COUNTS[0])


def _choose_slot_counts(entity_count: int, pair_count: int) -> tuple[int, int]:
    """Returns the first sufficient entry of `_SLOT_COUNTS`, or else powers of two."""
    for entity_slots, pair_slots in _SLOT_COUNTS:
        if entity_slots >= entity_count and pair_slots >= pair_count:
            return entity_slots, pair_slots
    return (
        max(round_up_to_power_of_two(entity_count), _SLOT_COUNTS[-1][0]),
        max(round_up_to_power_of_two(pair_count), _SLOT_COUNTS[-1][1]),
    )

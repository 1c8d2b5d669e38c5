"""Assigns examples to training batches, which have a few fixed shapes."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_pipelines.batching.batch import BatchShape

TOKEN_COLUMN, WORD_COLUMN, ENTITY_COLUMN = 0, 1, 2  # of `get_example_sizes`
_MAX_BLOCKS_PER_WINDOW = 32


class PlannedBatch(NamedTuple):
    """The examples of one batch, and its padded shape."""

    example_indices: NDArray[np.int64]
    shape: BatchShape


def choose_lengths(lengths: NDArray[np.int64], bucket_count: int, batch_size: int) -> list[int]:
    """Returns at most `bucket_count` padded lengths that minimize an epoch's padded size.

    It finds the optimum by dynamic programming over the distinct lengths.
    """
    values, frequencies = np.unique(lengths, return_counts=True)
    cumulative_counts = np.concatenate([[0], np.cumsum(frequencies)])
    # costs[i, j]: the padded size of one bucket of values[i:j], including its last partial batch.
    example_counts = cumulative_counts[None, :] - cumulative_counts[:, None]
    costs = np.ceil(example_counts / batch_size) * np.concatenate([[0], values])
    costs[example_counts < 0] = np.inf
    min_costs, backpointers = costs[0], []
    for _ in range(bucket_count - 1):
        totals = min_costs[:, None] + costs
        backpointers.append(totals.argmin(axis=0))
        min_costs = totals.min(axis=0)
    ends = [len(values)]
    for backpointer in reversed(backpointers):
        ends.append(backpointer[ends[-1]])
    return sorted({int(values[end - 1]) for end in ends if end})


class TrainingPlan:
    """Maps each step to a batch, as a function of `seed` and the examples' sizes alone.

    The blocks are partitioned at random into `windows` that fit in memory. Each epoch permutes the
    windows, and shuffles the examples within each. Example indices are relative to their window.

    Args:
        block_sizes: The `get_example_sizes` of each block.
        shape_count: The maximum number of batch shapes.
        bucket_by_tokens: Bucket by token count instead of word count, for tuned encoder layers.
    """

    def __init__(
        self,
        block_sizes: Sequence[NDArray[np.int64]],
        batch_size: int,
        shape_count: int,
        seed: int,
        bucket_by_tokens: bool,
    ) -> None:
        block_order = np.random.default_rng(seed).permutation(len(block_sizes))
        window_count = -(-len(block_order) // _MAX_BLOCKS_PER_WINDOW)
        self.windows = [sorted(part.tolist()) for part in np.array_split(block_order, window_count)]

        sizes = np.concatenate(block_sizes)
        lengths = sizes[:, TOKEN_COLUMN if bucket_by_tokens else WORD_COLUMN]
        bucket_lengths = choose_lengths(lengths, shape_count, batch_size)
        buckets = np.searchsorted(bucket_lengths, lengths)
        self.shapes = [
            BatchShape(batch_size, *sizes[buckets == bucket].max(axis=0).tolist())
            for bucket in range(len(bucket_lengths))
        ]
        block_buckets = np.split(buckets, np.cumsum([len(block) for block in block_sizes]))
        self._window_buckets = [
            np.concatenate([block_buckets[index] for index in window]) for window in self.windows
        ]
        bucket_sizes = map(np.bincount, self._window_buckets)
        self._step_counts = np.array([(-(-size // batch_size)).sum() for size in bucket_sizes])
        self.steps_per_epoch = int(self._step_counts.sum())
        self._seed = seed
        self._get_window_order = lru_cache(maxsize=2)(self._shuffle_windows)
        self._get_batches = lru_cache(maxsize=2)(self._shuffle_examples)

    def __getitem__(self, step: int) -> PlannedBatch:
        epoch, window_index, batch_index = self._locate_step(step)
        return self._get_batches(epoch, window_index)[batch_index]

    def get_window_index(self, step: int) -> int:
        """Returns the index in `windows` of the window that holds the batch of `step`."""
        return self._locate_step(step)[1]

    def _locate_step(self, step: int) -> tuple[int, int, int]:
        """Returns the epoch, the window index, and the batch index within the window."""
        epoch, epoch_step = divmod(step, self.steps_per_epoch)
        window_order, first_steps = self._get_window_order(epoch)
        index = bisect_right(first_steps, epoch_step) - 1
        return epoch, window_order[index], epoch_step - first_steps[index]

    def _shuffle_windows(self, epoch: int) -> tuple[list[int], list[int]]:
        """Returns the epoch's window indices, and the step within the epoch that each starts at."""
        order = np.random.default_rng([self._seed, epoch, 0, 1]).permutation(len(self.windows))
        return order.tolist(), [0, *np.cumsum(self._step_counts[order]).tolist()]

    def _shuffle_examples(self, epoch: int, window_index: int) -> list[PlannedBatch]:
        random = np.random.default_rng([self._seed, epoch, window_index])
        buckets = self._window_buckets[window_index]
        batches = []
        for bucket, shape in enumerate(self.shapes):
            indices = random.permutation(np.flatnonzero(buckets == bucket))
            if batch_count := -(-len(indices) // shape.sentence_count):
                # Equal parts, since a last batch of one example would overweight that example.
                parts = np.array_split(indices, batch_count)
                batches += [PlannedBatch(part, shape) for part in parts]
        return [batches[index] for index in random.permutation(len(batches))]

"""Groups the peers' examples into batches of similar length, to reduce padding."""

from collections.abc import Sequence

import numpy as np

_BATCHES_PER_POOL = 40


def batch_by_length(lengths: Sequence[int], batch_size: int) -> list[np.ndarray]:
    """Returns batches of indices into `lengths`, in ascending order of length."""
    order = np.argsort(lengths, kind="stable")
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]


def shuffle_batches(
    lengths: Sequence[int], batch_size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Returns shuffled batches of indices, each from a random pool that is sorted by length."""
    order, pool_size = rng.permutation(len(lengths)), batch_size * _BATCHES_PER_POOL
    batches = []
    for start in range(0, len(order), pool_size):
        pool = order[start : start + pool_size]
        pool_lengths = [lengths[index] for index in pool.tolist()]
        batches += [pool[indices] for indices in batch_by_length(pool_lengths, batch_size)]
    return [batches[index] for index in rng.permutation(len(batches))]

"""Schedules model work on two threads, so that a small request never queues behind a large one."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

from data_pipelines.errors import UserError
from relax.serving.batcher import Batcher, Job

# Costs are in the unit of `relax.extraction.cost`.
MAX_SMALL_JOB_COST = 512
MAX_SMALL_ITEM_COST = 100  # a longer sentence may need a shape that is not compiled yet
MAX_SLICE_COST = 1024
_SMALL_BATCH_SIZE = 512


class ItemError(Exception):
    """The `UserError` that the item at `index` of a job causes."""

    def __init__(self, index: int, error: UserError) -> None:
        super().__init__(str(error))
        self.index = index


class Scheduler:
    """Small jobs share batches on one thread. Large jobs alternate on another, slice by slice.

    A single thread is not enough: a compilation or an explanation cannot be interrupted.
    """

    def __init__(self) -> None:
        self._small_batcher = Batcher(_SMALL_BATCH_SIZE)
        self._large_batcher = Batcher(1)

    async def run(self) -> None:
        """Processes jobs until it is cancelled."""
        await asyncio.gather(self._small_batcher.run(), self._large_batcher.run())

    async def submit(self, job: Job, costs: Sequence[float]) -> list[Any]:
        """Returns one result for each item. Cancellation drops the slices that have not started.

        Args:
            job: The function and its items.
            costs: The estimated cost of each item.

        Raises:
            ItemError: The function raises `UserError` for an item.
        """
        is_small = sum(costs) <= MAX_SMALL_JOB_COST and max(costs, default=0) <= MAX_SMALL_ITEM_COST
        batcher = self._small_batcher if is_small else self._large_batcher
        results = []
        for indices in _split_by_cost(costs):
            results += await _submit_slice(batcher, job, indices)
        return results


async def _submit_slice(batcher: Batcher, job: Job, indices: range) -> list[Any]:
    """Runs the items at `indices`. On a `UserError`, bisects them to find the failing item."""
    try:
        return await batcher.submit(job._replace(items=job.items[indices.start : indices.stop]))
    except UserError as error:
        if not (half := len(indices) // 2):
            raise ItemError(indices.start, error) from error
    first_results = await _submit_slice(batcher, job, indices[:half])
    return first_results + await _submit_slice(batcher, job, indices[half:])


def _split_by_cost(costs: Sequence[float]) -> Iterator[range]:
    """Yields consecutive index ranges of at most `MAX_SLICE_COST`, or of a single item."""
    start, total_cost = 0, 0.0
    for index, cost in enumerate(costs):
        if index > start and total_cost + cost > MAX_SLICE_COST:
            yield range(start, index)
            start, total_cost = index, 0
        total_cost += cost
    if costs:
        yield range(start, len(costs))

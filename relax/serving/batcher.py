"""Groups concurrent jobs into batches for one worker thread."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

# A batch waits for its next job for a fraction of the previous batch's duration, within bounds.
_LINGER_FRACTION = 0.25
_MIN_LINGER_SECONDS, _MAX_LINGER_SECONDS = 0.004, 0.05


class Job(NamedTuple):
    """`function(items, *options)` returns one result for each item.

    Jobs with equal `function` and `options` are run in one call.
    """

    function: Callable[..., Sequence[Any]]
    options: tuple[Any, ...]
    items: Sequence[Any]


class _QueuedJob(NamedTuple):
    job: Job
    future: asyncio.Future[list[Any]]


class Batcher:
    """Runs jobs in order of arrival. A batch takes jobs until it has `batch_size` items."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._queue = asyncio.Queue[_QueuedJob]()

    async def submit(self, job: Job) -> list[Any]:
        """Returns the job's results. If the caller is cancelled first, the job does not start."""
        future = asyncio.get_running_loop().create_future()
        self._queue.put_nowait(_QueuedJob(job, future))
        return await future

    async def run(self) -> None:
        """Processes the queue until it is cancelled."""
        loop = asyncio.get_running_loop()
        executor = ThreadPoolExecutor(1)
        expected_count, linger_seconds = 0, _MIN_LINGER_SECONDS
        try:
            while True:
                batch = await self._collect_batch(expected_count, linger_seconds)
                start_time = loop.time()
                jobs = [queued.job for queued in batch]
                outcomes = await loop.run_in_executor(executor, _run_jobs, jobs)
                for (_, future), outcome in zip(batch, outcomes, strict=True):
                    if not future.cancelled():
                        is_error = isinstance(outcome, Exception)
                        (future.set_exception if is_error else future.set_result)(outcome)
                expected_count = len(batch) + self._queue.qsize()
                linger_seconds = _LINGER_FRACTION * (loop.time() - start_time)
                linger_seconds = min(max(linger_seconds, _MIN_LINGER_SECONDS), _MAX_LINGER_SECONDS)
        finally:
            executor.shutdown(wait=False)

    async def _collect_batch(self, expected_count: int, linger_seconds: float) -> list[_QueuedJob]:
        """Returns the next batch. Waits up to `linger_seconds` for each of `expected_count` jobs.

        Clients of the previous batch often send another request. A single client never waits.
        """
        batch, item_count = list[_QueuedJob](), 0
        while item_count < self._batch_size:
            if batch and self._queue.empty() and len(batch) >= expected_count:
                break
            try:
                async with asyncio.timeout(linger_seconds if batch else None):
                    queued = await self._queue.get()
            except TimeoutError:
                break
            if not queued.future.cancelled():
                batch.append(queued)
                item_count += len(queued.job.items)
        return batch


def _run_jobs(jobs: list[Job]) -> list[Any]:
    """Returns the results or the exception of each job."""
    groups, outcomes = defaultdict(list), dict[int, Any]()
    for index, job in enumerate(jobs):
        groups[job.function, job.options].append(index)
    for indices in groups.values():
        outcomes.update(zip(indices, _run_group([jobs[i] for i in indices]), strict=True))
    return [outcomes[index] for index in range(len(jobs))]


def _run_group(jobs: list[Job]) -> list[Any]:
    """Runs the jobs in one call. If that fails, bisects them, to isolate the failing job."""
    function, options, _ = jobs[0]
    try:
        results = iter(function([item for job in jobs for item in job.items], *options))
    except Exception as error:
        if not (half := len(jobs) // 2):
            return [error]
    else:
        return [list(islice(results, len(job.items))) for job in jobs]
    return _run_group(jobs[:half]) + _run_group(jobs[half:])

"""Reports progress on standard error: a bar on a terminal, and log lines otherwise."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 30


@contextmanager
def track_progress(task: str, total: int, completed: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function that adds its argument to the `completed` count of `task`."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task_id = bar.add_task(task, total=total, completed=completed)
            yield lambda unit_count: bar.advance(task_id, unit_count)
        return

    start_time = last_log_time = time.monotonic()
    initial_count = completed

    def advance(unit_count: int) -> None:
        nonlocal completed, last_log_time
        completed += unit_count
        now = time.monotonic()
        if now - last_log_time >= _LOG_INTERVAL_SECONDS and completed < total:
            last_log_time = now
            seconds = (now - start_time) * (total - completed) / (completed - initial_count)
            remaining = timedelta(seconds=round(seconds))
            log.info("%s: %d of %d, about %s left", task, completed, total, remaining)

    yield advance

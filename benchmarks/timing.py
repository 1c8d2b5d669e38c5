"""Measures the duration of functions and relax commands."""

import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import jax

ROOT = Path(__file__).parent.parent
# On a GPU, PyTorch and the subprocesses need device memory too.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# The columns of the rows that `compare_jobs` prints.
COMPARISON_HEADER = (
    "| Job | Sentences | relax | PyTorch | Ratio | First round, compiling |\n" + "|---" * 6 + "|"
)

type Job = Callable[[], object]


class CommandUsage(NamedTuple):
    seconds: float
    peak_gigabytes: float  # resident memory


class ServerProcess(NamedTuple):
    port: int
    pid: int


def measure_seconds(job: Job) -> float:
    """Returns the wall-clock duration of one call of `job`."""
    start_time = time.perf_counter()
    job()
    return time.perf_counter() - start_time


def measure_second_call(job: Job) -> float:
    """Returns the duration of `job` after one warm-up call, in which it may compile."""
    job()
    return measure_seconds(job)


def measure_median_seconds(jobs: Sequence[Job], round_count: int) -> list[float]:
    """Returns each job's median duration. The jobs alternate, so that load affects all equally."""
    rounds = [[measure_seconds(job) for job in jobs] for _ in range(round_count)]
    return [statistics.median(durations) for durations in zip(*rounds, strict=True)]


def measure_command(arguments: Sequence[object], cache_directory: Path) -> CommandUsage:
    """Runs `relax ARGUMENTS` and returns its resource usage. Exits if the command fails."""
    start_time = time.perf_counter()
    process = subprocess.Popen(
        _build_command(arguments),
        stdout=subprocess.DEVNULL,
        env=os.environ | {"RELAX_CACHE_DIR": str(cache_directory)},
    )
    _, wait_status, usage = os.wait4(process.pid, 0)
    if exit_code := os.waitstatus_to_exitcode(wait_status):
        sys.exit(f"`relax {arguments[0]}` failed with exit code {exit_code}.")
    return CommandUsage(time.perf_counter() - start_time, usage.ru_maxrss * 1024 / 1e9)


@contextmanager
def run_server(model: object) -> Iterator[ServerProcess]:
    """Runs `relax serve MODEL` on a free port, and yields when it is ready. Exits if it fails."""
    command = _build_command(["serve", model, "--port=0"])
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            status_lines = (line for line in server.stderr if line.startswith(("Ready", "Error")))
            status_line = next(status_lines, f"`relax serve {model}` exited before it was ready.")
            if not status_line.startswith("Ready"):
                sys.exit(status_line)
            yield ServerProcess(int(status_line.rpartition(":")[2]), server.pid)
        finally:
            server.terminate()


def compare_jobs(
    name: str, sentence_count: int, relax_job: Job, torch_job: Job, round_count: int
) -> None:
    """Alternates the jobs for one warm-up round and `round_count` timed rounds.

    Prints a table row: both median rates, their ratio, and the ratio in the warm-up round.
    """
    relax_warm_up, torch_warm_up = measure_seconds(relax_job), measure_seconds(torch_job)
    relax_seconds, torch_seconds = measure_median_seconds([relax_job, torch_job], round_count)
    print(
        f"| {name} | {sentence_count} | {sentence_count / relax_seconds:.1f} "
        f"| {sentence_count / torch_seconds:.1f} | {torch_seconds / relax_seconds:.2f} "
        f"| {torch_warm_up / relax_warm_up:.2f} |",
        flush=True,
    )


def describe_processor() -> str:
    """Returns the accelerator's name, or the CPU's name and its number of usable cores."""
    if (device := jax.local_devices()[0]).platform != "cpu":
        return device.device_kind
    cpu_info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    return f"{match[1] if match else platform.processor()}, {os.process_cpu_count()} core(s)"


def _build_command(arguments: Sequence[object]) -> list[str]:
    return [sys.executable, str(ROOT / "main.py"), *map(str, arguments)]

"""Real processes that get signals or a full disk. RELAX_TEST_KILLS is the SIGKILL count (3)."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import (
    PROCESS_TIMEOUT_SECONDS,
    ROOT,
    TINY,
    build_training_flags,
    make_cache_environment,
    read_run_artifacts,
)

INJECT_FAULT = Path(__file__).with_name("inject_fault.py")
STEP_COUNT = 46
OVERRIDES = {"epochs": 2}
# A save waits for the previous one, so training cannot finish before a fault in an early save.
SAVE_EVERY_STEP = OVERRIDES | {"checkpoint_seconds": 0}
MAX_FAULT_OFFSET = 60  # at least the number of file modifications in one save


@pytest.fixture(scope="module")
def expected_artifacts(files, tmp_path_factory, program):
    """The artifacts of an uninterrupted run."""
    run = tmp_path_factory.mktemp("uninterrupted")
    assert program(*build_training_flags(files, run, OVERRIDES)).returncode == 0
    return read_run_artifacts(run)


@pytest.fixture(scope="module")
def train_with_fault(files, program):
    def train(run, fault, pattern, offset=0, **options):
        flags = build_training_flags(files, run, SAVE_EVERY_STEP)
        return program(*flags, python=(INJECT_FAULT, fault, pattern, str(offset)), **options)

    return train


@pytest.fixture(scope="module")
def signalled_run(train_with_fault, tmp_path_factory):
    """A run that got SIGTERM, resumed, and got SIGINT, with each process and its last step."""
    run, results = tmp_path_factory.mktemp("signalled"), {}
    for name in ("SIGTERM", "SIGINT"):
        process = train_with_fault(run, name, make_save_pattern(get_last_step(run) + 2))
        results[name] = process, get_last_step(run)
    return run, results


@pytest.fixture(scope="module")
def full_disk_run(signalled_run, train_with_fault, tmp_path_factory):
    """A copy of the signalled run that resumed on a full disk, and that process."""
    run = shutil.copytree(signalled_run[0], tmp_path_factory.mktemp("full-disk") / "run")
    return run, train_with_fault(run, "FULL_DISK", make_save_pattern(get_last_step(run) + 1))


def get_last_step(run):
    names = (path.name for path in run.glob("checkpoints/*"))
    return max((int(name) for name in names if name.isdecimal()), default=0)


def make_save_pattern(step):
    return rf"/checkpoints/(.*/)?{step}(/|$)"


def test_killed_run_resumes_bit_identically(
    files, expected_artifacts, train_with_fault, program, tmp_path
):
    run, cache = tmp_path / "run", tmp_path / "cache"
    environment, generator = make_cache_environment(cache), random.Random(0)
    kill_count = int(os.environ.get("RELAX_TEST_KILLS", "3"))
    for index in range(kill_count):
        if index % 7 == 0:  # while the embedding cache is being written
            for entry in cache.glob("*/embeddings/*.float16"):
                entry.unlink()
            pattern, offset = r"\.float16", 1
        else:  # at a random operation of a save
            step = max(STEP_COUNT * index // (kill_count + 4), get_last_step(run)) + 1
            pattern, offset = make_save_pattern(step), generator.randrange(MAX_FAULT_OFFSET)
        killed = train_with_fault(run, "SIGKILL", pattern, offset, env=environment)
        assert killed.returncode == -signal.SIGKILL, killed.stderr
    resumed = program(*build_training_flags(files, run, OVERRIDES), env=environment)
    assert "Resuming from step" in resumed.stderr
    assert not list(run.glob("checkpoints/*.damaged"))
    assert read_run_artifacts(run) == expected_artifacts


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_signal_saves_checkpoint(signalled_run, name):
    process, last_step = signalled_run[1][name]
    assert (process.returncode, "Traceback" in process.stderr) == (130, False), process.stderr
    assert f"Saved step {last_step}." in process.stderr


def test_signal_interrupts_python_caller(files, tmp_path):
    """Python ends with SIGINT only for a plain `KeyboardInterrupt`, and shells rely on that."""
    options = {name: str(path) for name, path in files.items()}
    options |= {"workdir": str(tmp_path / "run"), "overrides": TINY | SAVE_EVERY_STEP}
    script = tmp_path / "train.py"
    script.write_text(f"import relax\nrelax.train(**{options!r})")
    process = subprocess.run(
        [sys.executable, INJECT_FAULT, "SIGINT", make_save_pattern(1), "0", script],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert process.returncode == -signal.SIGINT, process.stderr


def test_full_disk_is_user_error(full_disk_run):
    _, process = full_disk_run
    assert (process.returncode, "Traceback" in process.stderr) == (2, False), process.stderr
    assert re.search("Could not write a checkpoint.*File too large", process.stderr)


def test_run_resumes_bit_identically_after_signals_and_full_disk(
    files, expected_artifacts, signalled_run, full_disk_run, program
):
    run, last_step = full_disk_run[0], get_last_step(signalled_run[0])
    resumed = program(*build_training_flags(files, run, OVERRIDES))
    assert f"Resuming from step {last_step}\n" in resumed.stderr
    assert read_run_artifacts(run) == expected_artifacts

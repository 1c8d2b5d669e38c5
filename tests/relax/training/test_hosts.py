"""Runs of two real processes on loopback, compared with runs on one device and on four."""

import json
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import relax
from data_pipelines.reading import read_records
from tests.support import (
    DEMO,
    PROCESS_TIMEOUT_SECONDS,
    TINY,
    build_training_flags,
    make_cache_environment,
    read_curve,
    start_process,
    wait_for_process,
)

EXTEND_TIMEOUTS = (Path(__file__).with_name("extend_timeouts.py"), str(PROCESS_TIMEOUT_SECONDS))
STEPS_PER_EPOCH = 23
NO_EPOCH_LIMIT = {"epochs": 10**6, "patience": 10**6}


@contextmanager
def start_hosts(flags, cache_root, device_count=2):
    """Yields two processes, which share compiled programs but not embeddings."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--num_processes=2"]
    with ExitStack() as stack:
        processes = []
        for index in (0, 1):
            environment = make_cache_environment(cache_root / f"cache-{index}")
            environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(device_count)}
            arguments = *flags, *cluster, f"--process_id={index}"
            process = start_process(*arguments, python=EXTEND_TIMEOUTS, env=environment)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def wait_for_hosts(processes):
    """Reads both processes' pipes concurrently: a host that blocks on one would block the other."""
    with ThreadPoolExecutor(len(processes)) as pool:
        return list(pool.map(wait_for_process, processes))


def wait_for_epoch(process):
    lines = []
    for line in process.stderr:
        if line.startswith("Epoch"):
            return
        lines.append(line)
    pytest.fail(f"The process exited before an epoch ended:\n{''.join(lines)}")


def read_step_losses(run):
    return list(read_curve(run, "train/step_loss").values())


@pytest.fixture(scope="module")
def split_files(files, tmp_path_factory):
    """The test set has three blocks, so both hosts encode and score some of it."""
    lines = DEMO.read_text().splitlines()
    sentences = [line.split("\t")[1][1:-1] for line in lines[::3]]
    rows = [
        f"{sentence} {copy_index}\n{label}\n"
        for copy_index in range(4)
        for sentence, label in zip(sentences, lines[1::3], strict=True)
    ]
    path = tmp_path_factory.mktemp("hosts") / "test.txt"
    path.write_text("".join(rows))
    return files | {"test": path}


@pytest.fixture(scope="module")
def two_host_run(split_files, tmp_path_factory):
    """The run directory of two hosts with two devices each, and their completed processes."""
    run = tmp_path_factory.mktemp("two-hosts") / "run"
    with start_hosts(build_training_flags(split_files, run, {}), run.parent) as processes:
        results = wait_for_hosts(processes)
    assert [result.returncode for result in results] == [0, 0], results
    return run, results


@pytest.fixture(scope="module")
def signal_secondary_host(two_host_run, split_files, tmp_path_factory):
    """Resumes a copy of the two-host run, and signals host 1 once an epoch has ended."""

    def send_signal(number, device_count):
        run = shutil.copytree(two_host_run[0], tmp_path_factory.mktemp("signalled") / "run")
        flags = build_training_flags(split_files, run, NO_EPOCH_LIMIT)
        with start_hosts(flags, two_host_run[0].parent, device_count) as processes:
            wait_for_epoch(processes[0])
            processes[1].send_signal(number)
            return run, wait_for_hosts(processes)

    return send_signal


@pytest.fixture(scope="module")
def killed_run(signal_secondary_host):
    # With one device, the failed collective ends the host. A second device could be left waiting
    # for the first, until the heartbeat timeout.
    return signal_secondary_host(signal.SIGKILL, device_count=1)


def test_two_hosts_train_as_one_does(run, two_host_run):
    losses = read_step_losses(two_host_run[0])
    assert len(losses) == 3 * STEPS_PER_EPOCH
    assert_allclose(losses[:50], read_step_losses(run)[:50], atol=1e-4, rtol=0)


def test_run_from_one_device_resumes_on_four(run, files, program, tmp_path):
    assert program(*build_training_flags(files, tmp_path, {"epochs": 2})).returncode == 0
    assert len(read_step_losses(tmp_path)) == 2 * STEPS_PER_EPOCH
    relax.train(**files, workdir=tmp_path, overrides=TINY)
    losses = read_step_losses(tmp_path)
    assert len(losses) == 3 * STEPS_PER_EPOCH
    assert_allclose(losses[:50], read_step_losses(run)[:50], atol=1e-4, rtol=0)


def test_cluster_starts_before_initial_model_is_loaded(run, tmp_path):
    flags = f"--init_from={run / 'model'}", f"--train={tmp_path / 'missing.jsonl'}"
    with start_hosts(flags, tmp_path) as processes:
        primary, secondary = wait_for_hosts(processes)
    assert (primary.returncode, "missing.jsonl" in primary.stderr) == (2, True), primary.stderr
    assert "Traceback" not in primary.stderr + secondary.stderr
    # The runtime aborts a secondary host that is still running when the coordinator exits.
    assert secondary.returncode in (2, -signal.SIGABRT)


def test_only_primary_host_reports(two_host_run):
    _, (primary, secondary) = two_host_run
    assert "4 device(s) of 2 host(s)" in primary.stderr
    assert primary.stdout.startswith("Dev macro F1")
    assert (secondary.stdout, "Epoch" in secondary.stderr) == ("", False)


def test_each_test_row_is_scored_once(two_host_run, split_files):
    run, _ = two_host_run
    predictions = relax.load(run).predict(read_records(split_files["test"]))
    expected = [f"{prediction.record.id}\t{prediction.label}" for prediction in predictions]
    assert (run / "predictions/test.txt").read_text().splitlines() == expected
    assert json.loads((run / "metrics.json").read_text())["test"]["count"] == 2520


def test_sigterm_to_one_host_saves_checkpoint_and_stops_both(signal_secondary_host):
    _, (primary, secondary) = signal_secondary_host(signal.SIGTERM, device_count=2)
    assert (primary.returncode, secondary.returncode) == (130, 130)
    assert "Saved step" in primary.stderr


def test_killed_host_stops_other_host(killed_run):
    _, (primary, _) = killed_run
    # Either a failed collective or the distributed runtime detects the failure first.
    assert primary.returncode in (2, -signal.SIGABRT)
    assert re.search("another host has stopped|another task died", primary.stderr), primary.stderr


def test_run_resumes_after_host_is_killed(killed_run, split_files):
    run, _ = killed_run
    epoch_count = len(read_curve(run, "train/loss")) + 2
    overrides = TINY | NO_EPOCH_LIMIT | {"epochs": epoch_count}
    relax.train(**split_files, workdir=run, overrides=overrides)
    assert max(read_curve(run, "train/loss")) == STEPS_PER_EPOCH * epoch_count

"""The Python API leaves process-wide state unchanged. Each call runs in a new process."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import FIRE, PROCESS_TIMEOUT_SECONDS, ROOT, TINY

REPORTER = Path(__file__).with_name("report_side_effects.py")
OVERRIDES = TINY | {"epochs": 1, "head.name": "pooled", "head.dense_width": 8}
CALLS = ("train", "load_model", "load_run")


def measure_side_effects(code, cache_directory):
    # JAX's variables could configure a cache, which relax would then use instead.
    environment = {name: value for name, value in os.environ.items() if "_CACHE_" not in name}
    environment |= {"PYTHONPATH": str(ROOT), "RELAX_CACHE_DIR": str(cache_directory)}
    process = subprocess.run(
        [sys.executable, REPORTER, code],
        env=environment,
        capture_output=True,
        text=True,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.fixture(scope="module")
def reports(files, tmp_path_factory):
    """The side effects of each call. All share one cache, which is empty for the first."""
    directory = tmp_path_factory.mktemp("side-effects")
    options = {"train": str(files["dev"]), "dev": str(files["test"]), "overrides": OVERRIDES}
    run = str(directory / "run")
    calls = {
        "train": f"train(**{options!r}, workdir={run!r})",
        "train_again": f"train(**{options!r}, workdir={run + '-again'!r})",
        "load_model": f"load({run + '/model'!r}).predict({FIRE!r})",
        "load_run": f"load({run!r}).predict({FIRE!r})",
    }
    return {
        name: measure_side_effects(f"import relax; relax.{call}", directory / "cache")
        for name, call in calls.items()
    }


@pytest.mark.parametrize("call", CALLS)
def test_jax_config_is_unchanged(reports, call):
    assert reports[call]["jax_config"] == []


@pytest.mark.parametrize("call", CALLS)
def test_loggers_are_unchanged(reports, call):
    assert reports[call]["loggers"] == []


@pytest.mark.parametrize("call", CALLS)
def test_allocator_is_unchanged(reports, call):
    assert not reports[call]["calls_mallopt"]


@pytest.mark.parametrize(
    ("first", "second"), [("train", "train_again"), ("load_model", "load_run")]
)
def test_second_process_loads_every_program_from_cache(reports, first, second):
    assert reports[first]["cache_hit_count"] < reports[first]["compile_count"]
    assert reports[second]["cache_hit_count"] == reports[second]["compile_count"] > 0


def test_reporter_detects_side_effects(tmp_path):
    code = (
        "import jax, logging; from relax.runtime.allocator import reuse_freed_memory;"
        "jax.config.update('jax_enable_x64', True); logging.basicConfig(); reuse_freed_memory()"
    )
    report = measure_side_effects(code, tmp_path)
    assert (report["jax_config"], report["loggers"]) == (["jax_enable_x64"], ["root"])
    assert report["calls_mallopt"] is (platform.libc_ver()[0] == "glibc")

"""Extraction and serving need only the `Backend` protocol, and never import JAX."""

import json
import subprocess
import sys

import pytest

from tests.support import PROCESS_TIMEOUT_SECONDS, ROOT


@pytest.fixture(scope="module")
def results():
    command = [sys.executable, "-m", "tests.relax.serving.numpy_backend"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, timeout=PROCESS_TIMEOUT_SECONDS))


def test_extractor_runs_over_numpy_backend(results):
    actual = [
        (t["subject"]["text"], t["relation"], t["object"]["text"]) for t in results["triples"]
    ]
    assert actual == [("storm", "Cause-Effect", "flood"), ("spark", "Cause-Effect", "fire")]


def test_service_extracts_over_numpy_backend(results):
    assert results["extract"]["results"] == [results["triples"]]


def test_service_predicts_over_numpy_backend(results):
    (result,) = results["predict"]["results"]
    assert result["prediction"] == "Cause-Effect(e2,e1)"


def test_jax_is_not_imported(results):
    assert "relax.serving.service" in results["modules"]
    assert {"jax", "jaxlib", "flax", "optax", "orbax"}.isdisjoint(results["modules"])

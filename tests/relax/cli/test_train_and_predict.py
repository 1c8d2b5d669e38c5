"""Trains, then predicts, each in a new process."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest

from tests.relax.cli.import_log import IMPORT_LOG_OPTIONS, get_imported_packages
from tests.support import TINY, build_training_flags


@pytest.fixture(scope="module")
def training(program, files, tmp_path_factory):
    """A run whose original encoder directory has been deleted since."""
    directory = tmp_path_factory.mktemp("training")
    encoder = shutil.copytree(TINY["embedder.name"], directory / "encoder")
    overrides = {"embedder.name": encoder, "embedder.standardize": True, "epochs": 2}
    result = program(*build_training_flags(files, directory / "run", overrides))
    assert result.returncode == 0, result.stderr
    shutil.rmtree(encoder)
    predictions = (directory / "run/predictions/test.txt").read_text()
    assert len(set(re.findall(r"\t.*", predictions))) > 1
    return SimpleNamespace(result=result, run=directory / "run", predictions=predictions)


@pytest.fixture(scope="module")
def moved_model_result(program, training, files, tmp_path_factory):
    """Predicts from standard input with a copy of the model, while the run is inaccessible."""
    directory = tmp_path_factory.mktemp("moved")
    model_directory = shutil.copytree(training.run / "model", directory / "model")
    renamed_run = training.run.rename(directory / "renamed")
    try:
        arguments = "predict", model_directory, "-", "--format=semeval"
        return program(*arguments, stdin=files["test"].read_text(), python=IMPORT_LOG_OPTIONS)
    finally:
        renamed_run.rename(training.run)


def test_train_prints_test_score_to_stdout(training):
    macro_f1 = json.loads((training.run / "metrics.json").read_text())["test"]["macro_f1"]
    assert training.result.stdout.endswith(f"Macro F1 (official): {macro_f1:.2f}\n")


def test_train_logs_progress_to_stderr(training):
    assert "Epoch 2 of 2" in training.result.stderr


def test_run_reproduces_its_test_predictions(program, training, files):
    result = program("predict", training.run, files["test"], "--format=semeval")
    assert result.stdout == training.predictions


def test_moved_model_reproduces_test_predictions(training, moved_model_result):
    assert moved_model_result.stdout == training.predictions


def test_predict_does_not_import_training_libraries(moved_model_result):
    slow_packages = {"jax", "orbax", "tensorflow_datasets", "textblob", "grain"}
    assert get_imported_packages(moved_model_result) & slow_packages == {"jax"}

"""Every release must load what an earlier one stored. Never regenerate these fixtures."""

import json
import logging
import shutil

import pytest

import relax
from tests.support import FIXTURES

FORMAT_1 = FIXTURES / "format_1"


@pytest.mark.parametrize(
    "directory",
    ["format_1/run", "format_1/run/model", "format_1_optional_keys/model", "format_2/model"],
)
def test_stored_model_reproduces_predictions(directory):
    lines = (FIXTURES / directory.partition("/")[0] / "predictions.jsonl").read_text().splitlines()
    rows = list(map(json.loads, lines))
    predictions = relax.load(FIXTURES / directory).predict(rows)
    for row, prediction in zip(rows, predictions, strict=True):
        assert prediction.label == row["prediction"]
        assert prediction.probability == pytest.approx(row["probability"], abs=1e-3)


def test_stored_model_keeps_optional_keys():
    label_set = relax.load(FIXTURES / "format_1_optional_keys/model").predictor.label_set
    assert label_set.language == "de"
    assert label_set.names[label_set.null_index] == "no_relation"
    assert label_set.relation_types == {("\\other", "per", "loc"), ("arbeitet_bei", "per", "org")}


def test_stored_run_resumes(tmp_path, caplog):
    caplog.set_level(logging.INFO, "relax")
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    config = json.loads((run / "config.json").read_text())["config"]
    overrides = {f"head.{name}": value for name, value in config["head"].items()}
    overrides |= {"embedder.name": str(FIXTURES / "bert"), "embedder.standardize": True}
    overrides |= {"epochs": 2, "batch_shapes": 1, "precision": "float32"}
    train = FORMAT_1 / "sentences.txt"
    relax.train(train, config="semeval", workdir=run, overrides=overrides, allow_source_change=True)
    assert "Resuming from step 2" in caplog.text
    assert (run / "checkpoints/4").is_dir()

"""The output of single commands, run in this process."""

import csv
import io
import json
import math
import re

import pytest

from data_pipelines.filesystem.cache_directory import create_cache_directory
from relax.evaluation.scorer import Score
from tests.support import FIRE, build_training_flags, make_pair


@pytest.fixture
def test_metrics(run):
    return json.loads((run / "metrics.json").read_text())["test"]


def test_evaluate_matches_run_metrics(run_main, run, files, test_metrics):
    assert json.loads(run_main("evaluate", run, files["test"], "--json").stdout) == test_metrics


def test_score_of_predict_output_matches_run_metrics(run_main, run, files, test_metrics, tmp_path):
    path = tmp_path / "predictions.jsonl"
    path.write_text(run_main("predict", run, files["test"]).stdout)
    assert json.loads(run_main("score", path, files["test"], "--json").stdout) == test_metrics


def test_score_prints_nan_as_null(run_main, files, monkeypatch):
    monkeypatch.setattr(Score, "report", lambda _: {"macro_f1": math.nan})
    assert run_main("score", files["dev"], files["dev"], "--json").stdout == '{"macro_f1": null}\n'


def test_inspect_prints_json(run_main, files):
    inspection = json.loads(run_main("inspect", files["dev"], "--json").stdout)
    assert sum(inspection["labels"].values()) == 90


def test_predict_preserves_record_fields(run_main, run, tmp_path):
    text = "Café fires start in ovens."
    record = make_pair(text, "ovens", "fires", id=7, label="Other", page={"n": 2})
    record["head"]["type"] = "THING"
    (tmp_path / "in.jsonl").write_text(json.dumps(record))
    actual = json.loads(run_main("predict", run, tmp_path / "in.jsonl", "--top_k=2").stdout)
    best, _ = actual.pop("top_k")
    assert best == {"label": actual.pop("prediction"), "probability": actual.pop("probability")}
    assert (actual["head"].pop("text"), actual["tail"].pop("text")) == ("ovens", "fires")
    assert actual == record


def test_predict_escapes_csv_formulas(run_main, run, tmp_path):
    (tmp_path / "in.txt").write_text('<e1>=SUM(A1)</e1>, "then" <e2>@home</e2>\n')
    result = run_main("predict", run, tmp_path / "in.txt", "--format=csv")
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    assert row["text"] == '\'=SUM(A1), "then" @home'
    assert (row["head"], row["tail"]) == ("'=SUM(A1)", "'@home")


def test_predict_adds_explanation(run_main, run, tmp_path):
    (tmp_path / "in.txt").write_text(FIRE)
    result = run_main("predict", run / "model", tmp_path / "in.txt", "--explain")
    assert result.returncode == 0
    explanation = json.loads(result.stdout)["explanation"]
    assert len(explanation["words"]) == 8
    assert list(explanation["channels"]) == ["sentence", "key_words"]


def test_export_prints_output_directory(run_main, run, tmp_path):
    assert run_main("export", run / "model", tmp_path).stdout == f"{tmp_path}\n"
    assert (tmp_path / "config.json").is_file()


def test_print_config_applies_overrides(run_main):
    result = run_main("--config=kbp37", "--config.seed", "4", "--print_config")
    assert result.returncode == 0
    settings = json.loads(result.stdout)
    assert (settings["seed"], settings["data"]["dataset"]) == (4, "kbp37")


def test_prepare_only_creates_no_run(run_main, files, tmp_path):
    result = run_main(*build_training_flags(files, tmp_path / "run", {}), "--prepare_only")
    assert result.returncode == 0
    assert "needs no network" in result.stdout
    assert not (tmp_path / "run").exists()


@pytest.fixture
def unrelated_file(tmp_path, monkeypatch):
    """Writes a 2.5 MB cache entry, and returns a file of that name outside the cache."""
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path))
    name = f"{'a' * 64}.float16"
    (tmp_path / "embeddings").mkdir()
    for directory in (create_cache_directory("embeddings"), tmp_path / "embeddings"):
        (directory / name).write_bytes(bytes(2_500_000))
    return tmp_path / "embeddings" / name


@pytest.mark.usefixtures("unrelated_file")
def test_cache_prints_size_of_its_entries(run_main):
    assert re.search(r"embeddings +2.5 MB", run_main("cache").stdout)


def test_cache_clear_deletes_only_its_entries(run_main, unrelated_file):
    assert re.search(r"embeddings +0.0 MB", run_main("cache", "--clear").stdout)
    assert unrelated_file.exists()

import json

import numpy as np
import pytest

from data_pipelines.reading import read_records
from relax.evaluation.alignment import align_predictions
from relax.reporting import error_analysis
from tests.support import make_pair

LABEL = "Cause-Effect(e1,e2)"


def analyze_pairs(model, pairs, predicted_labels, top_scores=0):
    records = list(read_records(pairs))
    rows = list(align_predictions(zip(records, predicted_labels, strict=True)))
    scores = np.zeros((len(records), len(model.labels)), "float32")
    scores[:, 0] = top_scores
    return error_analysis.analyze_errors(model.predictor, records, rows, scores)


@pytest.fixture(scope="module")
def findings(run):
    return json.loads((run / "findings.json").read_text())


@pytest.fixture(scope="module")
def predictions(model, files):
    """Those of the test set, by descending probability."""
    return sorted(model.predict(read_records(files["test"])), key=lambda p: -p.probability)


@pytest.fixture(scope="module")
def binned_findings(model):
    texts = ["Fire smoke", "smoke a b c Fire", "smoke a b c d Fire" + " e" * 60]
    pairs = [make_pair(text, "Fire", "smoke", label=LABEL) for text in texts]
    return analyze_pairs(model, pairs, [LABEL, LABEL, "Other"])


def test_stored_errors_match_stored_model(findings, predictions):
    expected = [(p.record.id, p.label) for p in predictions if p.label != p.record.label]
    assert [(error["id"], error["answer"]) for error in findings["errors"]] == expected


def test_stored_attributions_match_stored_model(findings, predictions, model):
    record = next(p.record for p in predictions if p.label != p.record.label)
    expected = [word.attribution for word in model.predict(record, explain=True).explanation.words]
    actual = [word["attribution"] for word in findings["errors"][0]["explanation"]["words"]]
    assert actual == pytest.approx(expected, abs=1e-3)


def test_stored_reliability_matches_stored_model(findings, predictions):
    bins = findings["reliability"]
    expected = sum(prediction.probability for prediction in predictions)
    assert np.dot(bins["counts"], bins["chances"]) == pytest.approx(expected)


def test_pairs_are_binned_by_length(binned_findings):
    actual = [tuple(entry.values()) for entry in binned_findings["by_length"]]
    assert actual == [("0\N{EN DASH}10", 2, 100), ("61+", 1, 0)]


def test_pairs_are_binned_by_distance(binned_findings):
    actual = [tuple(entry.values()) for entry in binned_findings["by_distance"]]
    assert actual == [("0", 1, 100), ("3\N{EN DASH}4", 2, pytest.approx(200 / 3))]


def test_only_most_confident_errors_are_kept(model, monkeypatch):
    monkeypatch.setattr(error_analysis, "MAX_REPORTED_ERRORS", 2)
    pairs = [make_pair(f"Fire smoke {n}", "Fire", "smoke", label=LABEL, id=n) for n in range(4)]
    errors = analyze_pairs(model, pairs, ["Other"] * 4, [0.2, 0.1, 0.3, 0.2])["errors"]
    assert [error["id"] for error in errors] == [2, 0]


@pytest.mark.parametrize("padding", ["", "so " * 2000], ids=["full_text", "window"])
def test_findings_locate_e1_and_e2_in_explanation(model, padding):
    pair = make_pair(f"{padding}thick smoke fire {padding}", "fire", "thick smoke", label=LABEL)
    (error,) = analyze_pairs(model, [pair], ["Other"])["errors"]
    words = [word["text"] for word in error["explanation"]["words"]]
    entities = {name: words[start:end] for name, (start, end) in error["entities"].items()}
    assert entities == {"e1": ["fire"], "e2": ["thick", "smoke"]}

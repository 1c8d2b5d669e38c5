import csv
import io
import json
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from data_pipelines.reading.texts import read_texts
from data_pipelines.schema.pair_rule import PairRule
from relax.evaluation.calibration import fit_threshold
from relax.extraction.extractor import Extractor
from relax.model import Model
from tests.support import ROOT, make_pair

SENTENCE = "The fire came from a faulty heater."
TEXT = f"It was late. {SENTENCE}"


@pytest.fixture
def run_extract(run_main, run):
    """Returns a function that runs `relax extract` in this process, with a threshold of 0."""
    return partial(run_main, "extract", run / "model", "--threshold=0")


@pytest.fixture
def input_path(tmp_path):
    (path := tmp_path / "in.txt").write_text(TEXT)
    return path


@pytest.fixture(scope="module")
def best_relation(model):
    """The most probable label other than null for the pair in `TEXT`, with its probability."""
    ranking = model.predict(make_pair(SENTENCE, "fire", "heater"), top_k=2).alternatives
    return next(entry for entry in ranking if entry[0] != "Other")


def test_triple_has_the_most_probable_relation(model, best_relation):
    label, probability = best_relation
    (triple,) = model.extract(TEXT, threshold=0)
    assert triple.relation == label.partition("(")[0]
    assert triple.probability == pytest.approx(probability)


def test_triple_has_the_direction_of_its_label(model, best_relation):
    (triple,) = model.extract(TEXT, threshold=0)
    expected = ["heater", "fire"] if best_relation[0].endswith("(e2,e1)") else ["fire", "heater"]
    assert [TEXT[e.start : e.end] for e in (triple.subject, triple.object)] == expected


def test_pair_below_the_threshold_gives_no_triple(model, best_relation):
    assert model.extract(TEXT, threshold=best_relation[1] + 0.01) == []


def test_overlapping_passages_give_each_pair_once_in_order(model, monkeypatch):
    text = " ".join(f"The fire{n} of today spread." for n in range(7))
    label_set = replace(model.predictor.label_set, rule=PairRule(max_sentence_span=2))
    model = Model(replace(model.predictor, label_set=label_set))
    monkeypatch.setattr("relax.extraction.passages.SENTENCES_PER_BATCH", 3)
    triples = model.extract(text, {f"fire{n}": "" for n in range(7)}, threshold=0)
    starts = [sorted((triple.subject.start, triple.object.start)) for triple in triples]
    assert starts == [[4 + 27 * n, 31 + 27 * n] for n in range(6)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [(".", [("a.txt", None)]), ("b.csv", [("7", None)]), ("c.jsonl", [("1", None), ("x", 1)])],
    ids=["directory", "table", "json"],
)
def test_documents_are_read_from_each_source(tmp_path, name, expected):
    (tmp_path / "a.txt").write_text(f"Text\n{TEXT}", "utf-16")
    (tmp_path / "b.csv").write_text(f"Title\nID;Text\n7;{TEXT}\n")
    rows = [{"text": TEXT}, {"id": "x", "text": TEXT, "entities": [{"start": 17, "end": 21}]}]
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, rows)))
    documents = list(read_texts(tmp_path / name))
    assert [(d.id, d.entities and len(d.entities)) for d in documents] == expected
    assert all(document.text.endswith(TEXT) for document in documents)


def test_csv_has_the_values_of_json(run_extract, input_path):
    triple = json.loads(run_extract(input_path).stdout)
    (row,) = csv.DictReader(io.StringIO(run_extract(input_path, "--format=csv").stdout))
    assert row["subject"] == triple["subject"]["text"]
    assert int(row["object_end"]) == triple["object"]["end"]


def test_csv_escapes_formulas(run_extract, tmp_path):
    (path := tmp_path / "in.jsonl").write_text(json.dumps({"id": "=1+1", "text": TEXT}))
    (row,) = csv.DictReader(io.StringIO(run_extract(path, "--format=csv").stdout))
    assert row["id"] == "'=1+1"


def test_interrupted_job_resumes(run_extract, input_path, tmp_path, monkeypatch):
    output_path = tmp_path / "out.csv"
    input_path.write_text(" ".join([TEXT] * 4))
    monkeypatch.setattr("relax.extraction.passages.SENTENCES_PER_BATCH", 2)
    expected = run_extract(input_path, "--format=csv").stdout.encode()
    extract_batch, batches = Extractor.__call__, []

    def interrupt_third_batch(extractor, passages):
        batches.append(passages)
        yield from extract_batch(extractor, passages)
        if len(batches) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Extractor, "__call__", interrupt_third_batch)
    statuses = [run_extract(input_path, f"--output={output_path}").returncode for _ in range(3)]
    assert statuses == [130, 0, 0]
    assert (output_path.read_bytes(), len(batches)) == (expected, 5)


def test_output_of_another_input_is_not_overwritten(run_extract, input_path, tmp_path):
    output_path = tmp_path / "out.csv"
    run_extract(input_path, f"--output={output_path}")
    expected = output_path.read_bytes()
    input_path.write_text(TEXT.upper())
    result = run_extract(input_path, f"--output={output_path}")
    assert "another model, input or flags" in result.stderr
    assert output_path.read_bytes() == expected


def test_unrelated_file_is_not_overwritten(run_extract, input_path):
    assert "not from an earlier extract" in run_extract(input_path, f"--output={input_path}").stderr
    assert input_path.read_text() == TEXT


@pytest.mark.parametrize("name", ["g.ttl", "g.json", "g.xlsx", "g.TSV", "g.jsonl.gz", "g.n3"])
def test_extension_of_unsupported_format_is_rejected(run_extract, input_path, tmp_path, name):
    result = run_extract(input_path, f"--output={tmp_path / name}")
    assert (result.returncode, (tmp_path / name).exists()) == (2, False)
    assert "extract writes JSON lines or CSV" in result.stderr


@pytest.mark.parametrize(
    ("name", "flags"), [("g", []), ("g.txt", []), ("g.NDJSON", []), ("g.json", ["--format=jsonl"])]
)
def test_output_is_json_lines_by_default_or_by_flag(run_extract, input_path, tmp_path, name, flags):
    run_extract(input_path, f"--output={tmp_path / name}", *flags)
    assert json.loads((tmp_path / name).read_text())["sentence"] == SENTENCE


def test_output_that_would_be_an_input_is_rejected(run_extract, input_path):
    result = run_extract(input_path.parent, f"--output={input_path.with_name('out.txt')}")
    assert "one of the documents" in result.stderr


def test_csv_output_may_be_in_the_input_directory(run_extract, input_path):
    assert (
        run_extract(input_path.parent, f"--output={input_path.with_name('out.csv')}").returncode
        == 0
    )


def test_language_flag_selects_the_sentence_rules(run_extract, input_path, tmp_path):
    text = "The fire came from a heater bzw. Stove in the cellar."
    input_path.write_text(text)
    (tmp_path / "names").write_text("fire\nheater\n")
    entities = f"--entities={tmp_path / 'names'}"
    sentences = [
        json.loads(run_extract(input_path, entities, *flags).stdout.splitlines()[0])["sentence"]
        for flags in ([], ["--language=de"])
    ]
    assert sentences == ["The fire came from a heater bzw.", text]


def test_documented_example_is_the_built_in_models_output(built_in):
    page = (ROOT / "docs" / "extraction.md").read_text()
    text = re.search(r'echo "(.*)" > a.txt', page)[1]
    expected = json.loads(re.search(r"```json\n(.*)", page)[1])
    (triple,) = built_in.extract({"id": "a.txt", "text": text})
    probability = pytest.approx(expected["probability"], abs=0.005)
    assert triple.to_json() == expected | {"probability": probability}


def test_sentence_with_too_many_entities_is_skipped(model, caplog):
    text = "apple, pear, milk, egg, rice, salt, tea, " * 45 + "end. Bees make wax."
    triples = model.extract(text, "nouns", threshold=0)
    assert {triple.sentence for triple in triples} == {"Bees make wax."}
    assert "it has 316 entities, and the limit is 300" in caplog.text


@pytest.mark.parametrize(("null_index", "expected"), [(0, 0.3), (None, 0)])
def test_default_threshold_maximizes_f1(null_index, expected):
    positive = np.array([0.9, 0.35, 0.32, 0.22, 0.1])
    probabilities = np.column_stack([1 - positive, positive])
    assert fit_threshold(probabilities, np.array([1, 1, 1, 0, 0]), null_index) == expected

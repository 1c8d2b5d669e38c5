"""Training, evaluation and extraction on an annotation tool's export."""

import csv
import io
import json
import logging
import shutil
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import relax
from data_pipelines.reading import ReadOptions
from relax.config import load_settings
from relax.training.adaptation import MULTILINGUAL_ENCODER, adapt_settings
from relax.training.corpus import DataSources, read_corpus
from tests.data_pipelines.reading.exports import build_doccano_row
from tests.support import FIRE, TINY, make_pair, read_run_artifacts

PEOPLE = ["Ann", "Bob", "Cy", "Dee", "Eli", "Flo"]
FIRMS = ["Acme", "Bolt", "Core", "Dyn", "Echo"]
SENTENCE = "{} works for {} and not for the Guild in Oslo."
TWO_PARAGRAPHS = f"{SENTENCE.format('Bob', 'Core')}\n\n  {SENTENCE.format('Flo', 'Acme')}"
SPANS = [{"start": 0, "end": 3, "type": "A"}, {"start": 14, "end": 18, "type": "B"}]
OVERRIDES = TINY | {
    "head.name": "pooled",
    "head.dense_width": 16,
    "head.tagger_width": 32,
    "epochs": 25,
    "batch_size": 8,
    "optimizer.name": "adamw",
    "optimizer.learning_rate": 0.03,
}


def make_row(person, firm, **fields):
    entities = {person: "PER", firm: "ORG", "Guild": "ORG", "Oslo": "LOC"}
    return build_doccano_row(
        SENTENCE.format(person, firm), entities, [(person, "works_for", firm)], **fields
    )


def read_custom_corpus(rows, **read_options):
    sources = DataSources(sources={"train": rows}, read_options=ReadOptions(**read_options))
    return read_corpus(load_settings("custom", {}).data, sources)


def get_triple_texts(triples):
    return [(triple.subject.text, triple.relation, triple.object.text) for triple in triples]


@pytest.fixture
def run_command(run_main):
    """Runs the command line in this process with --skip_bad_rows, and returns its output."""

    def run_arguments(*arguments):
        result = run_main(*arguments, "--skip_bad_rows")
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run_arguments


@pytest.fixture(scope="module")
def export_path(tmp_path_factory):
    """One train relation and one test relation have unique type pairs. The last row is invalid."""
    rows = [make_row(*names) for names in product(PEOPLE, FIRMS)]
    rows += [make_row("Gus", firm, split="test") for firm in FIRMS]
    rows[0]["relations"].append({"from_id": 9, "to_id": 7, "type": "based_in"})
    rows[-1]["relations"].append({"from_id": 10, "to_id": 7, "type": "works_for"})
    path = tmp_path_factory.mktemp("export") / "export.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in [*rows, {"text": 5}]))
    return path


@pytest.fixture
def records_path(run_command, export_path, tmp_path):
    (tmp_path / "records").write_text(run_command("convert", export_path))
    return tmp_path / "records"


@pytest.fixture
def invalid_rows_path(tmp_path):
    """A file whose odd lines are invalid."""
    (tmp_path / "in.txt").write_text(f"<e1>open\n{FIRE}\n{FIRE}</e2>\n{FIRE}\nno tags at all.\n")
    return tmp_path / "in.txt"


@pytest.fixture(scope="module")
def export_run(export_path):
    run = export_path.parent / "run"
    relax.train(export_path, workdir=run, overrides=OVERRIDES, skip_bad_rows=True)
    return run


@pytest.fixture(scope="module")
def export_model(export_run):
    return relax.load(export_run / "model")


@pytest.fixture(scope="module")
def metrics(export_run):
    return json.loads((export_run / "metrics.json").read_text())


def test_small_export_is_cross_validated(metrics):
    dev = metrics["dev"]
    # Each sentence has 2 person-firm and 2 firm-location pairs.
    assert (dev["folds"], dev["count"]) == (5, 120)
    assert dev["intervals"]["micro_f1"][0] <= dev["micro_f1"] > 90


def test_relation_outside_pair_rule_counts_as_missed(export_run, metrics):
    assert metrics["test"]["count"] == 5 * 4 + 1
    assert "35:0-3\tworks_for" in (export_run / "keys/test.txt").read_text()
    assert "35:0-3\tno_relation" in (export_run / "predictions/test.txt").read_text()


def test_label_unique_to_held_out_fold_is_not_predicted(export_run):
    assert "based_in" not in (export_run / "predictions/dev.txt").read_text()


def test_skipped_row_is_recorded(export_run):
    assert "export.jsonl:36: " in (export_run / "bad_rows.txt").read_text()


def test_evaluate_agrees_with_run(run_command, export_run, export_path, records_path, metrics):
    for model, data in ((export_run / "model", export_path), (export_run, records_path)):
        assert json.loads(run_command("evaluate", model, data, "--json")) == metrics["test"]


def test_score_agrees_with_run(run_command, export_run, export_path, records_path, metrics):
    output_path = records_path.with_name("predictions")
    output_path.write_text(run_command("predict", export_run / "model", export_path))
    for paths in ((output_path, export_path), (export_run / "predictions/test.txt", records_path)):
        assert json.loads(run_command("score", *paths, "--json")) == metrics["test"]


def test_predict_outputs_every_converted_record(run_command, export_run, records_path):
    assert len(run_command("predict", export_run / "model", records_path).splitlines()) == 35 * 12


def test_export_and_its_conversion_train_identically(export_run, records_path, tmp_path):
    records = [json.loads(line) for line in records_path.read_text().splitlines()]
    relax.train(pd.DataFrame(records), workdir=tmp_path / "run", overrides=OVERRIDES)
    assert read_run_artifacts(tmp_path / "run") == read_run_artifacts(export_run)


def test_only_corrupt_fold_is_retrained(export_run, export_path, tmp_path, caplog):
    caplog.set_level(logging.INFO, "relax")
    run = shutil.copytree(export_run, tmp_path / "run")
    (run / "metrics.json").unlink()
    next(run.glob("folds/*/3.npy")).write_bytes(b"")
    relax.train(export_path, workdir=run, overrides=OVERRIDES, skip_bad_rows=True)
    assert caplog.text.count("Cross-validation: fold") == 1
    assert read_run_artifacts(run) == read_run_artifacts(export_run)


def test_fold_is_not_trained_on_held_out_labels(tmp_path):
    """The labels are random, so only a model that memorized them can predict them."""
    labels = np.random.default_rng(0).choice(["x", "y"], 60)
    rows = [make_pair(f"w{n} w{n} end", f"w{n}", "end", label=str(x)) for n, x in enumerate(labels)]
    scratch = {"embedder.name": "scratch", "embedder.mean_layers": 7, "embedder.width": 8}
    model = relax.train(rows, workdir=tmp_path, overrides=OVERRIDES | scratch)
    assert model.evaluate(rows).metrics()["accuracy"] > 95
    assert json.loads((tmp_path / "metrics.json").read_text())["dev"]["accuracy"] < 70


def test_json_output_keeps_invalid_rows_in_order(run_command, export_run, invalid_rows_path):
    lines = run_command("predict", export_run / "model", invalid_rows_path).splitlines()
    actual = [(row["id"], "error" in row) for row in map(json.loads, lines)]
    assert actual == [(str(number), number % 2 == 1) for number in range(1, 6)]


def test_csv_row_has_either_error_or_prediction(run_command, export_run, invalid_rows_path):
    flags = "--format=csv", "--top_k=2"
    output = run_command("predict", export_run / "model", invalid_rows_path, *flags)
    rows = csv.DictReader(io.StringIO(output))
    assert [bool(row["error"]) != bool(row["prediction_2"]) for row in rows] == [True] * 5


def test_predict_rejects_unknown_entity_types(export_run):
    with pytest.raises(relax.UserError, match="None of the entity types"):
        relax.load(export_run).predict(
            [build_doccano_row("Ann left Acme.", {"Ann": "A", "Acme": "B"})]
        )


@pytest.fixture(scope="module")
def symmetric_corpus():
    labels = ["met", "nix"] * 3
    rows = [make_pair(f"Ann met Bob {n}", "Ann", "Bob", label=x) for n, x in enumerate(labels)]
    return read_custom_corpus(rows, symmetric="met", null_label="nix")


def test_symmetric_pair_is_trained_in_both_orders(symmetric_corpus):
    records = symmetric_corpus.splits["train"]()
    assert [record.label for record in records if record.head_is_later] == ["met"] * 3


def test_null_label_keeps_its_name(symmetric_corpus):
    label_set = symmetric_corpus.label_set
    assert label_set.format_label(label_set.names[label_set.null_index]) == "nix"


@pytest.mark.parametrize(
    ("text", "is_english"),
    [
        ("Smad phosphorylation was followed by upregulation of the mRNA in X and Y", True),
        ("Die Firma X wurde in dem Jahr von einem Lehrer aus Y gegründet", False),
        ("X以一部温馨的爱情电影敲开电影界大门Y", False),
    ],
)
def test_custom_config_adapts_keys_that_are_not_fixed(text, is_english):
    rows = [make_pair(f"{text} {n}", "X", "Y", label="NA" if n % 20 else "r") for n in range(100)]
    settings = adapt_settings(load_settings("custom", {}), read_custom_corpus(rows), ["epochs"])
    assert (settings.epochs, settings.batch_size, settings.loss.null_weight) == (10, 8, 0.4)
    assert (settings.embedder.name != MULTILINGUAL_ENCODER) is is_english
    assert settings.head.key_word_rule is is_english


def test_tagger_extracts_triples_from_raw_text(export_model):
    triples = export_model.extract(TWO_PARAGRAPHS)
    assert get_triple_texts(triples) == [("Bob", "works_for", "Core"), ("Flo", "works_for", "Acme")]
    subject = triples[1].subject
    assert (TWO_PARAGRAPHS[subject.start : subject.end], subject.type) == ("Flo", "PER")


def test_extract_encodes_each_sentence_once(export_model):
    embedder = export_model.predictor.backend.embedder
    with patch.object(embedder, "encode_frozen", wraps=embedder.encode_frozen) as encode_frozen:
        export_model.extract(TWO_PARAGRAPHS)
    assert sum(len(call.args[0]) for call in encode_frozen.call_args_list) == 2


def test_extract_applies_threshold(export_model):
    assert export_model.extract(["", TWO_PARAGRAPHS], threshold=1) == [[], []]


@pytest.mark.parametrize(
    ("entities", "type_map"),
    [({"Bob": "human", "core": "org"}, {"HUMAN": "per"}), (SPANS, {"A": "PER", "B": "ORG"})],
)
def test_extract_applies_type_map(export_model, entities, type_map):
    triples = export_model.extract(SENTENCE.format("Bob", "Core"), entities, type_map=type_map)
    assert get_triple_texts(triples) == [("Bob", "works_for", "Core")]


@pytest.mark.parametrize("entities", [SPANS, {"Bob": "human"}, "nouns"])
def test_extract_rejects_unknown_entity_types(export_model, entities):
    with pytest.raises(relax.UserError, match=r"None of the entity types.*--type_map"):
        export_model.extract(SENTENCE.format("Bob", "Core"), entities)

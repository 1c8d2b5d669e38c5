import json
from dataclasses import replace

import pytest

import relax
from data_pipelines.reading import read_records
from relax.evaluation.answer_files import score_files
from relax.settings import DataSettings
from relax.training.corpus import DataSources, read_corpus
from tests.support import DEMO, TINY

RECORDS = list(read_records(DEMO))


def test_dev_texts_are_excluded_from_train(caplog):
    sources = {"train": RECORDS[:100], "dev": RECORDS[90:120]}
    corpus = read_corpus(DataSettings(), DataSources(sources=sources))
    assert list(corpus.splits["train"]()) == RECORDS[:90]
    assert list(corpus.splits["dev"]()) == RECORDS[90:120]
    assert "as they are in the dev set: 10" in caplog.text


def test_dev_set_that_equals_train_is_rejected():
    with pytest.raises(relax.UserError, match="Every train text is also in the dev set"):
        read_corpus(DataSettings(), DataSources(sources={"train": RECORDS, "dev": RECORDS}))


def test_language_of_train_is_stored():
    text = "Die Firma wurde im letzten Jahr von einer großen Bank aus dem Norden gekauft. " * 3
    records = [replace(record, text=f"{text}{record.id}") for record in RECORDS[:30]]
    corpus = read_corpus(DataSettings(), DataSources(sources={"train": records}))
    assert corpus.label_set.to_json()["language"] == "de"


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A run whose ids repeat, whose test set overlaps train, and in which `Other` is a relation."""
    rows = [
        record.to_json() | {"id": ("a", "a#2", "b")[index % 3], "label": label}
        for index, (record, label) in enumerate(zip(RECORDS, ["Other", "NA"] * 60, strict=False))
    ]
    directory = tmp_path_factory.mktemp("run")
    splits = {"train": rows[:60], "dev": rows[60:80], "test": rows[:7] + rows[80:]}
    relax.train(**splits, workdir=directory, overrides=TINY | {"epochs": 1}, null_label="NA")
    return directory


def test_score_accepts_the_files_of_a_run_with_repeated_ids(run_directory):
    score = score_files(run_directory / "predictions/test.txt", run_directory / "keys/test.txt")
    stored = json.loads((run_directory / "metrics.json").read_text())["test"]
    assert score.metrics().items() <= stored.items()
    assert score.relations["Other"].actual == 24


def test_model_card_states_the_overlap_with_train(run_directory):
    card = (run_directory / "model/README.md").read_text()
    assert "Texts of the test set that are also training texts: 7." in card


def test_model_keeps_other_as_a_relation(run_directory):
    model = relax.load(run_directory)
    assert set(dict(model.predict(RECORDS[0], top_k=2).alternatives)) == {"Other", "NA"}
    assert model.evaluate([replace(RECORDS[0], label="Other")]).relations["Other"].actual == 1

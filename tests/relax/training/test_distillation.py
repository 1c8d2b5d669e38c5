import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import relax
from data_pipelines.batching.batch import BatchShape, collate_batch
from data_pipelines.reading import read_records
from relax.backends.jax.loading import load_model
from relax.settings import DataSettings, LossSettings
from relax.training.corpus import DataSources, read_corpus
from relax.training.distillation import add_soft_labels
from relax.training.losses import compute_distillation_loss
from tests.support import FIRE, LABELS, NARROW, TINY, build_tiny_network, embed_items


@pytest.fixture(scope="module")
def corpus(files):
    settings = DataSettings(**{name: str(path) for name, path in files.items()})
    return read_corpus(settings, DataSources())


@pytest.fixture(scope="module")
def teacher(run):
    return load_model(str(run / "model"))


@pytest.fixture(scope="module")
def student_options(files, run, tmp_path_factory):
    return files | {
        "workdir": tmp_path_factory.mktemp("student"),
        "overrides": TINY | NARROW | {"epochs": 1},
        "teacher": run / "model",
    }


@pytest.fixture(scope="module")
def student(student_options):
    """A model with another head and other markers than its teacher."""
    return relax.train(**student_options, unlabelled=[FIRE])


def read_train_records(corpus, teacher, unlabelled=None):
    sources, loss = DataSources(unlabelled=unlabelled), LossSettings(teacher_share=0.3)
    return list(add_soft_labels(corpus, teacher, sources, loss).splits["train"]())


@pytest.mark.parametrize(
    ("index", "teacher_share"), [(0, 0.3), (-1, 1)], ids=["gold", "unlabelled"]
)
def test_soft_labels_mix_gold_label_with_softened_probabilities(
    corpus, teacher, model, index, teacher_share
):
    record = read_train_records(corpus, teacher, [{"sentence": FIRE, "relation": "ignored"}])[index]
    names, probabilities = zip(*model.predict(record, top_k=5).alternatives, strict=True)
    first_label = next(iter(corpus.splits["train"]())).label if index == 0 else names[0]
    assert [name for name, _ in record.soft_labels] == [first_label, *names]
    softened = np.sqrt(probabilities) / np.sqrt(probabilities).sum()
    expected = [1 - teacher_share, *teacher_share * softened]
    assert_allclose([weight for _, weight in record.soft_labels], expected, atol=1e-4)


def test_unlabelled_dev_text_is_excluded(corpus, teacher, files, caplog):
    records = read_train_records(corpus, teacher, [next(read_records(files["dev"])), FIRE])
    assert (len(records), records[-1].text) == (451, "The fire came from a faulty heater.")
    assert "in the dev or test set: 1" in caplog.text


def test_teacher_rankings_are_cached(corpus, teacher, monkeypatch):
    expected = [record.soft_labels for record in read_train_records(corpus, teacher)]
    monkeypatch.setattr(type(teacher.predictor), "rank_labels", None)
    assert [record.soft_labels for record in read_train_records(corpus, teacher)] == expected


def test_teacher_needs_no_cache(corpus, teacher, tmp_path, monkeypatch):
    expected = [record.soft_labels for record in read_train_records(corpus, teacher)]
    (tmp_path / "file").touch()
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path / "file"))
    assert [record.soft_labels for record in read_train_records(corpus, teacher)] == expected


def test_loss_weights_soft_labels_in_text_order():
    (record,) = read_records(["The <e2>fire</e2> came from a <e1>heater</e1>."])
    record = replace(record, label="Cause-Effect(e1,e2)")
    soft_labels = (("Cause-Effect(e1,e2)", 0.75), ("Other", 0.25))
    block = embed_items(build_tiny_network()[1], [replace(record, soft_labels=soft_labels), record])
    batch = jax.device_put(collate_batch(block.split_by_example(), BatchShape(1, 30, 9, 2, 3), 16))
    scores = np.random.default_rng(0).normal(size=(1, 3, 5)).astype("float32")
    losses = compute_distillation_loss(scores, batch, LossSettings(name="cross_entropy"), None)
    label_losses = -log_softmax(scores[0], axis=1)
    reversed_index = LABELS.get_index("Cause-Effect(e2,e1)")
    soft_loss = 0.75 * label_losses[0, reversed_index] + 0.25 * label_losses[0, LABELS.null_index]
    assert_allclose(losses[0], [soft_loss, label_losses[1, reversed_index], 0], atol=1e-5)


@pytest.mark.usefixtures("student")
def test_student_trains_on_unlabelled_pairs(student_options):
    assert "451 pairs" in (student_options["workdir"] / "model/README.md").read_text()


@pytest.mark.usefixtures("student")
def test_manifest_identifies_teacher_and_unlabelled_data(student_options):
    manifest = json.loads((student_options["workdir"] / "config.json").read_text())
    assert {"teacher", "unlabelled"} < manifest["data_checksums"].keys()


def test_saved_student_predicts_identically(student, student_options):
    assert relax.load(student_options["workdir"] / "model").predict(FIRE) == student.predict(FIRE)


@pytest.mark.usefixtures("student")
def test_resume_rejects_changed_unlabelled_data(student_options):
    with pytest.raises(relax.UserError, match=r"data_checksums\.unlabelled"):
        relax.train(**student_options)


def test_teacher_with_other_labels_is_rejected(corpus, teacher):
    with pytest.raises(relax.UserError, match="same labels"):
        read_train_records(corpus._replace(label_set=LABELS), teacher)


def test_teacher_requires_dev_set(corpus, teacher):
    with pytest.raises(relax.UserError, match="--teacher requires --dev"):
        read_train_records(corpus._replace(splits={}), teacher)


def test_unlabelled_requires_teacher(files):
    with pytest.raises(relax.UserError, match="needs --teacher"):
        relax.train(**files, unlabelled=[FIRE])

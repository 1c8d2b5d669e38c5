import json
import logging
import shutil
from itertools import permutations
from logging.handlers import BufferingHandler
from types import SimpleNamespace
from unittest.mock import patch

import jax
import numpy as np
import pytest
from filelock import FileLock
from flax.traverse_util import flatten_dict
from numpy.testing import assert_allclose

import relax
from relax import UserError
from relax.backends.jax.checkpoints import Checkpoints
from relax.backends.jax.programs import score_pairs
from relax.evaluation.answer_files import score_files
from relax.storage.training_progress import TrainingProgress
from tests.support import (
    FIRE,
    TINY,
    embed_items,
    make_cache_environment,
    make_pair,
    read_curve,
    read_run_artifacts,
)

ANIMALS = ["fox", "owl", "hen", "cat", "dog", "eel", "ant", "bee"]
CHASE_RECORDS = [
    make_pair(f"The {first} chased the {second}.", *names, label=label)
    for first, second in permutations(ANIMALS, 2)
    for names, label in (((first, second), "chases"), ((second, first), "no_relation"))
]


def make_progress(*dev_scores):
    epochs = [
        {"step": step, "dev": {"macro_f1": score}, "temperature": score}
        for step, score in enumerate(dev_scores, 1)
    ]
    return TrainingProgress(len(epochs), 0.0, tuple(epochs))


def save_epochs(directory, *dev_scores):
    """Saves a checkpoint per epoch, whose weights equal its step. Returns the steps after each."""
    retained_steps = []
    for step in range(1, len(dev_scores) + 1):
        weights = {"w": np.full(2, step)}
        Checkpoints(directory).save(make_progress(*dev_scores[:step]), weights, weights)
        retained_steps.append(sorted(int(path.name) for path in directory.iterdir()))
    return retained_steps


@pytest.fixture
def run_copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


@pytest.fixture(scope="module")
def metrics(run):
    return json.loads((run / "metrics.json").read_text())


@pytest.fixture(scope="module")
def epochs(run):
    return Checkpoints(run / "checkpoints").restore_latest()[0].epochs


@pytest.mark.parametrize("split", ["dev", "test"])
def test_metrics_agree_with_scorer(run, files, metrics, split):
    assert metrics[split] == score_files(run / f"predictions/{split}.txt", files[split]).report()


def test_metrics_are_from_best_epoch(metrics, epochs):
    assert metrics["dev"]["macro_f1"] == max(epoch["dev"]["macro_f1"] for epoch in epochs)


def test_loss_decreases(epochs):
    assert epochs[-1]["loss"] < epochs[0]["loss"]


def test_manifest_records_settings_and_data(run):
    manifest = json.loads((run / "config.json").read_text())
    assert manifest["config"]["head"]["lstm_width"] == 6
    assert set(manifest["data_checksums"]) == {"train", "dev", "test"}


def test_tensorboard_has_dev_curve(run, epochs):
    expected = {epoch["step"]: epoch["dev"]["macro_f1"] for epoch in epochs}
    assert read_curve(run, "dev/macro_f1") == pytest.approx(expected)


def test_continued_run_equals_uninterrupted_run(run, files, tmp_path, caplog):
    caplog.set_level(logging.INFO, "relax")
    relax.train(**files, workdir=tmp_path, overrides=TINY | {"epochs": 2})
    relax.train(**files, workdir=tmp_path, overrides=TINY)
    assert "Resuming from step 46" in caplog.text
    assert read_run_artifacts(tmp_path) == read_run_artifacts(run)


def test_finished_run_is_not_modified(run_copy, files, caplog):
    caplog.set_level(logging.INFO, "relax")
    mtimes = {path: path.stat().st_mtime_ns for path in run_copy.rglob("[!.]*") if path.is_file()}
    relax.train(**files, workdir=run_copy, overrides=TINY)
    assert "is finished" in caplog.text
    assert {path: path.stat().st_mtime_ns for path in mtimes} == mtimes


def test_source_change_requires_flag(run, run_copy, files):
    manifest = json.loads((run_copy / "config.json").read_text())
    (run_copy / "config.json").write_text(json.dumps(manifest | {"source_hash": "older"}))
    with pytest.raises(UserError, match=r"(?s)source_hash: stored 'older'.*--allow_source_change"):
        relax.train(**files, workdir=run_copy, overrides=TINY)
    relax.train(**files, workdir=run_copy, overrides=TINY, allow_source_change=True)
    assert read_run_artifacts(run_copy) == read_run_artifacts(run)


@pytest.mark.parametrize("pattern", ["state/**/*", "weights/**/*", "position.json"])
def test_truncated_checkpoint_falls_back_to_previous(run, run_copy, files, caplog, pattern):
    for path in (run_copy / "checkpoints/69").glob(pattern):
        if path.is_file():
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    relax.train(**files, workdir=run_copy, overrides=TINY)
    assert "checkpoint of step 46" in caplog.text
    assert read_run_artifacts(run_copy) == read_run_artifacts(run)


def test_full_embedding_cache_does_not_change_results(run, files, tmp_path, monkeypatch, caplog):
    environment = make_cache_environment(tmp_path / "cache")
    monkeypatch.setenv("RELAX_CACHE_DIR", environment["RELAX_CACHE_DIR"])
    monkeypatch.setenv("RELAX_CACHE_GB", "0.0002")
    relax.train(**files, workdir=tmp_path / "run", overrides=TINY)
    assert "at its limit" in caplog.text
    entries = tmp_path.glob("cache/relax-cache/embeddings/*")
    assert 0 < sum(path.stat().st_size for path in entries) <= 200_000
    assert read_run_artifacts(tmp_path / "run") == read_run_artifacts(run)


def test_init_from_keeps_weights_and_adds_labels(run, model, files, tmp_path):
    train_path = tmp_path / "train.jsonl"
    train_path.write_text(files["train"].read_text().replace("Cause-Effect", "Triggers"))
    overrides = {"epochs": 1, "batch_shapes": 1, "precision": "float32"}
    overrides |= {"optimizer.learning_rate": 0, "data.cross_validate_below": 0}
    new_model = relax.train(
        train_path, workdir=tmp_path / "run", init_from=run, overrides=overrides
    )
    assert "Triggers(e1,e2)" in new_model.labels
    new_params = flatten_dict(jax.device_get(new_model.predictor.backend.params))
    for path, expected in flatten_dict(jax.device_get(model.predictor.backend.params)).items():
        actual = new_params[path]
        if path[1].endswith("_scores"):
            actual = actual[new_model.labels.index("Other")]
            expected = expected[model.labels.index("Other")]
        assert_allclose(actual, expected, atol=1e-6)


def test_init_from_rejects_other_layer_size(run, files, tmp_path):
    with pytest.raises(UserError, match="Do not override the model's layer sizes"):
        relax.train(**files, workdir=tmp_path, init_from=run, overrides={"head.lstm_width": 8})


@pytest.mark.parametrize(
    ("dev_split", "overrides", "message"),
    [
        ("dev", {"seed": 1}, "config.seed: stored 0, requested 1"),
        ("test", {}, "data_checksums.dev"),
    ],
)
def test_different_run_is_not_overwritten(run, run_copy, files, dev_split, overrides, message):
    with pytest.raises(UserError, match=message):
        relax.train(
            **files | {"dev": files[dev_split]}, workdir=run_copy, overrides=TINY | overrides
        )
    assert (run_copy / "config.json").read_bytes() == (run / "config.json").read_bytes()


def test_locked_run_is_not_overwritten(run, run_copy, files):
    with FileLock(run_copy / ".lock"), pytest.raises(UserError, match="Another process"):
        relax.train(**files, workdir=run_copy, overrides=TINY)
    assert (run_copy / "config.json").read_bytes() == (run / "config.json").read_bytes()


def test_directory_with_other_files_is_rejected(files, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UserError, match="is not a run directory"):
        relax.train(**files, workdir=tmp_path, overrides=TINY)


def test_checkpoints_retain_latest_two_and_best(tmp_path):
    retained_steps = save_epochs(tmp_path, 10.0, 30.0, 20.0, 30.0, 25.0, 40.0, 5.0)
    assert retained_steps[3:] == [[2, 3, 4], [2, 4, 5], [2, 5, 6], [6, 7]]


def test_best_checkpoint_is_earliest_with_highest_score(tmp_path):
    save_epochs(tmp_path, 10.0, 30.0, 20.0, 30.0, 25.0)
    best = Checkpoints(tmp_path).restore_best({"w": np.full(2, 0)})
    assert (best.params["w"].tolist(), best.calibration.temperature) == ([2, 2], 30)


@pytest.mark.parametrize(
    ("dev_scores", "is_finished"),
    [
        ((), False),
        ((5, 4), False),
        ((5, 4, 5), True),
        ((5, 4, 6, 1), False),
        ((0, 0, 0, 0), False),
        ((1, 2, 3, 4, 5), True),
    ],
)
def test_early_stopping(dev_scores, is_finished):
    assert make_progress(*dev_scores).is_finished(epochs=5, patience=2) is is_finished


@pytest.fixture(scope="module")
def bfloat16_run(tmp_path_factory):
    """The directory, the model and the warnings of a run with one tuned layer."""
    directory, handler = tmp_path_factory.mktemp("bfloat16"), BufferingHandler(capacity=1000)
    overrides = {"embedder.tuned_layers": 1, "precision": "bfloat16", "batch_size": 3}
    overrides |= {"epochs": 8, "patience": 8, "data.cross_validate_below": 0}
    with patch.object(logging.getLogger("relax"), "handlers", [handler]):
        model = relax.train(CHASE_RECORDS, workdir=directory, overrides=TINY | overrides)
    log = "\n".join(record.getMessage() for record in handler.buffer)
    return SimpleNamespace(directory=directory, model=model, log=log)


def test_padded_batch_size_is_reported(bfloat16_run):
    assert "Batches of 3 sentences are padded to 4" in bfloat16_run.log


def test_tuned_layer_learns_labels_without_direction(bfloat16_run):
    assert bfloat16_run.model.evaluate(CHASE_RECORDS).metrics()["accuracy"] > 95


def test_tuned_layer_is_saved(bfloat16_run):
    directory = bfloat16_run.directory / "model"
    assert b"embedder/layer_0" in (directory / "model.safetensors").read_bytes()
    expected = bfloat16_run.model.evaluate(CHASE_RECORDS)
    assert relax.load(directory).evaluate(CHASE_RECORDS) == expected


def test_only_inference_params_are_bfloat16(bfloat16_run):
    backend = bfloat16_run.model.predictor.backend
    assert {leaf.dtype.name for leaf in jax.tree.leaves(backend.params)} == {"float32"}
    layer = backend.inference_params["embedder"]["layer_0"]
    assert layer["expand"]["weight"].dtype.name == "bfloat16"


def test_inference_params_score_as_stored_params_do(bfloat16_run):
    predictor = bfloat16_run.model.predictor
    backend = predictor.backend
    block = embed_items(backend.embedder, CHASE_RECORDS[:8], predictor.label_set)
    expected = score_pairs(backend.network, backend.params, block.split_by_example())
    assert_allclose(expected, backend.score_pairs(block.split_by_example()), atol=0.05)


def test_nan_loss_ends_run_and_keeps_checkpoints(run, run_copy, files):
    overrides = TINY | {"epochs": 4, "checkpoint_seconds": 0}
    with (
        patch("relax.training.step.compute_distillation_loss", lambda scores, *_: scores * np.nan),
        pytest.raises(UserError, match="The loss became nan at step 70"),
    ):
        relax.train(**files, workdir=run_copy, overrides=overrides)
    relax.train(**files, workdir=run_copy, overrides=TINY)
    assert read_run_artifacts(run_copy) == read_run_artifacts(run)


def test_unlabelled_test_set_is_rejected_before_training(files, tmp_path):
    test_path = tmp_path / "test.txt"
    test_path.write_text(FIRE)
    with pytest.raises(UserError, match=r"test\.txt:1: .*has no label"):
        relax.train(files["train"], test=test_path, workdir=tmp_path / "run", overrides=TINY)
    assert not (tmp_path / "run").exists()

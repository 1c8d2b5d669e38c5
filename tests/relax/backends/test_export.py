import json
import shutil

import jax
import numpy as np
import pytest

import relax
from relax.backends.jax.export import export_model
from relax.backends.jax.loading import load_model
from relax.storage.model_directory import ModelWeights, save_model
from relax.storage.spec import ModelSpec
from tests.support import (
    COMMIT,
    FIRE,
    FIXTURES,
    LABELS,
    NARROW,
    build_tiny_network,
    make_random_params,
)


@pytest.fixture
def tuned_directory(tmp_path, upload):
    """A model with a hub encoder, whose two tuned layers differ slightly from the pretrained."""
    upload(FIXTURES / "roberta", "someone/encoder")
    overrides = NARROW | {"embedder.name": "someone/encoder"}
    settings, embedder, _, params = build_tiny_network(overrides)
    deltas = make_random_params(params["embedder"], scale=0.002)
    params["embedder"] = jax.tree.map(np.add, embedder.load_initial_params([]), deltas)
    spec = ModelSpec(LABELS, embedder.get_pinned_settings(), settings.head, settings.precision)
    save_model(tmp_path / "tuned", spec, ModelWeights(params))
    return tmp_path / "tuned"


@pytest.fixture
def compact_directory(tuned_directory, tmp_path):
    return export_directory(tuned_directory, tmp_path / "compact", is_compact=True)


@pytest.fixture(scope="module")
def loaded_run(run):
    return load_model(str(run))


@pytest.fixture(scope="module")
def exported_run(loaded_run, tmp_path_factory):
    export_model(loaded_run, directory := tmp_path_factory.mktemp("export"), is_compact=False)
    return directory


def export_directory(source, output_directory, is_compact=False):
    export_model(load_model(str(source)), output_directory, is_compact)
    return output_directory


def predict_probabilities(model_name):
    return dict(relax.load(model_name).predict(FIRE, top_k=9).alternatives)


def test_export_needs_neither_hub_nor_source(tuned_directory, tmp_path):
    expected = predict_probabilities(tuned_directory)
    exported = export_directory(tuned_directory, tmp_path / "new" / "bundled")
    shutil.rmtree(tmp_path / "hub")
    shutil.rmtree(tuned_directory)
    assert predict_probabilities(shutil.move(exported, tmp_path / "moved")) == expected


def test_unavailable_hub_encoder_suggests_export(tuned_directory, tmp_path):
    shutil.rmtree(tmp_path / "hub")
    with pytest.raises(relax.UserError, match="relax export"):
        relax.load(tuned_directory)


def test_export_has_only_model_files(exported_run):
    expected = {"README.md", "config.json", "encoder", "model.safetensors"}
    assert {path.name for path in exported_run.iterdir()} == expected


def test_export_keeps_fingerprint(exported_run, model):
    assert relax.load(exported_run).predictor.fingerprint == model.predictor.fingerprint


def test_export_keeps_model_card(exported_run, run):
    expected = (run / "model/README.md").read_text()
    assert (exported_run / "README.md").read_text().startswith(expected)


@pytest.mark.parametrize("name", [".", "README.md"], ids=["directory", "file"])
def test_export_rejects_occupied_path(loaded_run, exported_run, name):
    with pytest.raises(relax.UserError, match="not an empty directory"):
        export_model(loaded_run, exported_run / name, is_compact=False)


def test_compact_export_requires_tuned_layers(loaded_run, tmp_path):
    with pytest.raises(relax.UserError, match="tuned_layers is 0"):
        export_model(loaded_run, tmp_path, is_compact=True)


def test_compact_export_is_smaller(compact_directory, tuned_directory):
    name = "model.safetensors"
    assert (compact_directory / name).stat().st_size < (tuned_directory / name).stat().st_size


def test_compact_export_pins_hub_commit(compact_directory):
    config = json.loads((compact_directory / "config.json").read_text())
    assert config["embedder"]["revision"] == COMMIT


def test_compact_export_approximates_probabilities(compact_directory, tuned_directory):
    expected = predict_probabilities(tuned_directory)
    assert predict_probabilities(compact_directory) == pytest.approx(expected, abs=2e-3)


def test_export_of_compact_model_is_lossless(compact_directory, tmp_path):
    exported = export_directory(compact_directory, tmp_path / "bundled")
    assert predict_probabilities(exported) == predict_probabilities(compact_directory)


@pytest.mark.parametrize("hub_id", ["someone/tuned", f"someone/tuned@{COMMIT}"])
def test_uploaded_model_loads_by_hub_id(tuned_directory, upload, hub_id):
    upload(tuned_directory, "someone/tuned")
    assert predict_probabilities(hub_id) == predict_probabilities(tuned_directory)


def test_uploaded_model_loads_its_bundled_encoder(run, upload):
    upload(run / "model", "someone/bundled")
    assert predict_probabilities("someone/bundled") == predict_probabilities(run)


def test_uploaded_run_is_rejected(run, upload):
    upload(run, "someone/run")
    with pytest.raises(relax.UserError, match="Upload the model directory"):
        relax.load("someone/run")


@pytest.mark.usefixtures("upload")
def test_unknown_hub_id_is_rejected():
    with pytest.raises(relax.UserError, match="hub id of"):
        relax.load("someone/absent")


@pytest.mark.parametrize("name", ["runs/mine", "models/mine"])
def test_mistyped_path_is_not_resolved_on_hub(tuned_directory, upload, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    upload(tuned_directory, name)
    with pytest.raises(relax.UserError, match=r"is not a directory.*built-in model: semeval"):
        relax.load(name)

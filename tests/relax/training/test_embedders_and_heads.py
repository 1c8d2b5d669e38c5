"""Each embedder and each head works with the same trainer, cache and predictor."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import relax
from data_pipelines.batching.batch import BatchShape, collate_features
from relax.model import Model
from relax.models.network import get_param_shapes, initialize_params
from relax.storage.parameters import flatten_params
from tests.relax.embedders.elmo_files import write_small_elmo
from tests.support import FIXTURES, TINY, build_tiny_network, make_pair

SEED = 0
# `TINY` changes this setting, which only a transformer accepts.
DEFAULT_MEAN_LAYERS = {"embedder.mean_layers": 7}
TRAINING_OVERRIDES = {
    "seed": SEED,
    "loss.name": "cross_entropy",
    "optimizer.name": "adamw",
    "optimizer.learning_rate": 0.01,
    "optimizer.encoder_learning_rate": 0.001,
    # Without regularization, only the gradient of the loss changes a parameter.
    "optimizer.weight_decay": 0.0,
    "optimizer.l2": 0.0,
    "data.direction": False,
}


class TrainedRun(NamedTuple):
    directory: Path
    model: Model  # loaded after its directory was moved and its embedder's source was deleted


def write_embedders(directory):
    """Writes pretrained files in `directory`, and returns the config overrides of each embedder."""
    words = ["the", "a", "of", "in", "from", "into", "by", "marmot"]
    vectors = np.random.default_rng(0).normal(size=(len(words), 8))
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True)]
    glove_path = directory / "glove.txt"
    glove_path.write_text("\n".join(lines))
    elmo_directory = write_small_elmo(directory / "elmo")
    glove = DEFAULT_MEAN_LAYERS | {"embedder.name": str(glove_path)}
    markers = {"embedder.name": str(FIXTURES / "distilbert"), "embedder.markers": "plain"}
    return {
        "elmo": DEFAULT_MEAN_LAYERS | {"embedder.name": str(elmo_directory)},
        "frozen_vectors": glove,
        "tuned_vectors": glove | {"embedder.tune_vectors": True},
        "scratch": DEFAULT_MEAN_LAYERS | {"embedder.name": "scratch", "embedder.width": 8},
        "frozen_markers": markers,
        "tuned_markers": markers | {"embedder.tuned_layers": 1},
    }


@pytest.mark.parametrize("head_name", ["malnet", "sa_bilstm", "pooled"])
def test_head_accepts_every_embedder(tmp_path, head_name):
    for overrides in write_embedders(tmp_path).values():
        _, embedder, network, _ = build_tiny_network(overrides | {"head.name": head_name})
        features = collate_features([], BatchShape(3, 9, 7, 4, 2), embedder.tuned.input_width)
        outputs = jax.eval_shape(network.apply, {"params": get_param_shapes(network)}, features)
        assert outputs["scores"].shape == (3, 2, 5)


@pytest.fixture(
    scope="module",
    params=[
        ("elmo", "pooled"),
        ("tuned_vectors", "sa_bilstm"),
        ("scratch", "pooled"),
        ("tuned_markers", "pooled"),
    ],
    ids="-".join,
)
def trained_run(request, files, tmp_path_factory):
    embedder_name, head_name = request.param
    source_directory = tmp_path_factory.mktemp("source")
    overrides = write_embedders(source_directory)[embedder_name] | {"head.name": head_name}
    run_directory = tmp_path_factory.mktemp("runs") / "run"
    relax.train(**files, workdir=run_directory, overrides=TINY | overrides | TRAINING_OVERRIDES)
    shutil.rmtree(source_directory)
    model_directory = shutil.move(run_directory / "model", run_directory.parent / "moved")
    return TrainedRun(run_directory, relax.load(model_directory))


def test_training_reduces_loss(trained_run):
    progress = json.loads((trained_run.directory / "checkpoints/69/position.json").read_text())
    assert progress["epochs"][-1]["loss"] < progress["epochs"][0]["loss"]


def test_training_updates_embedder_params(trained_run):
    backend = trained_run.model.predictor.backend
    initial_params = initialize_params(backend.network, np.uint32(SEED))
    if pretrained_params := backend.embedder.load_initial_params([]):
        initial_params["embedder"] = pretrained_params
    # Parameters from another seed would be uncorrelated, and would differ without any training.
    initial_values, _ = ravel_pytree(initial_params)
    trained_values, _ = ravel_pytree(jax.device_get(backend.params))
    assert np.corrcoef(initial_values, trained_values)[0, 1] > 0.3

    trained_arrays = flatten_params(jax.device_get(backend.params["embedder"]))
    unchanged_paths = {
        path
        for path, initial_array in flatten_params(initial_params["embedder"]).items()
        if np.allclose(trained_arrays[path], initial_array, atol=1e-4, rtol=0)
    }
    # Softmax is shift-invariant, so the key bias has no gradient.
    assert unchanged_paths <= {"layer_0/attention/key/bias"}


def test_moved_model_reproduces_test_metrics(trained_run, files):
    # The file's labels have a direction, which the model was configured to ignore.
    expected = json.loads((trained_run.directory / "metrics.json").read_text())["test"]
    assert trained_run.model.evaluate(files["test"]).report() == expected


def test_undirected_model_has_labels_without_direction(trained_run):
    assert trained_run.model.labels[:2] == ("Cause-Effect", "Component-Whole")


def test_undirected_model_predicts_same_probability_in_both_orders(trained_run):
    text = "The marmot of the hill"
    pairs = [make_pair(text, "marmot", "hill"), make_pair(text, "hill", "marmot")]
    forward, backward = trained_run.model.predict(pairs)
    assert forward.probability == pytest.approx(backward.probability, abs=1e-5)

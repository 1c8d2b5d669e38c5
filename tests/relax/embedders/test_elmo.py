import json
import shutil

import h5py
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.elmo_files import RELEASED_OPTIONS, write_elmo
from data_pipelines.batching.batch import BatchShape, collate_features
from data_pipelines.filesystem.hashing import hash_file, hash_values
from data_pipelines.text.words import Words, split_words
from relax import UserError
from relax.embedders.registry import open_embedder
from relax.runtime.hardware import resolve_precision
from relax.settings import EmbedderSettings
from tests.relax.embedders.elmo_files import (
    SMALL_OPTIONS,
    compute_reference_layers,
    write_small_elmo,
)
from tests.relax.models.reference import softmax
from tests.support import DEMO, FIRE, embed_items, serve_directory

URL_PREFIX_ATTRIBUTE = "relax.pretrained.elmo_files._RELEASED_URL_PREFIX"
MIX_PARAMS = {"mix": np.float32([1, -1, 0.5]), "gamma": np.float32([2])}


def open_elmo(name, **settings):
    return open_embedder(EmbedderSettings(name=str(name), **settings), resolve_precision("float32"))


def compute_layers(embedder, sentences):
    """Returns `[layers, words, width]` for each sentence, before the rounding to float16."""
    tokenizations = embedder.tokenizer([Words(words, [], []) for words in sentences])
    ids = [tokens.ids for tokens in tokenizations]
    outputs = embedder.bilm(ids)[:, [0, 0, 1, 2, 3, 4]]
    by_sentence = np.split(outputs.reshape(len(outputs), 3, -1), np.cumsum([*map(len, ids)])[:-1])
    return [layers[1:-1].swapaxes(0, 1) for layers in by_sentence]


@pytest.fixture(scope="module")
def small_elmo(tmp_path_factory):
    return write_small_elmo(tmp_path_factory.mktemp("elmo"))


@pytest.fixture
def elmo_copy(small_elmo, tmp_path):
    return shutil.copytree(small_elmo, tmp_path / "copy")


def test_top_layer_equals_official_outputs(shared):
    directory = shared / "elmo"
    # The official model is stateful, so only each file's first sentence starts from a zero state.
    batches = json.loads((directory / "lm_embeddings_sentences.json").read_text())
    sentences = [texts[0].split() for texts in batches]
    for index, layers in enumerate(compute_layers(open_elmo(directory), sentences)):
        with h5py.File(directory / f"lm_embeddings_{index}.hdf5") as file:
            assert_allclose(layers[-1], np.hstack(file["0"][...]), atol=1e-5, rtol=0)


def test_layers_equal_reference_with_skips_clipping_and_shared_lanes(small_elmo):
    sentences = [split_words(line).texts for line in DEMO.read_text().splitlines()[:150] if line]
    sentences.append(["é" * 40, "字", "antidisestablishmentarianism"])
    outputs = compute_layers(open_elmo(small_elmo), sentences)
    for words, layers in zip(sentences, outputs, strict=True):
        assert_allclose(layers, compute_reference_layers(small_elmo, words), atol=1e-5, rtol=0)
    assert np.abs(outputs[-1][1]).max() == pytest.approx(SMALL_OPTIONS["lstm"]["proj_clip"])


def test_layers_equal_reference_at_released_size(tmp_path):
    words = ["Fires", "spread", "."]
    embedder = open_elmo(write_elmo(tmp_path, RELEASED_OPTIONS))
    (layers,) = compute_layers(embedder, [words])
    assert layers.shape == (3, 3, 1024)
    assert embedder.tuned.width == 1024
    assert_allclose(layers, compute_reference_layers(tmp_path, words), atol=1e-4, rtol=0)
    (tmp_path / "elmo_weights.hdf5").unlink()  # pytest would keep this large file


@pytest.fixture(scope="module")
def mixed_sentence(small_elmo):
    """The 8 words of `FIRE`, and the scalar mix's outputs for them in a padded batch."""
    embedder = open_elmo(small_elmo)
    block = embed_items(embedder, [FIRE])
    features = collate_features(block.split_by_example(), BatchShape(1, 12, 9, 2, 1), 20)
    embedded = embedder.tuned.apply({"params": MIX_PARAMS}, jax.device_put(features))
    return split_words(block.examples[0].text).texts, embedded


def test_scalar_mix_equals_reference(small_elmo, mixed_sentence):
    words, embedded = mixed_sentence
    layers = compute_reference_layers(small_elmo, words)
    expected = MIX_PARAMS["gamma"] * np.tensordot(softmax(MIX_PARAMS["mix"]), layers, 1)
    assert_allclose(embedded.words[0, :8], expected, atol=1e-2)  # the layers are float16


def test_summary_is_mean_of_words(mixed_sentence):
    _, embedded = mixed_sentence
    assert_allclose(embedded.summary[0], embedded.words[0, :8].mean(axis=0), atol=1e-5)


def test_weights_fingerprint_equals_that_in_stored_runs(small_elmo):
    stored_config = {
        "character_width": 2,
        "filters": [[1, 3], [3, 5]],
        "activation": "relu",
        "highways": 2,
        "layers": 2,
        "cell_width": 6,
        "width": 4,
        "cell_clip": 0.4,
        "projection_clip": 0.2,
        "skip_connections": True,
    }
    expected = hash_values(hash_file(small_elmo / "elmo_weights.hdf5"), stored_config)
    assert open_elmo(small_elmo).weights_fingerprint == expected


def test_released_files_are_downloaded_once(small_elmo, tmp_path, monkeypatch):
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path))
    with serve_directory(small_elmo) as base_url:
        monkeypatch.setattr(URL_PREFIX_ATTRIBUTE, f"{base_url}/elmo_")
        open_elmo("elmo")
        monkeypatch.setattr(URL_PREFIX_ATTRIBUTE, f"{base_url}/absent_")
        assert open_elmo("elmo").frozen_fingerprint == open_elmo(small_elmo).frozen_fingerprint


def test_failed_download_suggests_local_directory(small_elmo, tmp_path, monkeypatch):
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path))
    with serve_directory(small_elmo) as base_url:
        monkeypatch.setattr(URL_PREFIX_ATTRIBUTE, f"{base_url}/absent_")
        with pytest.raises(UserError, match=r"(?s)404.*--config.embedder.name=DIR"):
            open_elmo("elmo")


def test_markers_are_rejected(small_elmo):
    with pytest.raises(UserError, match="markers does not apply to ELMo, and is 'plain'"):
        open_elmo(small_elmo, markers="plain")


def test_weights_that_contradict_options_are_rejected(elmo_copy):
    options = SMALL_OPTIONS | {"lstm": RELEASED_OPTIONS["lstm"]}
    (elmo_copy / "elmo_options.json").write_text(json.dumps(options))
    with pytest.raises(UserError, match=r"no tensor CNN_proj/W_proj of shape \(8, 512\)"):
        embed_items(open_elmo(elmo_copy), [FIRE])


def test_missing_weights_file_is_rejected(elmo_copy):
    (elmo_copy / "elmo_weights.hdf5").unlink()
    with pytest.raises(UserError, match="It has 1 and 0"):
        open_elmo(elmo_copy)

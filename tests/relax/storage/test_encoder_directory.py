"""A model's bundled encoder: its checksums, its location, and what replacing it deletes."""

import json
import shutil
import zlib

import pytest

import relax
from relax.backends.jax.loading import load_model
from relax.storage.model_directory import save_embedder
from tests.relax.embedders.elmo_files import SMALL_OPTIONS, write_elmo
from tests.relax.saved_models import edit_config, save_tiny_model
from tests.support import COMMIT, FIXTURES

TRANSFORMER_FILES = {"checksums.json", "config.json", "model.safetensors", "tokenizer.json"}


def flip_last_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def load_embedder(model_directory):
    return load_model(str(model_directory)).backend.embedder


def list_names(directory):
    return {path.name for path in directory.iterdir()}


@pytest.fixture
def encoders(tmp_path):
    (tmp_path / "glove.txt").write_text("fire 1 2 3\nbarn 4 5 6\n")
    return {
        "transformer": FIXTURES / "bert",
        "elmo": write_elmo(tmp_path / "elmo", SMALL_OPTIONS),
        "vectors": tmp_path / "glove.txt",
        "scratch": "scratch",
    }


@pytest.fixture
def model_directory(tmp_path):
    return save_tiny_model(tmp_path / "model", FIXTURES / "bert")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("transformer", "model.safetensors"),
        ("transformer", "tokenizer.json"),
        ("transformer", "config.json"),
        ("elmo", "weights.hdf5"),
        ("elmo", "options.json"),
        ("vectors", "vectors.npy"),
        ("vectors", "index.npy"),
        ("scratch", "vocabulary.json"),
    ],
)
def test_flipped_bit_in_encoder_is_rejected(tmp_path, encoders, kind, name):
    model = save_tiny_model(tmp_path / "model", encoders[kind])
    checksums = json.loads((model / "config.json").read_text())["encoder_crc32"]
    assert checksums[name] == zlib.crc32((model / "encoder" / name).read_bytes())
    flip_last_bit(model / "encoder" / name)
    with pytest.raises(relax.UserError, match=f"encoder/{name} is corrupt"):
        relax.load(model)


@pytest.mark.parametrize("is_finished", [True, False])
def test_flipped_bit_in_encoder_of_run_is_rejected(run, tmp_path, is_finished):
    copy = shutil.copytree(run, tmp_path / "run")
    if not is_finished:
        (copy / "model/config.json").unlink()
    flip_last_bit(copy / "model/encoder/model.safetensors")
    with pytest.raises(relax.UserError, match=r"encoder/model\.safetensors is corrupt"):
        relax.load(copy)


def test_encoder_of_another_model_is_rejected(model_directory, tmp_path):
    other = save_tiny_model(tmp_path / "other", FIXTURES / "roberta")
    shutil.copytree(other / "encoder", model_directory / "encoder", dirs_exist_ok=True)
    with pytest.raises(relax.UserError, match="is corrupt or was replaced"):
        relax.load(model_directory)


def test_missing_encoder_file_is_named(model_directory):
    (model_directory / "encoder/tokenizer.json").unlink()
    with pytest.raises(relax.UserError, match=r"Cannot read the encoder file .*tokenizer\.json"):
        relax.load(model_directory)


@pytest.mark.parametrize("name", ["options.json", "vocabulary.json"])
def test_unlisted_file_that_selects_another_embedder_is_named(model_directory, name):
    (model_directory / "encoder" / name).write_text("[]")
    with pytest.raises(relax.UserError, match=f"was not trained with {name}"):
        relax.load(model_directory)


@pytest.mark.parametrize(
    ("name", "revision"),
    [
        (str(FIXTURES / "bert"), COMMIT),
        ("../encoder", COMMIT),
        ("./encoder/../../encoder", COMMIT),
        ("~/encoder", COMMIT),
        ("someone/encoder", "../../encoder"),
    ],
)
def test_encoder_path_outside_model_is_rejected(model_directory, name, revision):
    edit_config(model_directory, embedder={"name": name, "revision": revision})
    with pytest.raises(relax.UserError, match="or a hub id and a commit hash"):
        relax.load(model_directory)


def test_checksum_path_outside_model_is_rejected(model_directory):
    edit_config(model_directory, encoder_crc32={"../config.json": 0})
    with pytest.raises(relax.UserError, match="expected checksums by file name"):
        relax.load(model_directory)


def test_local_directory_does_not_shadow_hub_encoder(tmp_path, upload, monkeypatch):
    upload(FIXTURES / "bert", "someone/encoder")
    model = save_tiny_model(tmp_path / "model", "someone/encoder")
    shutil.copytree(FIXTURES / "roberta", tmp_path / "someone/encoder")
    monkeypatch.chdir(tmp_path)
    assert load_embedder(model).commit == COMMIT


def test_replacing_encoder_deletes_only_files_that_relax_wrote(tmp_path, encoders):
    encoder = save_tiny_model(tmp_path / "model", encoders["elmo"]) / "encoder"
    (encoder / f".weights.hdf5.{'0' * 32}.draft").write_text("an interrupted copy")
    (encoder / "notes").mkdir()
    for name in ("LICENSE", "vocab.txt", ".hidden"):
        (encoder / name).write_text("user data")
    model = save_tiny_model(tmp_path / "model", FIXTURES / "bert")
    assert list_names(encoder) == TRANSFORMER_FILES | {"notes", "LICENSE", "vocab.txt", ".hidden"}
    assert load_embedder(model).directory == encoder


def test_replacing_encoder_keeps_edited_file(tmp_path, encoders):
    encoder = save_tiny_model(tmp_path / "model", encoders["vectors"]) / "encoder"
    (encoder / "vectors.npy").write_text("user data")
    save_tiny_model(tmp_path / "model", FIXTURES / "bert")
    assert list_names(encoder) == TRANSFORMER_FILES | {"vectors.npy"}


def test_switching_to_hub_encoder_removes_bundled_copy(model_directory, upload):
    upload(FIXTURES / "bert", "someone/encoder")
    save_tiny_model(model_directory, "someone/encoder")
    assert list_names(model_directory / "encoder") == set()
    assert load_embedder(model_directory).commit == COMMIT


def test_resuming_with_reformatted_encoder_config_keeps_model_valid(model_directory, tmp_path):
    encoder = shutil.copytree(FIXTURES / "bert", tmp_path / "bert")
    edit_config(encoder, transformers_version="99")
    source = load_model(str(save_tiny_model(tmp_path / "other", encoder)))
    save_embedder(model_directory, source.spec, source.backend.embedder.list_files())
    assert relax.load(model_directory).predictor.fingerprint == source.predictor.fingerprint


def test_resuming_repairs_corrupt_encoder(model_directory):
    for name in ("checksums.json", "model.safetensors"):
        flip_last_bit(model_directory / "encoder" / name)
    save_tiny_model(model_directory, FIXTURES / "bert")
    assert load_embedder(model_directory).directory == model_directory / "encoder"

"""Encoders that have a vocab.txt and no tokenizer.json."""

import json
import shutil

import httpx2
import pytest
from huggingface_hub import errors

import relax
from data_pipelines.features.wordpiece import SETTINGS_FILES
from data_pipelines.text.words import split_words
from relax.backends.jax.export import export_model
from relax.backends.jax.loading import load_model
from relax.embedders.transformer.embedder import TransformerEmbedder
from relax.runtime.precision import Precision
from relax.settings import EmbedderSettings
from relax.storage.model_directory import ModelWeights, save_model
from tests.relax.saved_models import edit_config, save_tiny_model
from tests.support import COMMIT, FIXTURES

REFERENCE = json.loads((FIXTURES / "word_pieces.json").read_bytes())
CASES = REFERENCE["cases"]
HUB_ID = "someone/korean"


def write_encoder(directory, files):
    shutil.copytree(FIXTURES / "bert", directory, ignore=shutil.ignore_patterns("tokenizer.json"))
    (directory / "vocab.txt").write_text("\n".join(REFERENCE["vocabulary"]) + "\n", "utf-8")
    for name, document in files.items():
        (directory / name).write_text(json.dumps(document))
    return directory


def open_encoder(name):
    return TransformerEmbedder(EmbedderSettings(name=str(name)), Precision())


def tokenize_texts(embedder):
    tokenizations = embedder.tokenizer([split_words(text) for text in REFERENCE["texts"]])
    return [tokens.ids.tolist() for tokens in tokenizations]


def tokenize_with_stored_model(directory):
    return tokenize_texts(load_model(str(directory)).backend.embedder)


def create_http_error(status, error_type=errors.HfHubHTTPError):
    request = httpx2.Request("HEAD", "http://localhost/file")
    return error_type(f"HTTP {status}", response=httpx2.Response(status, request=request))


def wrap_error(cause):
    """Returns the hub client's error for a response that lacks the hub's error code."""
    error = errors.LocalEntryNotFoundError("cannot locate the file")
    error.__cause__ = cause
    return error


@pytest.fixture
def fail_downloads(tmp_path, upload, monkeypatch):
    """Caches a cased encoder as `HUB_ID`. Returns a setter for the error of other downloads."""
    upload(write_encoder(tmp_path / "source", CASES["cased"]["files"]), HUB_ID)

    def set_error(error):
        def raise_error(*arguments, **options):
            raise error

        monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_error)

    set_error(create_http_error(404, errors.RemoteEntryNotFoundError))
    return set_error


@pytest.mark.parametrize("case", CASES)
def test_token_ids_equal_those_of_transformers(tmp_path, case):
    encoder = write_encoder(tmp_path / "encoder", CASES[case]["files"])
    assert tokenize_texts(open_encoder(encoder)) == CASES[case]["ids"]


def test_vocabulary_with_capitals_and_no_config_is_cased(tmp_path):
    encoder = write_encoder(tmp_path / "encoder", {})
    with (encoder / "vocab.txt").open("a") as stream:
        stream.write("Zebra\n")
    assert tokenize_texts(open_encoder(encoder)) == CASES["cased"]["ids"]


@pytest.mark.parametrize(
    ("name", "document", "message"),
    [
        ("tokenizer_config.json", [], "tokenizer_config.json: expected a JSON object"),
        ("tokenizer_config.json", {"do_lower_case": "false"}, "do_lower_case must be true or"),
        ("tokenizer_config.json", {"tokenizer_class": "BertJapaneseTokenizer"}, "tokenizer_class"),
        ("special_tokens_map.json", {"unk_token": "<oov>"}, "'<oov>' is not in the vocabulary"),
        ("special_tokens_map.json", {"cls_token": 2}, "a token must be a string"),
        ("added_tokens.json", {"zzz": 99}, "'zzz' has id 99, but this vocabulary gives it id 28"),
        ("added_tokens.json", {f"z{i}": i for i in range(28, 2000)}, "the encoder's vocab_size"),
    ],
)
def test_invalid_settings_are_rejected(tmp_path, name, document, message):
    with pytest.raises(relax.UserError, match=message):
        open_encoder(write_encoder(tmp_path / "encoder", {name: document}))


def test_cache_key_changes_only_with_effective_settings(tmp_path):
    keys = {
        name: open_encoder(write_encoder(tmp_path / name, case["files"])).frozen_fingerprint
        for name, case in CASES.items()
    }
    assert keys.pop("empty_config") == keys["no_settings"]
    assert len(set(keys.values())) == len(keys)


@pytest.mark.parametrize("case", ["added_tokens_cased", "special_tokens_map"])
def test_settings_are_copied_into_model_directory(tmp_path, case):
    encoder = write_encoder(tmp_path / "encoder", CASES[case]["files"])
    model_directory = save_tiny_model(tmp_path / "model", encoder)
    shutil.rmtree(encoder)
    assert tokenize_with_stored_model(model_directory) == CASES[case]["ids"]


def test_hub_model_is_stored_and_exported_with_settings(tmp_path, fail_downloads):
    source = load_model(str(save_tiny_model(tmp_path / "model", HUB_ID)))
    export_model(source, tmp_path / "copy", is_compact=False)
    assert tokenize_texts(source.backend.embedder) == CASES["cased"]["ids"]
    assert tokenize_with_stored_model(tmp_path / "copy") == CASES["cased"]["ids"]


@pytest.mark.parametrize("is_compact_copy", [False, True])
def test_legacy_hub_model_keeps_its_tokenization(tmp_path, fail_downloads, is_compact_copy):
    model_directory = save_tiny_model(tmp_path / "model", HUB_ID)
    edit_config(model_directory, remove=["use_tokenizer_settings"])
    source = load_model(str(model_directory))
    if is_compact_copy:  # a compact copy still refers to the hub
        save_model(tmp_path / "copy", source.spec, ModelWeights(source.backend.params))
    else:
        export_model(source, tmp_path / "copy", is_compact=False)
    assert tokenize_texts(source.backend.embedder) == CASES["no_settings"]["ids"]
    assert tokenize_with_stored_model(tmp_path / "copy") == CASES["no_settings"]["ids"]


def test_legacy_model_with_only_vocab_txt_keeps_its_tokenization(tmp_path):
    model_directory = save_tiny_model(tmp_path / "model", write_encoder(tmp_path / "encoder", {}))
    edit_config(model_directory, remove=["use_tokenizer_settings", "encoder_crc32"])
    (model_directory / "encoder/checksums.json").unlink()
    assert tokenize_with_stored_model(model_directory) == CASES["no_settings"]["ids"]


@pytest.mark.parametrize(
    "error",
    [
        OSError("No space left on device"),
        wrap_error(httpx2.ConnectTimeout("timed out")),
        wrap_error(create_http_error(503)),
        wrap_error(create_http_error(403)),
        wrap_error(create_http_error(404, errors.RevisionNotFoundError)),
    ],
)
def test_failed_download_does_not_select_vocab_txt(fail_downloads, error):
    fail_downloads(error)
    for _ in range(2):  # the first failure must not be cached as a missing file
        with pytest.raises(relax.UserError, match=r"tokenizer\.json could not be fetched"):
            open_encoder(HUB_ID)


def test_failed_download_of_settings_is_an_error(tmp_path, fail_downloads):
    open_encoder(HUB_ID)
    snapshot = tmp_path / "hub/models--someone--korean/snapshots" / COMMIT
    (snapshot / SETTINGS_FILES[0]).unlink()
    fail_downloads(wrap_error(create_http_error(503)))
    with pytest.raises(relax.UserError, match=r"tokenizer_config\.json could not be fetched"):
        open_encoder(HUB_ID)


@pytest.mark.parametrize(
    "error",
    [create_http_error(404, errors.RemoteEntryNotFoundError), wrap_error(create_http_error(404))],
)
def test_absent_tokenizer_json_is_cached_for_offline_use(fail_downloads, error):
    fail_downloads(error)
    open_encoder(HUB_ID)
    fail_downloads(wrap_error(errors.OfflineModeIsEnabled()))
    assert tokenize_texts(open_encoder(HUB_ID)) == CASES["cased"]["ids"]

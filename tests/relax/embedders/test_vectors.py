import gzip

import jax
import msgpack
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from data_pipelines.batching.batch import BatchShape, collate_features
from relax import UserError
from relax.embedders.registry import open_embedder
from relax.pretrained.vector_keys import hash_word
from relax.pretrained.vector_table import VectorTable
from relax.runtime.hardware import resolve_precision
from relax.settings import EmbedderSettings
from tests.support import embed_items, make_pair

WORDS = ["the", "Fire", "fire", "größe", "number", "7", "smoke"]
VALUES = np.random.default_rng(0).normal(size=(7, 5)).astype("float16").astype("float32")
VALUES[0, 0] = np.frombuffer(b"\n \n?", "<f4")[0]  # bytes that look like separators
HEADER = b"7 5\n"
TEXT_ENTRIES = [" ".join([w, *map(str, v)]).encode() for w, v in zip(WORDS, VALUES, strict=True)]
BINARY_ENTRIES = [w.encode() + b" " + v.tobytes() for w, v in zip(WORDS, VALUES, strict=True)]
FILE_CONTENTS = {
    "glove": b"\n".join([*TEXT_ENTRIES, b". . . 1 2 3 4 5"]),
    "glove_with_bom_and_crlf": b"\xef\xbb\xbf" + b"\r\n".join(TEXT_ENTRIES) + b"\r\n\r\n",
    "tabs": b"\n".join(TEXT_ENTRIES).replace(b" ", b"\t"),
    "fasttext": HEADER + b" \n".join(TEXT_ENTRIES) + b" \n",
    "word2vec": HEADER + b"\n".join(BINARY_ENTRIES) + b"\n",
    "gensim": HEADER + b"".join(BINARY_ENTRIES),
    "gzipped": gzip.compress(HEADER + b"".join(BINARY_ENTRIES)),
}


def convert_content(directory, content):
    (directory / "vectors").write_bytes(content)
    return VectorTable.from_source(directory / "vectors")


def assert_table_has_expected_vectors(table):
    assert_array_equal(table.values[table.find_rows(WORDS)], VALUES.astype("float16"))


@pytest.fixture
def spacy_directory(tmp_path):
    """A spaCy model inside a package directory."""
    directory = tmp_path / "package" / "tiny"
    (directory / "vocab").mkdir(parents=True)
    rows_by_key = {hash_word(word): row for row, word in enumerate(WORDS)}
    (directory / "vocab/key2row").write_bytes(msgpack.packb(rows_by_key))
    (directory / "vocab/vectors.cfg").write_text('{"mode":"default"}')
    with (directory / "vocab/vectors").open("wb") as stream:
        np.save(stream, VALUES)
    return directory


def test_word_hashes_equal_those_of_spacy_3_8():
    assert hash_word("coffee") == 3197928453018144401
    assert hash_word("größenwahnsinnig") == 3858031079382205649


def test_symbol_ids_equal_those_of_spacy_3_8():
    expected = {"ID": 64, "X": 101, "SPACE": 103, "LAW": 390, "agent": 401, "number": 432, "_": 456}
    assert {word: hash_word(word) for word in expected} == expected


@pytest.mark.parametrize("format_name", FILE_CONTENTS)
def test_every_format_gives_same_vectors(tmp_path, format_name):
    assert_table_has_expected_vectors(convert_content(tmp_path, FILE_CONTENTS[format_name]))


@pytest.mark.parametrize("format_name", FILE_CONTENTS)
def test_lookup_falls_back_to_lowercase_and_then_to_minus_one(tmp_path, format_name):
    table = convert_content(tmp_path, FILE_CONTENTS[format_name])
    assert table.find_rows(["THE", "FIRE", "absent"]).tolist() == [0, 2, -1]


def test_truncated_cached_table_is_converted_again(tmp_path):
    cached_path = convert_content(tmp_path, FILE_CONTENTS["glove"]).files["vectors.npy"]
    cached_path.write_bytes(cached_path.read_bytes()[:-9])
    assert_table_has_expected_vectors(convert_content(tmp_path, FILE_CONTENTS["glove"]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FILE_CONTENTS["gensim"][:-3], "at vector 7: the file is truncated"),
        (
            HEADER + b"\n".join(TEXT_ENTRIES[:6]),
            "the header declares 7 vectors, and the file has 6",
        ),
        (TEXT_ENTRIES[0] + b"\nfire 0.5 0.5\n", "at vector 2: it does not have 5 values"),
        (b"\n".join(TEXT_ENTRIES[:2]) + b" 0.5", "at vector 2: it does not have 5 values"),
        (TEXT_ENTRIES[0] + b"\nfire 1 2 nan 4 5", "at vector 2: a value is not a number"),
        (FILE_CONTENTS["gzipped"][:-20], "ended before"),
        (b"PK\x03\x04", "the first line is neither"),
        (b"", "the first line is neither"),
    ],
    ids=[
        "truncated",
        "wrong_count",
        "short_row",
        "long_row",
        "nan",
        "truncated_gzip",
        "zip",
        "empty",
    ],
)
def test_invalid_file_is_rejected_with_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        convert_content(tmp_path, content)


@pytest.mark.parametrize("source", ["model", "package", "hub"])
def test_spacy_vectors_are_read(spacy_directory, upload, source):
    upload(spacy_directory, "spacy/tiny")
    names = {"model": spacy_directory, "package": spacy_directory.parent, "hub": "spacy/tiny"}
    settings = EmbedderSettings(name=str(names[source]))
    embedder = open_embedder(settings, resolve_precision("float32"))
    block = embed_items(embedder, [make_pair(" ".join(WORDS), "the", "7")])
    assert_array_equal(block.vectors, VALUES.astype("float16"))


def test_floret_vectors_are_rejected(spacy_directory):
    (spacy_directory / "vocab/vectors.cfg").write_text('{"mode":"floret"}')
    (spacy_directory / "vocab/key2row").write_bytes(msgpack.packb({}))
    with pytest.raises(UserError, match="their mode is floret"):
        VectorTable.from_source(spacy_directory)


def test_learned_rows_are_added_only_for_vocabulary_and_unknown_words(tmp_path):
    (tmp_path / "glove.txt").write_bytes(FILE_CONTENTS["glove"])
    settings = EmbedderSettings(name=str(tmp_path / "glove.txt"), tune_vectors=True)
    training_texts = ["fire barn", "Fire barn 7"]
    embedder = open_embedder(settings, resolve_precision("float32"), lambda: training_texts)
    block = embed_items(embedder, [make_pair("fire barn smoke zzz", "fire", "zzz")])
    features = collate_features(block.split_by_example(), BatchShape(1, 4, 4, 2, 1), 5)
    table = np.arange(1.0, 5.0, dtype="float32").repeat(5).reshape(4, 5)
    (actual,) = embedder.tuned.apply({"params": {"table": table}}, jax.device_put(features)).words
    expected = [
        VALUES[2] + table[2],  # pretrained and in the vocabulary
        table[3],  # only in the vocabulary
        VALUES[6],  # only pretrained
        table[1],  # unknown
    ]
    assert_allclose(actual, expected, atol=1e-6)

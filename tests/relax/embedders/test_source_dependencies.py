"""The source files that the cache keys cover, and those that import no JAX."""

import subprocess
import sys

import pytest

from data_pipelines.filesystem import hashing
from relax.embedders.registry import open_embedder
from relax.pretrained.vector_table import VectorTable
from relax.runtime.precision import Precision
from relax.settings import EmbedderSettings
from tests.relax.embedders.elmo_files import write_small_elmo
from tests.support import FIXTURES, PROCESS_TIMEOUT_SECONDS, ROOT


@pytest.fixture
def changes_with_source(monkeypatch):
    """Returns whether `compute_key()` changes if the digest of the file at `path` changes."""

    def compare_keys(compute_key, path):
        edited_path, hash_file = (ROOT / path).resolve(strict=True), hashing.hash_file

        def hash_edited_file(file):
            return "edited" if file.resolve() == edited_path else hash_file(file)

        previous_key = compute_key()
        monkeypatch.setattr(hashing, "hash_file", hash_edited_file)
        return compute_key() != previous_key

    return compare_keys


def compute_frozen_fingerprint(directory):
    return open_embedder(EmbedderSettings(name=str(directory)), Precision()).frozen_fingerprint


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("relax/embedders/transformer/architectures/bert.py", True),
        ("relax/embedders/transformer/encoder.py", True),
        ("relax/embedders/transformer/frozen.py", True),
        ("relax/embedders/transformer/weights.py", True),
        ("relax/layers/linear.py", True),
        ("data_pipelines/batching/packing.py", True),
        ("relax/embedders/transformer/tuned.py", False),
    ],
)
def test_transformer_cache_key_covers_frozen_source(changes_with_source, path, expected):
    directory = FIXTURES / "bert"
    assert changes_with_source(lambda: compute_frozen_fingerprint(directory), path) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("relax/embedders/elmo/bilm.py", True),
        ("relax/embedders/elmo/frozen.py", True),
        ("relax/pretrained/elmo_weights.py", True),
        ("relax/layers/linear.py", True),
        ("data_pipelines/batching/lanes.py", True),
        ("data_pipelines/batching/packing.py", True),
        ("relax/pretrained/hub.py", False),
    ],
)
def test_elmo_cache_key_covers_frozen_source(changes_with_source, tmp_path, path, expected):
    directory = write_small_elmo(tmp_path)
    assert changes_with_source(lambda: compute_frozen_fingerprint(directory), path) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("relax/pretrained/vector_keys.py", True),
        ("relax/pretrained/vector_readers.py", True),
        ("relax/pretrained/vector_table.py", True),
        ("relax/pretrained/hub.py", False),
    ],
)
def test_vector_table_cache_key_covers_converter(changes_with_source, tmp_path, path, expected):
    source = tmp_path / "glove.txt"
    source.write_text("fire 1 2 3\n")
    assert changes_with_source(lambda: VectorTable.from_source(source).files, path) == expected


def test_pretrained_package_imports_no_jax():
    paths = (ROOT / "relax/pretrained").glob("[a-z]*.py")
    modules = ", ".join(f"relax.pretrained.{path.stem}" for path in paths)
    command = [sys.executable, "-c", f"import sys, {modules}; sys.exit('jax' in sys.modules)"]
    assert subprocess.run(command, cwd=ROOT, timeout=PROCESS_TIMEOUT_SECONDS).returncode == 0

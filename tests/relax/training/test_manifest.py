import json
import shutil

import pytest

from relax.training.manifest import HASHED_PACKAGES, hash_training_source
from tests.support import ROOT


@pytest.fixture
def source_root(tmp_path):
    for package in HASHED_PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / package, tmp_path / package, ignore=ignore)
    return tmp_path


def test_run_stores_source_hash(run, source_root):
    manifest = json.loads((run / "config.json").read_text())
    assert manifest["source_hash"] == hash_training_source(source_root)


@pytest.mark.parametrize("package", HASHED_PACKAGES)
def test_source_hash_covers_every_module(source_root, package):
    paths = list((source_root / package).rglob("*.py"))
    digests = {hash_training_source(source_root)}
    for path in paths:
        path.write_text(path.read_text() + "# edited\n")
        digests.add(hash_training_source(source_root))
    assert len(digests) == len(paths) + 1 > 1


def test_source_hash_covers_new_subpackage(source_root):
    previous_digest = hash_training_source(source_root)
    (subpackage := source_root / "relax/models/heads/new").mkdir()
    (subpackage / "head.py").write_text("WIDTH = 1")
    assert hash_training_source(source_root) != previous_digest


def test_source_hash_rejects_missing_package(source_root):
    shutil.rmtree(source_root / "relax/layers")
    with pytest.raises(FileNotFoundError, match="layers"):
        hash_training_source(source_root)

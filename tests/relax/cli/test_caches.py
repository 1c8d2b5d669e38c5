import re

import pytest

from data_pipelines.datasets import Demo
from data_pipelines.filesystem.cache_directory import CACHES, create_cache_directory
from relax.cli.caches import clear_caches, describe_caches

ENTRY_NAME = f"{'a' * 64}.float16"


@pytest.fixture(autouse=True)
def set_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path))


def write_user_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("user data")
    return path


def test_clear_deletes_entries_of_every_cache(tmp_path):
    Demo().load()
    (create_cache_directory("embeddings") / ENTRY_NAME).touch()
    (create_cache_directory("embeddings") / f".{ENTRY_NAME}.{'b' * 32}.draft").touch()
    (create_cache_directory("teachers") / f"{'a' * 64}.json").touch()
    (create_cache_directory("relax-data") / "vectors").mkdir()
    (create_cache_directory("compiled") / ("a" * 12) / "autotune").mkdir(parents=True)
    (create_cache_directory("compiled") / ("a" * 12) / "jit_step-0-cache").touch()
    clear_caches()
    assert {path.name for path in tmp_path.glob("*/*/*")} == {".created-by-relax"}


def test_size_excludes_user_files():
    for name in (ENTRY_NAME, "glove.txt"):
        (create_cache_directory("embeddings") / name).write_bytes(bytes(2_500_000))
    assert re.search(r"embeddings +2.5 MB", describe_caches())


@pytest.mark.parametrize("parent", [".", "relax-cache"])
@pytest.mark.parametrize("name", CACHES)
def test_clear_keeps_directory_that_relax_did_not_create(tmp_path, parent, name):
    path = write_user_file(tmp_path / parent / name / ENTRY_NAME)
    clear_caches()
    assert path.read_text() == "user data"


@pytest.mark.parametrize(
    ("cache_name", "relative_path"),
    [
        ("embeddings", "glove.txt"),
        ("embeddings", "vectors/glove.txt"),
        ("embeddings", "202701081430/glove.txt"),
        ("embeddings", f"{'a' * 64}.json"),
        ("teachers", "downloads/model.bin"),
        ("teachers", ENTRY_NAME),
        ("relax-data", "202701081430/train.txt"),
        ("compiled", "vectors/glove.txt"),
        ("compiled", "202701081430/notes.txt"),
    ],
)
def test_clear_keeps_user_file_inside_cache(cache_name, relative_path):
    path = write_user_file(create_cache_directory(cache_name) / relative_path)
    clear_caches()
    assert path.read_text() == "user data"


@pytest.mark.parametrize(
    "link_name", ["embeddings", f"compiled/{'a' * 12}", "relax-data/vectors/link"]
)
def test_clear_does_not_follow_symlinks(tmp_path, link_name):
    path = write_user_file(tmp_path / "user" / ENTRY_NAME)
    write_user_file(tmp_path / "user" / "jit_step-0-cache")
    create_cache_directory("compiled")
    (create_cache_directory("relax-data") / "vectors").mkdir()
    (tmp_path / "relax-cache" / link_name).symlink_to(path.parent)
    clear_caches()
    assert path.read_text() == "user data"


def test_directory_with_user_files_is_not_adopted(tmp_path):
    write_user_file(tmp_path / "relax-cache/teachers/list.json")
    with pytest.raises(OSError, match=r"relax did not create it.*RELAX_CACHE_DIR"):
        create_cache_directory("teachers")

import shutil
from pathlib import Path

import pytest

from relax import UserError
from relax.storage.staging import stage_directory

FILES = ("README.md", "config.json", "encoder/vocab.txt", "model.safetensors")


def fill_directory(target, text, names=FILES):
    with stage_directory(target, "config.json") as content:
        for name in names:
            (content / name).parent.mkdir(exist_ok=True)
            (content / name).write_text(text)


def read_files(directory):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {str(path.relative_to(directory)): path.read_text() for path in paths}


@pytest.fixture
def killed_targets(tmp_path):
    """The target as SIGKILL leaves it before each of the four final renames."""
    snapshots, rename = [], Path.rename

    def snapshot_and_rename(source, destination):
        snapshots.append(shutil.copytree(tmp_path / "target", tmp_path / str(len(snapshots))))
        return rename(source, destination)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "rename", snapshot_and_rename)
        fill_directory(tmp_path / "target", "first")
    return snapshots


@pytest.mark.parametrize("rename_count", range(4))
def test_retry_after_kill_replaces_partial_output(killed_targets, rename_count):
    target = killed_targets[rename_count]
    assert not (target / "config.json").exists()
    fill_directory(target, "second", ["config.json"])
    assert read_files(target) == {"config.json": "second"}


@pytest.mark.parametrize("name", ["notes.txt", "README.md", "encoder/notes.txt"])
def test_retry_rejects_files_written_after_kill(killed_targets, name):
    target = killed_targets[3]
    (target / name).write_text("user data")
    expected = read_files(target)
    with pytest.raises(UserError, match=f"it has {name.partition('/')[0]}"):
        fill_directory(target, "second")
    assert read_files(target) == expected


def test_complete_output_is_never_replaced(killed_targets):
    target = killed_targets[3]
    (target / ".relax-staging/content/config.json").rename(target / "config.json")
    with pytest.raises(UserError, match="not an empty directory"):
        fill_directory(target, "second")
    assert {(target / name).read_text() for name in FILES} == {"first"}


def test_hidden_entries_are_kept(tmp_path):
    (tmp_path / ".gitattributes").write_text("user data")
    fill_directory(tmp_path, "new", ["config.json"])
    assert read_files(tmp_path) == {".gitattributes": "user data", "config.json": "new"}


def test_failed_rename_leaves_target_empty(tmp_path, monkeypatch):
    rename = Path.rename

    def fail_on_config(source, destination):
        if source.name == "config.json":
            raise OSError("disk failure")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", fail_on_config)
    with pytest.raises(OSError, match="disk failure"):
        fill_directory(tmp_path, "first")
    assert list(tmp_path.iterdir()) == []


def test_concurrent_writer_is_rejected(tmp_path):
    with stage_directory(tmp_path, "config.json") as content:
        (content / "config.json").write_text("first")
        with pytest.raises(UserError, match="Another process"):
            fill_directory(tmp_path, "second")
    assert read_files(tmp_path) == {"config.json": "first"}

import pytest

from data_pipelines.filesystem.hashing import hash_source


def test_source_digest_covers_subpackages(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "module.py").write_text("a = 1")
    (tmp_path / "package/module.py").write_text("b = 1")
    previous_digest = hash_source([tmp_path])
    (tmp_path / "package/module.py").write_text("b = 2")
    assert hash_source([tmp_path]) != previous_digest


def test_source_digest_ignores_editor_files_in_hidden_install_directory(tmp_path):
    (package := tmp_path / ".venv").mkdir()
    (package / "module.py").write_text("a = 1")
    (package / ".#module.py").symlink_to("missing")
    assert hash_source([package]) == hash_source([package / "module.py"])


@pytest.mark.parametrize("name", ["missing", "empty"])
def test_source_digest_rejects_directory_without_source(tmp_path, name):
    (tmp_path / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match=name):
        hash_source([tmp_path / name])

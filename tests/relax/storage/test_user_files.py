"""Training deletes and overwrites only the files that it wrote in a run directory."""

from contextlib import ExitStack

import numpy as np
import pytest

from relax import UserError
from relax.backends.jax.checkpoints import Checkpoints
from relax.storage.model_card import remove_model_card, write_model_card
from relax.storage.run_directory import RunDirectory
from relax.storage.training_progress import TrainingProgress
from relax.training.workdir import Workdir


def save_checkpoints(directory, *steps):
    for step in steps:
        Checkpoints(directory).save(TrainingProgress(step), {"w": np.ones(2)}, {"w": np.ones(2)})


@pytest.mark.parametrize("name", ["1.old/backup", "notes.draft", "1/notes.txt", "0/notes.txt"])
def test_checkpoint_pruning_keeps_user_files(tmp_path, name):
    save_checkpoints(tmp_path, 1)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("user data")
    save_checkpoints(tmp_path, 2, 3)
    assert (tmp_path / name).read_text() == "user data"
    assert Checkpoints(tmp_path).list_steps() == [2, 3]


def test_checkpoint_pruning_does_not_follow_symlink(tmp_path):
    save_checkpoints(tmp_path / "archive", 1)
    (tmp_path / "run").mkdir()
    (tmp_path / "run/1").symlink_to(tmp_path / "archive/1")
    save_checkpoints(tmp_path / "run", 2, 3)
    assert Checkpoints(tmp_path / "archive").restore_latest()[0].step == 1


def test_corrupt_checkpoint_is_renamed_to_unused_name(tmp_path):
    save_checkpoints(tmp_path, 5)
    (tmp_path / "5.damaged").mkdir()
    (tmp_path / "5.damaged/notes.txt").write_text("user data")
    Checkpoints(tmp_path).quarantine_after(0)
    assert (tmp_path / "5.damaged/notes.txt").read_text() == "user data"
    assert (tmp_path / "5.2.damaged/position.json").exists()


def test_workdir_of_another_program_is_unchanged(tmp_path):
    name, content = "config.json", '{"format_version": 1, "model": "other"}'
    (tmp_path / name).write_text(content)
    with ExitStack() as stack, pytest.raises(UserError, match="is not a run directory"):
        Workdir(str(tmp_path), stack)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: content}


def test_edited_model_card_is_backed_up(tmp_path):
    write_model_card(RunDirectory(tmp_path), "generated")
    (tmp_path / "model/README.md").write_text("edited")
    write_model_card(RunDirectory(tmp_path), "regenerated")
    assert [path.read_text() for path in tmp_path.glob("README.*.md")] == ["edited"]
    assert (tmp_path / "model/README.md").read_text() == "regenerated"


def test_unedited_model_card_is_deleted(tmp_path):
    write_model_card(RunDirectory(tmp_path), "generated")
    remove_model_card(RunDirectory(tmp_path))
    assert list(tmp_path.rglob("*.md")) == []

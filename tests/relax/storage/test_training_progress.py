import json
import shutil

import pytest

from relax.storage.training_progress import (
    TrainingProgress,
    list_checkpoint_steps,
    read_latest_progress,
)


@pytest.fixture
def checkpoints(run, tmp_path):
    return shutil.copytree(run / "checkpoints", tmp_path / "checkpoints")


def edit_progress(checkpoints, step, **fields):
    path = checkpoints / f"{step}/position.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_latest_progress_has_every_epoch(checkpoints):
    assert [epoch["step"] for epoch in read_latest_progress(checkpoints).epochs] == [23, 46, 69]


@pytest.mark.parametrize("fields", [{"loss_sum": 1.5}, {"checksums": []}])
def test_corrupt_progress_falls_back_to_previous_checkpoint(checkpoints, caplog, fields):
    edit_progress(checkpoints, 69, **fields)
    assert read_latest_progress(checkpoints).step == 46
    assert "69 is corrupt" in caplog.text


def test_only_corrupt_progress_is_an_error(checkpoints):
    for step in list_checkpoint_steps(checkpoints):
        edit_progress(checkpoints, step, loss_sum=1.5)
    with pytest.raises(ValueError, match=r"has a valid position\.json"):
        read_latest_progress(checkpoints)


def test_directory_without_checkpoints_is_at_step_zero(tmp_path):
    assert read_latest_progress(tmp_path) == TrainingProgress(step=0)

"""A run's step and epoch history, which each checkpoint stores in position.json."""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_pipelines.filesystem.hashing import hash_values

log = logging.getLogger(__name__)

PROGRESS_FILE = "position.json"
STEP_NAME = re.compile(r"0|[1-9][0-9]*")  # of a checkpoint directory


@dataclass(frozen=True)
class TrainingProgress:
    """`epochs` has an entry for each finished epoch: `step`, `loss`, `dev` and a calibration."""

    step: int = 0
    loss_sum: float = 0.0  # over the steps of the unfinished epoch
    epochs: tuple[dict[str, Any], ...] = ()

    @property
    def best_epoch(self) -> dict[str, Any] | None:
        """The earliest epoch with the highest dev macro F1. With no dev set, the last."""
        if self.epochs and "dev" not in self.epochs[-1]:
            return self.epochs[-1]
        return max(self.epochs, key=lambda epoch: epoch["dev"]["macro_f1"], default=None)

    def is_finished(self, epochs: int, patience: int) -> bool:
        """Returns whether `epochs` have finished, or `patience` epochs brought no better dev F1.

        Early stopping waits for a nonzero F1: with rare relations, a model first predicts none.
        """
        best = self.best_epoch
        if not best or not best.get("dev", {}).get("macro_f1"):
            return len(self.epochs) >= epochs
        return len(self.epochs) >= min(epochs, self.epochs.index(best) + 1 + patience)


def list_checkpoint_steps(directory: Path) -> list[int]:
    """Returns the steps that have position.json, which an upload writes last."""
    names = (path.parent.name for path in directory.glob(f"*/{PROGRESS_FILE}"))
    return sorted(int(name) for name in names if STEP_NAME.fullmatch(name))


def read_progress(checkpoint: Path) -> tuple[TrainingProgress, dict[str, str]]:
    """Returns a checkpoint's progress and the checksums of its items.

    Raises:
        ValueError: position.json is corrupt.
    """
    document = json.loads((checkpoint / PROGRESS_FILE).read_bytes())
    checksums = document.pop("checksums", {}) if isinstance(document, dict) else {}
    if not isinstance(checksums, dict) or checksums.get("position") != hash_values(document):
        raise ValueError(f"the checksum of {PROGRESS_FILE} does not match")
    progress = TrainingProgress(document["step"], document["loss_sum"], tuple(document["epochs"]))
    return progress, checksums


def read_latest_progress(directory: Path) -> TrainingProgress:
    """Returns the newest valid progress in `directory`, or step 0 if it has no checkpoint.

    Raises:
        ValueError: every checkpoint is corrupt.
    """
    steps = list_checkpoint_steps(directory)
    for step in reversed(steps):
        try:
            return read_progress(directory / str(step))[0]
        except (OSError, ValueError) as error:
            log.warning("The checkpoint %s is corrupt: %s", directory / str(step), error)
    if steps:
        raise ValueError(f"no checkpoint in {directory} has a valid {PROGRESS_FILE}.")
    return TrainingProgress()

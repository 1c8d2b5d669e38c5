"""The layout of a run directory."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunDirectory:
    """Names the files of a run, whether or not they exist. docs/command-line.md describes each."""

    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.json"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.json"

    @property
    def findings(self) -> Path:
        return self.path / "findings.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def model_card_digest(self) -> Path:
        return self.path / "model_card.sha256"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def lock(self) -> Path:
        return self.path / ".lock"

    @property
    def bad_rows(self) -> Path:
        return self.path / "bad_rows.txt"

    def get_folds_directory(self, settings_digest: str) -> Path:
        """Returns the directory for the finished folds of one cross-validation."""
        return self.path / "folds" / settings_digest

    def get_predictions_path(self, split: str) -> Path:
        """Returns the file with the predicted labels of `split`."""
        return self.path / "predictions" / f"{split}.txt"

    def get_key_path(self, split: str) -> Path:
        """Returns the file with the gold labels of `split`."""
        return self.path / "keys" / f"{split}.txt"


def read_label_lines(path: Path) -> list[str]:
    """Returns the labels of a run's predictions or key file, in order."""
    with path.open(encoding="utf-8") as file:
        return [line.rstrip("\n").rpartition("\t")[2] for line in file]

"""A run's Orbax checkpoints: the latest two, and the best on dev."""

import logging
import os
import re
import shutil
from contextlib import suppress
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from data_pipelines.errors import UserError
from data_pipelines.filesystem.hashing import hash_values
from relax.backends.jax.checksums import compute_checksum
from relax.evaluation.calibration import Calibration
from relax.storage.json_files import write_json
from relax.storage.model_directory import ModelWeights
from relax.storage.parameters import Params
from relax.storage.training_progress import (
    PROGRESS_FILE,
    STEP_NAME,
    TrainingProgress,
    list_checkpoint_steps,
    read_progress,
)

log = logging.getLogger(__name__)

_TEMPORARY_DIRECTORY = ".relax-temporary"  # checkpoints that are being written or deleted


class CorruptCheckpointError(UserError):
    """A checkpoint cannot be read, or fails its checksum."""


class Checkpoints:
    """A directory for each step, with the Orbax items `weights` and `state`, and position.json.

    It stores host arrays, so a checkpoint restores on any number of devices and hosts.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()

    def list_steps(self) -> list[int]:
        """Returns the steps that have position.json, which an upload writes last."""
        return list_checkpoint_steps(self._directory)

    def save(self, progress: TrainingProgress, weights: Params, state: Any) -> None:
        """Writes a checkpoint atomically, then deletes the obsolete ones.

        Raises:
            UserError: the write failed. Earlier checkpoints are then unchanged.
        """
        document = asdict(progress)
        checksums = {"weights": compute_checksum(weights), "state": compute_checksum(state)}
        checksums["position"] = hash_values(document)
        temporary_directory = self._directory / _TEMPORARY_DIRECTORY
        temporary_path = temporary_directory / str(progress.step)
        try:
            shutil.rmtree(temporary_directory, ignore_errors=True)
            write_json(temporary_path / PROGRESS_FILE, {**document, "checksums": checksums})
            with _create_checkpointer() as checkpointer:
                for name, item in (("weights", weights), ("state", state)):
                    checkpointer.save(temporary_path / name, item)
            temporary_path.rename(self._directory / temporary_path.name)
        except Exception as error:  # Orbax and TensorStore share no exception type
            raise UserError(
                f"Could not write a checkpoint in {self._directory}: {_describe_error(error)}\n"
                "Earlier checkpoints are intact. If the disk is full, free space and run the same "
                "command again."
            ) from error
        for step in self._list_obsolete_steps(progress):
            self._delete_checkpoint(self._directory / str(step), temporary_directory)
        shutil.rmtree(temporary_directory)

    def _list_obsolete_steps(self, progress: TrainingProgress) -> set[int]:
        """The previous checkpoint is the fallback, so the best one as of its step is kept too."""
        steps = self.list_steps()
        retained_steps = set(steps[-2:])
        for step in steps[-2:]:
            epochs = tuple(epoch for epoch in progress.epochs if epoch["step"] <= step)
            if best_epoch := TrainingProgress(epochs=epochs).best_epoch:
                retained_steps.add(best_epoch["step"])
        return set(steps) - retained_steps

    def _delete_checkpoint(self, directory: Path, temporary_directory: Path) -> None:
        """Deletes only the items that `save` wrote, and nothing behind a symbolic link."""
        if directory.is_symlink():
            return
        # position.json is first, so that an interrupted deletion leaves no partial checkpoint.
        for name in (PROGRESS_FILE, "weights", "state"):
            with suppress(FileNotFoundError):
                (directory / name).rename(temporary_directory / f"{directory.name}.{name}")
        if not any(directory.iterdir()):
            directory.rmdir()

    def restore_latest(self, **shapes: Any) -> tuple[TrainingProgress, dict[str, Any]] | None:
        """Returns the newest valid checkpoint's progress and items, or None with no checkpoint.

        `shapes` has a pytree of shapes and dtypes for each item to restore.

        Raises:
            CorruptCheckpointError: every checkpoint is corrupt.
        """
        errors = []
        for step in reversed(self.list_steps()):
            try:
                checkpoint = self._restore_step(step, shapes)
            except CorruptCheckpointError as error:
                errors.append(error)
                continue
            for skipped in errors:
                log.warning("%s\nFalling back to the checkpoint of step %d.", skipped, step)
            return checkpoint
        if errors:
            raise CorruptCheckpointError(
                f"{errors[0]}\nNo earlier checkpoint is valid. To train from step 0, use another "
                "--workdir."
            ) from errors[0]
        return None

    def quarantine_after(self, step: int) -> None:
        """Renames later checkpoints, which are corrupt or incomplete, to unused names."""
        for path in list(self._directory.glob("*")):
            if STEP_NAME.fullmatch(path.name) and int(path.name) > step:
                suffixes = chain([".damaged"], (f".{number}.damaged" for number in count(2)))
                target = next(t for t in map(path.with_suffix, suffixes) if not os.path.lexists(t))
                log.warning("The checkpoint %s is unusable, and is now %s.", path.name, target.name)
                path.rename(target)

    def restore_best(self, shapes: Params) -> ModelWeights:
        """Returns the weights of the best epoch.

        Raises:
            UserError: no epoch has finished, or its checkpoint is corrupt.
        """
        latest = self.restore_latest()
        if latest is None or (best := latest[0].best_epoch) is None:
            raise UserError(f"{self._directory} has no finished epoch, so there is no model yet.")
        _, items = self._restore_step(best["step"], {"weights": shapes})
        return ModelWeights(items["weights"], Calibration.from_json(best))

    def _restore_step(
        self, step: int, shapes: dict[str, Any]
    ) -> tuple[TrainingProgress, dict[str, Any]]:
        path = self._directory / str(step)
        targets = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shapes)
        try:
            progress, checksums = read_progress(path)
            with _create_checkpointer() as checkpointer:
                items = {
                    name: checkpointer.restore(path / name, args=ocp.args.StandardRestore(target))
                    for name, target in targets.items()
                }
            for name, item in items.items():
                if compute_checksum(item) != checksums.get(name):
                    raise ValueError(f"the checksum of {name} does not match {PROGRESS_FILE}")
        except Exception as error:  # Orbax, TensorStore and json share no exception type
            message = f"The checkpoint {path} is corrupt: {_describe_error(error)}"
            raise CorruptCheckpointError(message) from error
        return progress, items


def _create_checkpointer() -> Any:
    """Returns a single-host checkpointer: parameters are replicated, and only one host writes."""
    host = jax.process_index()
    options = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=options)
    return ocp.Checkpointer(handler, multiprocessing_options=options)


def _describe_error(error: BaseException) -> str:
    """Returns the cause, without the paths and bracketed metadata of TensorStore's messages."""
    message = str(error)
    if os_error := re.search(r": ([^:]*) \[os_error_code=", message):
        return os_error[1]
    return message.split(" [")[0][:300] or type(error).__name__

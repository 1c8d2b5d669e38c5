"""Writes a run's checkpoints and curves in the background, on the primary host."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import scalar

from data_pipelines.errors import UserError
from relax.backends.jax.checkpoints import Checkpoints
from relax.storage.training_progress import TrainingProgress
from relax.training.step import TrainState
from relax.training.workdir import Workdir

type _Scalar = tuple[str, float, int, float]  # tag, value, step and wall time


def split_checkpoint_items(state: TrainState) -> dict[str, Any]:
    """Returns the items `weights` (the moving average) and `state`. Loading reads `weights`."""
    fields = state._asdict()
    return {"weights": fields.pop("average"), "state": fields}


class CheckpointWriter:
    """Writes nothing if `workdir` is None, as on a secondary host or for a cross-validation fold.

    Scalars are written with the next checkpoint, so a resumed run's curves hold each step once.
    """

    def __init__(self, workdir: Workdir | None, checkpoint_seconds: float) -> None:
        self._workdir, self._checkpoint_seconds = workdir, checkpoint_seconds
        self._executor = ThreadPoolExecutor(1)
        self._pending_save: Future[None] | None = None
        self._last_save_time = time.monotonic()
        self._scalars: list[_Scalar] = []
        self._event_file_prefix = f"events.out.tfevents.{time.time():.6f}.relax"

    @property
    def is_due(self) -> bool:
        """Whether `checkpoint_seconds` have passed since the last save."""
        elapsed_seconds = time.monotonic() - self._last_save_time
        return self._workdir is not None and elapsed_seconds >= self._checkpoint_seconds

    def log_scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        """Buffers TensorBoard scalars, by tag, until the next `save`."""
        if self._workdir:
            self._scalars += [(tag, value, step, time.time()) for tag, value in scalars.items()]

    def save(self, progress: TrainingProgress, state: TrainState) -> None:
        """Calls `wait`, then starts to write a checkpoint in the background."""
        if workdir := self._workdir:
            self.wait()
            # The arrays are copied, since the state's buffers are donated to the next step.
            items = split_checkpoint_items(jax.tree.map(np.array, state))
            scalars, self._scalars = self._scalars, []
            self._pending_save = self._executor.submit(
                self._write_checkpoint, workdir, progress, items, scalars
            )
            self._last_save_time = time.monotonic()

    def wait(self) -> None:
        """Blocks until the pending save ends.

        Raises:
            UserError: its weights were not finite, or it could not be written.
        """
        pending_save, self._pending_save = self._pending_save, None
        if pending_save:
            pending_save.result()

    def close(self) -> None:
        """Stops the background thread, and calls `wait`."""
        self._executor.shutdown()
        self.wait()

    def _write_checkpoint(
        self,
        workdir: Workdir,
        progress: TrainingProgress,
        items: dict[str, Any],
        scalars: list[_Scalar],
    ) -> None:
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(items)):
            raise make_divergence_error(f"The weights are not finite at step {progress.step}")
        Checkpoints(workdir.run.checkpoints).save(progress, **items)
        workdir.run.tensorboard.mkdir(exist_ok=True)
        event_path = workdir.run.tensorboard / f"{self._event_file_prefix}.{progress.step}"
        writer = RecordWriter(str(event_path))
        for tag, value, step, wall_time in scalars:
            event = Event(wall_time=wall_time, step=step, summary=scalar(tag, value))
            writer.write(event.SerializeToString())
        writer.close()
        workdir.publish()


def make_divergence_error(symptom: str) -> UserError:
    """Returns the error for a loss or weights that are not finite."""
    return UserError(
        f"{symptom}. Earlier checkpoints are intact. Try a lower optimizer.learning_rate."
    )

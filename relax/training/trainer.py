"""The training loop: steps, validation, checkpoints and early stopping."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from threading import Event
from typing import Any

import jax

from data_pipelines.batching.batch import Batch
from data_pipelines.batching.loader import BlockLoader
from relax.progress import track_progress
from relax.runtime import distributed
from relax.storage.parameters import Params
from relax.storage.training_progress import TrainingProgress
from relax.training.checkpoint_writer import CheckpointWriter, make_divergence_error
from relax.training.interruption import catch_stop_signals
from relax.training.step import TrainState
from relax.training.train_program import TrainProgram

log = logging.getLogger(__name__)

# A step's loss is read this many steps later, so that the devices always have work queued.
_STEPS_AHEAD = 4

# From the averaged weights to the fields that an epoch stores: `dev` metrics and a calibration.
type Validator = Callable[[Params], Mapping[str, Any]]
type EpochCallback = Callable[[TrainingProgress, float], None]  # with the epoch's seconds


class TrainingInterrupted(KeyboardInterrupt):
    """A signal stopped training. The checkpoint writer has finished saving.

    Callers convert it to `KeyboardInterrupt`: only that exact type ends Python with status 130.
    """


class Trainer:
    """Trains one model from `state`, which is on the host, and `progress`."""

    def __init__(
        self,
        program: TrainProgram,
        state: TrainState,
        progress: TrainingProgress,
        writer: CheckpointWriter,
    ) -> None:
        self._program, self._writer, self.progress = program, writer, progress
        self._state = program.shardings.replicate(state)

    @property
    def averaged_params(self) -> Params:
        """The moving average of the parameters, on this host's first device."""
        return jax.tree.map(lambda leaf: leaf.addressable_data(0), self._state.average)

    def train(
        self,
        load_blocks: BlockLoader,
        validate: Validator = lambda _: {},
        on_epoch_end: EpochCallback = lambda *_: None,
    ) -> None:
        """Runs all epochs, or stops early if `validate` returns `dev` metrics.

        Raises:
            TrainingInterrupted: any host received SIGINT or SIGTERM.
            UserError: the loss is not finite, or a checkpoint cannot be written.
        """
        program, settings = self._program, self._program.settings
        program.compile_shapes(self._state)
        batches = program.load_batches(self.progress.step, load_blocks)
        with (
            catch_stop_signals() as stop,
            track_progress("Training steps", program.step_count, self.progress.step) as advance,
        ):
            while not self.progress.is_finished(settings.epochs, settings.patience):
                start_time = time.monotonic()
                end_step = (len(self.progress.epochs) + 1) * program.steps_per_epoch
                self._run_steps(batches, end_step, stop, advance)
                if self.progress.step == end_step:
                    self._end_epoch(validate(self.averaged_params))
                    on_epoch_end(self.progress, time.monotonic() - start_time)
                self._writer.save(self.progress, self._state)
                if distributed.is_set_on_any_host(stop.is_set()):
                    distributed.run_on_primary_host(self._writer.wait)
                    raise TrainingInterrupted
        if len(self.progress.epochs) < settings.epochs:
            log.info("Stopping early: no better dev score in %d epochs.", settings.patience)

    def _run_steps(
        self, batches: Iterator[Batch], end_step: int, stop: Event, advance: Callable[[int], None]
    ) -> None:
        """Runs until `end_step`, or until all hosts know that one of them must stop."""
        losses: deque[jax.Array] = deque()
        stop_votes = deque([False] * _STEPS_AHEAD)

        def read_losses(max_pending: int) -> None:
            while len(losses) > max_pending:
                loss, step = float(losses.popleft()), self.progress.step + 1
                if not math.isfinite(loss):
                    raise make_divergence_error(f"The loss became {loss} at step {step}")
                loss_sum = self.progress.loss_sum + loss
                self.progress = replace(self.progress, step=step, loss_sum=loss_sum)
                self._writer.log_scalars(step, {"train/step_loss": loss})
                advance(1)

        for index in range(end_step - self.progress.step):
            if stop_votes.popleft():
                break
            if index and self._writer.is_due:
                read_losses(0)
                self._writer.save(self.progress, self._state)
            self._state, loss = self._program.run_step(self._state, next(batches))
            losses.append(loss)
            stop_votes.append(distributed.is_set_on_any_host(stop.is_set()))
            read_losses(_STEPS_AHEAD)
        read_losses(0)

    def _end_epoch(self, validation: Mapping[str, Any]) -> None:
        step, loss = self.progress.step, self.progress.loss_sum / self._program.steps_per_epoch
        epoch = {"step": step, "loss": loss, **validation}
        self.progress = TrainingProgress(step, 0.0, (*self.progress.epochs, epoch))
        dev_metrics = validation.get("dev", {}).items()
        scalars = {f"dev/{name}": value for name, value in dev_metrics if name != "count"}
        self._writer.log_scalars(step, {"train/loss": loss, **scalars})

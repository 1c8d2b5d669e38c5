"""The compiled training step for each batch shape, with the batch plan that feeds it."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
from jax import Array

from data_pipelines.batching.batch import Batch, collate_batch
from data_pipelines.batching.loader import BlockLoader, HostShard, load_training_batches
from data_pipelines.batching.training_plan import TrainingPlan
from relax.models.network import Network
from relax.runtime.allocator import release_freed_memory
from relax.runtime.sharding import Shardings
from relax.settings import Settings
from relax.training.split import Split
from relax.training.step import TrainState, build_step

log = logging.getLogger(__name__)

_MAX_PADDING_RATIO = 1.25


class TrainProgram:
    """The cross-validation folds and the final model of a run share one instance."""

    def __init__(self, network: Network, settings: Settings, train: Split) -> None:
        self.network, self.settings = network, settings
        self.shardings = Shardings.from_devices(jax.devices())
        self._plan = TrainingPlan(
            train.example_sizes,
            settings.batch_size,
            settings.batch_shapes,
            settings.seed,
            network.embedder.runs_on_tokens,
        )
        self.steps_per_epoch = self._plan.steps_per_epoch
        self.step_count = settings.epochs * self.steps_per_epoch
        batch_multiple = jax.device_count() * settings.accumulation
        self._shard = HostShard(jax.process_index(), jax.process_count(), batch_multiple)
        self._executables: dict[tuple[Any, ...], Any] = {}
        padded_size = self._shard.pad_shape(self._plan.shapes[0]).sentence_count
        if padded_size > _MAX_PADDING_RATIO * settings.batch_size:
            log.warning(
                "Batches of %d sentences are padded to %d. A batch_size that is a multiple of %d "
                "(devices times accumulation) needs no padding.",
                *(settings.batch_size, padded_size, batch_multiple),
            )

    def compile_shapes(self, state: TrainState) -> None:
        """Compiles every batch shape once, so that no step waits for the compiler."""
        if self._executables:
            return
        log.info("Compiling %d batch shapes", len(self._plan.shapes))
        step = build_step(self.network, self.settings, self.shardings, self.step_count)
        width = self.network.embedder.input_width
        for shape in map(self._shard.pad_shape, self._plan.shapes):
            batch = jax.eval_shape(partial(collate_batch, [], shape, width))
            self._executables[_get_shapes(batch)] = step.lower(state, batch).compile()
            release_freed_memory()  # the compiler frees about 400 MB for each shape

    def load_batches(self, first_step: int, load_blocks: BlockLoader) -> Iterator[Batch]:
        """Yields the batches from `first_step` to the end of training, on the devices."""
        steps, shard_batch = range(first_step, self.step_count), self.shardings.shard_batch
        return load_training_batches(self._plan, steps, load_blocks, self._shard, shard_batch)

    def run_step(self, state: TrainState, batch: Batch) -> tuple[TrainState, Array]:
        """Returns the next state and the loss. The buffers of `state` are donated."""
        return self._executables[_get_shapes(batch)](state, batch)


def _get_shapes(batch: Batch) -> tuple[Any, ...]:
    return tuple(array.shape for array in (*batch.features, *batch.targets))

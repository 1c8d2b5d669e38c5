"""Builds relax's prediction and training jobs, for any settings, with a random head."""

from collections.abc import Sequence

import jax
import numpy as np

from benchmarks.timing import Job
from data_pipelines.batching.batch import get_example_sizes
from data_pipelines.batching.loader import HostShard, load_training_batches
from data_pipelines.batching.training_plan import TrainingPlan
from data_pipelines.features.embedded import EmbeddedBlock, EmbeddedExample
from data_pipelines.features.examples import Example, build_example_blocks
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.records import Record
from relax.backends.jax.backend import JaxBackend
from relax.embedders.registry import open_embedder
from relax.inference.predictor import Predictor
from relax.model import Model
from relax.models.network import build_network, initialize_params
from relax.runtime.hardware import resolve_precision
from relax.runtime.sharding import Shardings
from relax.settings import Settings
from relax.training.step import build_step, create_train_state


class JobBuilder:
    """An untrained network, with the labels and the vocabulary of `records`."""

    def __init__(self, settings: Settings, records: Sequence[Record]) -> None:
        self._settings = settings
        self.label_set = LabelSet.from_labels(record.get_gold_label() for record in records)
        self.embedder = open_embedder(
            settings.embedder,
            resolve_precision(settings.precision),
            lambda: (record.text for record in records),
        )
        self._network = build_network(self.embedder, settings.head, self.label_set)
        self._params = initialize_params(self._network, 0)
        if settings.embedder.tuned_layers:
            self._params["embedder"] = self.embedder.load_initial_params([])

    def build_examples(self, records: Sequence[Record]) -> list[Example]:
        """Returns one tokenized example for each record."""
        blocks = build_example_blocks(records, self.embedder.tokenizer, self.label_set)
        return [
            single for block in blocks for example in block for single in example.split_pairs(1)
        ]

    def build_embedded_examples(self, records: Sequence[Record]) -> list[EmbeddedExample]:
        """Returns the examples of `records`, with random vectors instead of cached ones."""
        examples = self.build_examples(records)
        vectors = np.random.default_rng(0).normal(0, 0.4, self.embedder.get_frozen_shape(examples))
        return EmbeddedBlock(examples, vectors.astype(np.float16)).split_by_example()

    def build_prediction_job(self, batches: Sequence[Sequence[Record]]) -> Job:
        """Returns a job that calls `Model.predict` on each batch, including tokenization."""
        backend = JaxBackend(self.embedder, self._network, self._params)
        model = Model(Predictor(self.label_set, backend))
        return lambda: [model.predict(records) for records in batches]

    def build_training_job(self, examples: list[EmbeddedExample]) -> Job:
        """Returns a job that trains for one epoch, including batching."""
        settings = self._settings
        sizes = get_example_sizes([example for example, _ in examples])
        runs_on_tokens = self.embedder.tuned.runs_on_tokens
        plan = TrainingPlan([sizes], settings.batch_size, settings.batch_shapes, 0, runs_on_tokens)
        shardings = Shardings.from_local_devices()
        step = build_step(self._network, settings, shardings, 1)
        state = shardings.replicate(create_train_state(self._params, settings))

        def train_epoch() -> None:
            nonlocal state
            steps = range(plan.steps_per_epoch)
            for batch in load_training_batches(
                plan, steps, lambda _: examples, HostShard(), shardings.shard_batch
            ):
                state, _ = step(state, batch)
            jax.block_until_ready(state)

        return train_epoch

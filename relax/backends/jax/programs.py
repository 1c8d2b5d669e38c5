"""The jitted inference programs, and their execution over padded batches."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from data_pipelines.batching.batch import (
    BatchShape,
    Features,
    collate_batch,
    collate_features,
    get_example_sizes,
)
from data_pipelines.batching.prediction_plan import PredictionPlan
from data_pipelines.batching.training_plan import PlannedBatch
from data_pipelines.features.embedded import EmbeddedExample
from relax.backends.jax.attribution import compute_attributions
from relax.models.network import Network
from relax.runtime.sharding import Shardings, map_batches
from relax.storage.parameters import Params

_PAIR_CHUNK_SIZE = 8


class Program(NamedTuple):
    """A jitted function of a network, its parameters and the result of `collate`.

    `params` must be on the devices. `is_coarse` selects fewer shapes, if compilation is slow.
    """

    function: Callable[[Network, Params, Any], Any]
    collate: Callable[[Sequence[EmbeddedExample], BatchShape, int], Any] = collate_features
    is_coarse: bool = False

    def build_plan(self, network: Network) -> PredictionPlan:
        """Returns the plan that assigns examples to batch shapes on this host."""
        batch_size = 16 if jax.default_backend() == "cpu" else 64
        return PredictionPlan(
            network.embedder.runs_on_tokens, jax.local_device_count(), batch_size, self.is_coarse
        )

    def run_batch(
        self,
        network: Network,
        params: Params,
        examples: Sequence[EmbeddedExample],
        shape: BatchShape,
    ) -> Any:
        """Dispatches one batch, and returns its device arrays."""
        inputs = self.collate(examples, shape, network.embedder.input_width)
        sharding = Shardings.from_local_devices().by_sentence
        return self.function(network, params, jax.device_put(inputs, sharding))

    def run(
        self, network: Network, params: Params, examples: Sequence[EmbeddedExample]
    ) -> list[Any]:
        """Returns the NumPy outputs for each example, with the padding of its batch."""
        if not examples:
            return []
        sizes = get_example_sizes([example for example, _ in examples])
        batches = list(self.build_plan(network).plan_batches(sizes))

        def run_planned(batch: PlannedBatch) -> Any:
            selected = [examples[index] for index in batch.example_indices]
            return self.run_batch(network, params, selected, batch.shape)

        outputs: dict[int, Any] = {}
        for (indices, _), arrays in zip(batches, map_batches(run_planned, batches), strict=True):
            for row, index in enumerate(indices.tolist()):
                outputs[index] = jax.tree.map(itemgetter(row), arrays)
        return [outputs[index] for index in range(len(examples))]


@partial(jax.jit, static_argnums=0)
def _compute_pair_scores(network: Network, params: Params, features: Features) -> Array:
    """Encodes once, then scores the pairs in chunks, so memory is independent of their count."""
    bound: Any = network.bind({"params": params})
    encoded = bound.encode(features)
    sentence_count, slot_count, _ = features.pairs.shape
    if slot_count <= _PAIR_CHUNK_SIZE:
        return bound.score(encoded, features.pairs, features.pair_types)["scores"]

    def score_chunk(index: Array, scores: Array) -> Array:
        start = index * _PAIR_CHUNK_SIZE
        chunk = (
            jax.lax.dynamic_slice_in_dim(array, start, _PAIR_CHUNK_SIZE, axis=1)
            for array in (features.pairs, features.pair_types)
        )
        chunk_scores = network.bind({"params": params}).score(encoded, *chunk)["scores"]
        return jax.lax.dynamic_update_slice_in_dim(scores, chunk_scores, start, axis=1)

    # Chunks of only padding are skipped, so one program is efficient for any pair count.
    chunk_count = -(-features.pair_counts.max() // _PAIR_CHUNK_SIZE)
    zeros = jnp.zeros((sentence_count, slot_count, network.head.labels))
    return jax.lax.fori_loop(0, chunk_count, score_chunk, zeros)


@partial(jax.jit, static_argnums=0)
def _compute_span_probabilities(network: Network, params: Params, features: Features) -> Array:
    bound: Any = network.bind({"params": params})
    return jax.nn.softmax(bound.score_spans(bound.embed(features)))


PAIR_SCORES = Program(_compute_pair_scores)
SPAN_PROBABILITIES = Program(_compute_span_probabilities)
ATTRIBUTIONS = Program(compute_attributions, collate_batch, is_coarse=True)


def score_pairs(
    network: Network, params: Params, examples: Sequence[EmbeddedExample]
) -> NDArray[np.float32]:
    """Returns `[pairs, labels]` scores, for the pairs of all `examples` in order."""
    padded = zip(PAIR_SCORES.run(network, params, examples), examples, strict=True)
    return np.concatenate([scores[: len(example.pairs)] for scores, (example, _) in padded])

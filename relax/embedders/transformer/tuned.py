"""A transformer's tuned stage: its top layers, if any, then the mean of each word's tokens."""

from collections.abc import Iterable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from data_pipelines.batching.batch import Features
from data_pipelines.features.embedded import EmbeddedExample
from relax.embedders.base import Embedded, TunedStage
from relax.embedders.transformer.architectures import ARCHITECTURES
from relax.embedders.transformer.encoder import apply_layer, initialize_layer
from relax.layers.linear import contract_tensors
from relax.layers.masking import (
    make_length_mask,
    make_range_mask,
    make_uniform_weights,
    mean_over_ranges,
)
from relax.pretrained.transformer_config import TransformerConfig
from relax.storage.parameters import Params

_TARGET_STANDARD_DEVIATION = 0.4


class TunedLayers(TunedStage):
    """The trainable encoder layers. With none, it may `standardize` the frozen vectors."""

    config: TransformerConfig
    layer_count: int
    averaged_layer_count: int
    dropout: float
    standardize: bool
    ends_on_entities: bool  # the last layer's only queries are the first token and the entities
    first_layer: int = 0  # the index of `layer_0` in the pretrained encoder

    @property
    def runs_on_tokens(self) -> bool:
        """Whether it has any layer."""
        return self.layer_count > 0

    @nn.compact
    def __call__(self, features: Features) -> Embedded:
        """Returns the mean of each word's tokens, and the first token as the summary."""
        outputs = [features.vectors.astype(jnp.float32)]
        attention_mask = make_length_mask(features.token_counts, features.vectors.shape[1])[:, None]
        for index in range(self.layer_count - self.ends_on_entities):
            outputs.append(self._apply_layer(index, outputs[-1], attention_mask))
        if self.ends_on_entities:
            return self._apply_last_layer_to_entities(outputs[-1], attention_mask, features)
        x = sum(outputs[-self.averaged_layer_count : -1], outputs[-1]) / self.averaged_layer_count
        words = mean_over_ranges(x, features.word_token_ranges, self.precision)
        summary = x[:, 0]
        if not self.standardize:
            return Embedded(words, summary)
        # These are parameters only so that the model stores them. They get no gradient.
        mean = self.param("mean", nn.initializers.zeros, (self.width,))
        gain = self.param("gain", nn.initializers.ones, (self.width,))
        return jax.lax.stop_gradient(Embedded((words - mean) * gain, (summary - mean) * gain))

    @nn.nowrap
    def cast_for_prediction(self, params: Params) -> Params:
        """Casts the matrices to `precision.dtype`, which otherwise is half of a sentence's time."""
        dtype = self.precision.dtype
        return jax.tree.map(lambda leaf: leaf.astype(dtype) if leaf.ndim == 2 else leaf, params)

    def _apply_layer(
        self, index: int, x: Array, attention_mask: Array, queries: Array | None = None
    ) -> Array:
        config, encoder_index = self.config, self.first_layer + index
        architecture = ARCHITECTURES[config.model_type]
        layer = architecture.build_layer(config, encoder_index, self.precision, self.dropout)
        params = self.param(f"layer_{index}", initialize_layer, config, encoder_index)
        rngs = {"dropout": self.make_rng("dropout")} if self.has_rng("dropout") else None
        return apply_layer(layer, params, x, attention_mask, queries, rngs)

    def _apply_last_layer_to_entities(
        self, x: Array, attention_mask: Array, features: Features
    ) -> Embedded:
        """Applies the last layer to three queries: the first token and each entity's mean.

        An entity's words all get its output. Other words keep the output of the previous layer.
        """
        words = mean_over_ranges(x, features.word_token_ranges, self.precision)
        entities = mean_over_ranges(words, features.entities, self.precision)
        queries = jnp.concatenate([x[:, :1], entities], axis=1)
        outputs = self._apply_layer(self.layer_count - 1, x, attention_mask, queries)
        entity_mask = make_range_mask(features.entities, words.shape[1]).swapaxes(1, 2)
        weights = make_uniform_weights(entity_mask)
        entity_words = contract_tensors("sle,sew->slw", weights, outputs[:, 1:], self.precision)
        words = jnp.where(entity_mask.any(axis=-1, keepdims=True), entity_words, words)
        return Embedded(words, outputs[:, 0])


def compute_word_statistics(examples: Iterable[EmbeddedExample]) -> dict[str, NDArray[np.float32]]:
    """Returns the `mean` and `gain`, each `[width]`, that standardize the tokens of `examples`."""
    # Special tokens are outside every word range, and are excluded as they have far larger values.
    word_tokens = [
        vectors[example.tokens.word_ranges[0, 0] : example.tokens.word_ranges[-1, 1]]
        for example, vectors in examples
    ]
    tokens = np.concatenate(word_tokens).astype(np.float32)
    gain = _TARGET_STANDARD_DEVIATION / (tokens.std(axis=0) + 1e-3)
    return {"mean": tokens.mean(axis=0), "gain": gain}

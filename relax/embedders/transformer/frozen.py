"""A transformer's frozen stage, from token ids to one float16 vector per token."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from data_pipelines.batching.packing import PackedRows, pack_sequences
from relax.embedders.transformer.architectures import ARCHITECTURES
from relax.embedders.transformer.encoder import apply_layer
from relax.embedders.transformer.weights import read_embeddings, read_layers
from relax.pretrained.transformer_config import TransformerConfig
from relax.runtime.precision import Precision
from relax.runtime.sharding import Shardings, map_batches
from relax.storage.parameters import Params

# Tokens per device in one batch. A CPU is fastest while the activations fit in its cache.
_CPU_BATCH_TOKEN_COUNT = 1024
_ACCELERATOR_BATCH_TOKEN_COUNT = 16384


class FrozenLayers:
    """The embeddings and the first `layer_count` layers.

    The weights are read on first use, so cache hits never load them.
    """

    def __init__(
        self,
        weights_path: Path,
        config: TransformerConfig,
        layer_count: int,
        averaged_layer_count: int,
        precision: Precision,
    ) -> None:
        self._weights_path = weights_path
        self._config = config
        self.layer_count = layer_count
        self.averaged_layer_count = averaged_layer_count
        self.precision = precision

    @cached_property
    def _params(self) -> tuple[Params, list[Params]]:
        path, config = self._weights_path, self._config
        embedding_params = read_embeddings(path, config)
        layer_params = read_layers(path, config, range(self.layer_count), self.precision.dtype)
        sharding = Shardings.from_local_devices().replicated
        return jax.device_put((embedding_params, layer_params), sharding)

    def __call__(self, sentences: Sequence[NDArray[np.int32]]) -> NDArray[np.float16]:
        """Returns `[tokens, width]` for the concatenated token ids of `sentences`.

        Each vector is the mean of the last `averaged_layer_count` layers' outputs.

        Raises:
            UserError: The weights cannot be read.
        """
        offsets = np.cumsum([0, *map(len, sentences)])
        vectors = np.empty((offsets[-1], self._config.width), np.float16)
        is_cpu = jax.default_backend() == "cpu"
        token_count = _CPU_BATCH_TOKEN_COUNT if is_cpu else _ACCELERATOR_BATCH_TOKEN_COUNT
        batches = list(pack_sequences(sentences, token_count, jax.local_device_count()))
        outputs = map_batches(partial(self._encode_rows, self._params), batches)
        for rows, output in zip(batches, outputs, strict=True):
            token_mask = rows.segments >= 0
            token_indices = offsets[rows.segments[token_mask]] + rows.positions[token_mask]
            vectors[token_indices] = output[token_mask]
        return vectors

    def _encode_rows(self, params: tuple[Params, list[Params]], rows: PackedRows) -> Array:
        # One program is compiled for all layers. A scan over stacked layers would copy weights.
        embedding_params, layer_params = params
        architecture = ARCHITECTURES[self._config.model_type]
        rows = jax.device_put(rows, Shardings.from_local_devices().by_sentence)
        x, attention_mask = _embed_rows(self._config, embedding_params, rows)
        outputs = [x]
        for index, weights in enumerate(layer_params):
            layer = architecture.build_layer(self._config, index, self.precision)
            x = apply_layer(layer, weights, x, attention_mask)
            outputs = [*outputs, x][-self.averaged_layer_count :]
        return _average_to_float16(outputs)


@partial(jax.jit, static_argnums=0)
def _embed_rows(config: TransformerConfig, params: Params, rows: PackedRows) -> tuple[Array, Array]:
    """Returns the embeddings, and an attention mask that separates the packed sentences."""
    embeddings = ARCHITECTURES[config.model_type].build_embeddings(config)
    x = embeddings.apply({"params": params}, rows.ids, rows.positions)
    return jnp.asarray(x), jnp.equal(rows.segments[:, :, None], rows.segments[:, None, :])


@jax.jit
def _average_to_float16(outputs: list[Array]) -> Array:
    max_value = float(jnp.finfo(jnp.float16).max)
    mean = sum(outputs[1:], outputs[0]) / len(outputs)
    return jnp.clip(mean, -max_value, max_value).astype("float16")

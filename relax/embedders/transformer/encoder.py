"""Applies and initializes an encoder layer of any architecture."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from relax.embedders.transformer.architectures import ARCHITECTURES
from relax.pretrained.transformer_config import TransformerConfig
from relax.runtime.precision import Precision
from relax.storage.parameters import Params


# Tracing dominates a warm start. Under `jit`, a stack of equal layers is traced once.
@partial(jax.jit, static_argnums=0)
def apply_layer(
    layer: nn.Module,
    params: Params,
    x: Array,
    attention_mask: Array,
    queries: Array | None = None,
    rngs: dict[str, Array] | None = None,
) -> Array:
    """Returns `[rows, queries, width]`: the output of a layer that `build_layer` returned."""
    return jnp.asarray(layer.apply({"params": params}, x, attention_mask, queries, rngs=rngs))


def initialize_layer(key: Array, config: TransformerConfig, index: int) -> Params:
    """Returns random parameters for layer `index`."""
    layer = ARCHITECTURES[config.model_type].build_layer(config, index, Precision())
    return _initialize_layer(key, layer, config.width)


@partial(jax.jit, static_argnums=(1, 2))
def _initialize_layer(key: Array, layer: nn.Module, width: int) -> Params:
    x = jnp.zeros((1, 1, width))
    attention_mask = jnp.ones((1, 1, 1), bool)
    return dict(layer.init(key, x, attention_mask)["params"])

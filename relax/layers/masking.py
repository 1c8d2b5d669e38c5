"""Masks and masked reductions. The axis `length` is either `words` or `tokens`."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from relax.layers.linear import contract_tensors
from relax.runtime.precision import Precision

# Finite, so that a row that is all padding gives no NaN.
MASKED_LOGIT = -1e30


def make_length_mask(
    counts: Int[Array, " sentences"], length: int
) -> Bool[Array, "sentences length"]:
    """Returns a mask that is true at the first `counts[s]` indices of each sentence `s`."""
    return jnp.arange(length) < counts[:, None]


def make_range_mask(ranges: Int[Array, "*batch 2"], length: int) -> Bool[Array, "*batch length"]:
    """Returns, for each `(start, end)`, a mask that is true where `start <= index < end`."""
    indices = jnp.arange(length)
    return (ranges[..., :1] <= indices) & (indices < ranges[..., 1:])


def masked_softmax(logits: Array, mask: Array) -> Array:
    """Returns the softmax over the last axis where `mask` is true. An all-false row is uniform."""
    return jax.nn.softmax(jnp.where(mask, logits, MASKED_LOGIT), axis=-1)


def make_uniform_weights(mask: Bool[Array, "*batch length"]) -> Float[Array, "*batch length"]:
    """Returns equal weights that sum to 1 where `mask` is true. An all-false row is zero."""
    return mask / jnp.maximum(mask.sum(axis=-1, keepdims=True), 1)


def mean_over_ranges(
    x: Float[Array, "sentences length width"],
    ranges: Int[Array, "sentences ranges 2"],
    precision: Precision,
) -> Float[Array, "sentences ranges width"]:
    """Returns the mean of `x[start:end]` for each range, or zero if the range is empty."""
    weights = make_uniform_weights(make_range_mask(ranges, x.shape[1]))
    return contract_tensors("srl,slw->srw", weights, x, precision)

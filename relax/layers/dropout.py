"""Dropout whose mask is a hash of the key and the index. JAX's generator is slow on a CPU."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array


def _mix_bits(bits: Array) -> Array:
    """Applies MurmurHash3's finalizer: an input bit flips each output bit with probability 0.5."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


class Dropout(nn.Module):
    """Active only when the network is applied with a `dropout` key."""

    rate: float

    def __call__(self, x: Array) -> Array:
        """Zeroes each element with probability `rate`, and divides the others by `1 - rate`."""
        if not self.rate or not self.has_rng("dropout"):
            return x
        key = jax.random.key_data(self.make_rng("dropout"))
        indices = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape)
        bits = _mix_bits((indices + key[0]) * jnp.uint32(0x9E3779B1) ^ key[1])
        return jnp.where(bits >= jnp.uint32(self.rate * 2**32), x / (1 - self.rate), 0)

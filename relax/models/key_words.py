"""MALNet's key-word list and its convolution, eq. 19."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from relax.layers.linear import Linear
from relax.layers.masking import make_range_mask
from relax.models.slots import take_slots
from relax.runtime.precision import Precision

WINDOWS = (2, 3, 4)


def select_key_words(
    spans: Int[Array, "sentences pairs 2 2"], may_be_key: Bool[Array, "sentences words"]
) -> Bool[Array, "sentences pairs words"]:
    """Returns a mask of both entities, and of the words between them that have `may_be_key`."""
    word_count = may_be_key.shape[1]
    pair_ranges = jnp.stack([spans[..., 0].min(axis=-1), spans[..., 1].max(axis=-1)], axis=-1)
    entity_mask = make_range_mask(spans, word_count).any(axis=2)
    return entity_mask | (make_range_mask(pair_ranges, word_count) & may_be_key[:, None])


class KeyWordConvolution(nn.Module):
    """For each window size k, the maximum of ReLU(W [x_i, ..., x_i+k-1] + b) over the key words.

    `encode` multiplies each word by each kernel tap once, so a pair needs only gathers and sums.
    """

    filter_count: int
    precision: Precision

    def setup(self) -> None:
        self.taps = Linear(sum(WINDOWS) * self.filter_count, self.precision, use_bias=False)
        self.bias = self.param("bias", nn.initializers.zeros, (len(WINDOWS) * self.filter_count,))

    def encode(
        self, x: Float[Array, "sentences words width"]
    ) -> Float[Array, "sentences words taps"]:
        """Returns the product of each word with each tap of each window."""
        return self.taps(x)

    def __call__(
        self,
        taps: Float[Array, "sentences words taps"],
        key_word_mask: Bool[Array, "sentences pairs words"],
    ) -> Float[Array, "sentences pairs features"]:
        """Returns R* (eq. 19). `taps` is the result of `encode`."""
        word_count = key_word_mask.shape[-1]
        # `indices[..., i]` is the i-th key word. After the last it is `word_count`, a zero row.
        indices = jnp.sort(jnp.where(key_word_mask, jnp.arange(word_count), word_count), axis=-1)
        indices = jnp.pad(indices, ((0, 0), (0, 0), (0, max(WINDOWS))), constant_values=word_count)
        padded_taps = jnp.pad(taps, ((0, 0), (0, 1), (0, 0)))
        tap_terms = iter(jnp.split(padded_taps, sum(WINDOWS), axis=-1))
        features = []
        for window in WINDOWS:
            sums = sum(
                take_slots(next(tap_terms), indices[..., offset : offset + word_count])
                for offset in range(window)
            )
            last_start = jnp.maximum(key_word_mask.sum(axis=-1, keepdims=True) - window, 0)
            start_mask = jnp.arange(word_count) <= last_start
            features.append(jnp.where(start_mask[..., None], sums, -jnp.inf).max(axis=2))
        return jax.nn.relu(jnp.concatenate(features, axis=-1) + self.bias)

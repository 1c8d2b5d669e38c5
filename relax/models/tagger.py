"""An entity tagger that classifies every short span, after SpERT (Eberts and Ulges 2020)."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from data_pipelines.batching.batch import MAX_ENTITY_WORDS
from relax.layers.dropout import Dropout
from relax.layers.linear import Linear
from relax.runtime.precision import Precision

_DROPOUT_RATE = 0.2
_NO_ENTITY_BIAS = 5.0  # a prior: nearly all spans are not entities


def make_span_mask(
    word_mask: Bool[Array, "sentences words"],
) -> Bool[Array, "sentences words lengths"]:
    """Returns a mask that is true at `[s, i, n]` if word `i + n` is not padding."""
    return _gather_last_words(word_mask[..., None])[..., 0]


def _gather_last_words(x: Array) -> Array:
    """Returns `[sentences, words, lengths, width]`: at `[s, i, n]`, word `i + n`, or zeros."""
    padded = jnp.pad(x, ((0, 0), (0, MAX_ENTITY_WORDS), (0, 0)))
    return jnp.stack([padded[:, n : n + x.shape[1]] for n in range(MAX_ENTITY_WORDS)], axis=2)


class Tagger(nn.Module):
    """A span's features are its first and last word, their outer neighbors, its mean and length."""

    width: int
    type_count: int
    precision: Precision

    @nn.compact
    def __call__(
        self, x: Float[Array, "sentences words width"], word_mask: Bool[Array, "sentences words"]
    ) -> Float[Array, "sentences words lengths classes"]:
        """Returns the scores of no entity, then of each type. `[s, i, n]` is words i to i + n."""
        roles = Linear(5 * self.width, self.precision, name="roles")(Dropout(_DROPOUT_RATE)(x))
        before, first, inside, last, after = jnp.split(roles * word_mask[..., None], 5, axis=-1)
        first += jnp.pad(before[:, :-1], ((0, 0), (1, 0), (0, 0)))
        last += jnp.pad(after[:, 1:], ((0, 0), (0, 1), (0, 0)))
        prefix_sums = inside.cumsum(axis=1)
        means = _gather_last_words(prefix_sums) - (prefix_sums - inside)[:, :, None]
        means /= jnp.arange(1, MAX_ENTITY_WORDS + 1)[:, None]
        lengths = self.param("lengths", nn.initializers.zeros, (MAX_ENTITY_WORDS, self.width))
        hidden = nn.relu(first[:, :, None] + _gather_last_words(last) + means + lengths)
        scores = Linear(1 + self.type_count, self.precision, name="classes")(hidden)
        return scores.at[..., 0].add(_NO_ENTITY_BIAS)

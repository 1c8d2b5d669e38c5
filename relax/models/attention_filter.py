"""MALNet's attention filter, eq. 16-18."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from relax.layers.linear import Linear, contract_tensors
from relax.layers.masking import masked_softmax
from relax.models.slots import take_slots
from relax.runtime.precision import Precision


class FilterTerms(NamedTuple):
    """The terms of eq. 16 that do not depend on the pair."""

    words: Array  # [sentences, words, width]: from Z, with the bias
    entities: Array  # [sentences, entities, 2 * width]: from H and Y, as e1 and as e2


class AttentionFilter(nn.Module):
    """alpha = softmax(w . tanh(W [H1, Z, H2, Y1, Y2, p1, p2] + b)).

    W is split into blocks, so that each input is projected once and nothing is tiled.
    """

    width: int
    position_width: int
    max_distance: int
    precision: Precision

    def setup(self) -> None:
        shape = (2 * self.max_distance + 1, self.position_width)
        self.positions = self.param("positions", nn.initializers.glorot_uniform(), shape)
        self.from_words = Linear(self.width, self.precision)
        self.from_entities = Linear(2 * self.width, self.precision, use_bias=False)
        self.from_positions = Linear(2 * self.width, self.precision, use_bias=False)
        self.vector = self.param("vector", nn.initializers.normal(self.width**-0.5), (self.width,))

    def encode(
        self,
        z: Float[Array, "sentences words width"],
        attended_entities: Float[Array, "sentences entities both_directions"],
        latent_types: Float[Array, "sentences entities both_directions"],
    ) -> FilterTerms:
        """Returns the projections of Z (eq. 1-3), H (eq. 11-13) and Y (eq. 15)."""
        entities = jnp.concatenate([attended_entities, latent_types], axis=-1)
        return FilterTerms(self.from_words(z), self.from_entities(entities))

    def __call__(
        self,
        terms: FilterTerms,
        pairs: Int[Array, "sentences pairs 2"],
        spans: Int[Array, "sentences pairs 2 2"],
        word_mask: Bool[Array, "sentences words"],
    ) -> Float[Array, "sentences pairs words"]:
        """Returns alpha (eq. 17). `spans` holds the word range of each entity in `pairs`."""
        word_indices = jnp.arange(word_mask.shape[1])
        nearest_indices = jnp.clip(word_indices, spans[..., :1], spans[..., 1:] - 1)
        distances = jnp.clip(word_indices - nearest_indices, -self.max_distance, self.max_distance)
        entity_terms = jnp.split(terms.entities, 2, axis=-1)
        distance_terms = jnp.split(self.from_positions(self.positions), 2, axis=-1)
        total = terms.words[:, None]
        for role in (0, 1):
            total += take_slots(entity_terms[role], pairs[..., role])[:, :, None]
            total += distance_terms[role][distances[:, :, role] + self.max_distance]
        logits = contract_tensors("splw,w->spl", jnp.tanh(total), self.vector, self.precision)
        return masked_softmax(logits, word_mask[:, None])

"""MALNet's entity attention (eq. 11-13) and latent entity types (eq. 15)."""

import flax.linen as nn
from jax import Array
from jaxtyping import Bool, Float

from relax.layers.linear import Linear, contract_tensors
from relax.layers.masking import masked_softmax
from relax.runtime.precision import Precision


class EntityAttention(nn.Module):
    """Multi-head attention whose query is the entity, and whose keys and values are h.

    A sentence has fewer entities than words. So the key matrix is applied to the queries, and the
    value matrix to the weighted sums, which gives the same result without projecting any word.
    """

    head_count: int
    precision: Precision

    @nn.compact
    def __call__(
        self,
        entities: Float[Array, "sentences entities width"],
        h: Float[Array, "sentences words width"],
        word_mask: Bool[Array, "sentences words"],
    ) -> Float[Array, "sentences entities width"]:
        """Returns H (eq. 11-13) for each entity, from the BLSTM's outputs `h`."""
        width, precision = h.shape[-1], self.precision

        def create_head_weights(name: str) -> Array:
            weight = self.param(name, nn.initializers.glorot_uniform(), (width, width))
            return weight.reshape(self.head_count, -1, width)

        key = create_head_weights("key")
        value = create_head_weights("value")
        query = Linear(width, precision, name="query")(entities)
        query = query.reshape(*entities.shape[:2], self.head_count, -1) * key.shape[1] ** -0.5
        projected_queries = contract_tensors("sehd,hdw->sehw", query, key, precision)
        logits = contract_tensors("sehw,slw->sehl", projected_queries, h, precision)
        weights = masked_softmax(logits, word_mask[:, None, None])
        weighted_sums = contract_tensors("sehl,slw->sehw", weights, h, precision)
        head_outputs = contract_tensors("sehw,hdw->sehd", weighted_sums, value, precision)
        return Linear(width, precision, name="output")(head_outputs.reshape(entities.shape))


class LatentTypes(nn.Module):
    """A learned table of entity types, as in Lee, Seo and Choi 2019."""

    type_count: int
    precision: Precision

    @nn.compact
    def __call__(
        self, entities: Float[Array, "sentences entities width"]
    ) -> Float[Array, "sentences entities width"]:
        """Returns Y = softmax(entity . types) . types (eq. 15)."""
        shape = (self.type_count, entities.shape[-1])
        types = self.param("types", nn.initializers.glorot_uniform(), shape)
        weights = nn.softmax(contract_tensors("sew,tw->set", entities, types, self.precision))
        return contract_tensors("set,tw->sew", weights, types, self.precision)

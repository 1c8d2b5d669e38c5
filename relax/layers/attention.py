"""Multi-head self-attention (Vaswani et al. 2017), for the encoder and for MALNet's eq. 1-3."""

import flax.linen as nn
from jax import Array
from jaxtyping import Bool, Float

from relax.layers.linear import Linear, contract_tensors
from relax.layers.masking import masked_softmax
from relax.runtime.precision import Precision


class SelfAttention(nn.Module):
    """`concat(softmax(Q K' / sqrt(head width)) V) W`, over tokens or words."""

    head_count: int
    precision: Precision

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "sentences tokens width"],
        attention_mask: Bool[Array, " sentences #queries tokens"],
        queries: Float[Array, "sentences queries width"] | None = None,
    ) -> Float[Array, "sentences queries width"]:
        """Returns one output for each of `queries`, which defaults to `x`.

        `attention_mask[s, q, k]` is true if query `q` attends to key `k`.
        """
        width, precision = x.shape[-1], self.precision
        queries = x if queries is None else queries

        def project_to_heads(name: str, inputs: Array) -> Array:
            projected = Linear(width, precision, name=name)(inputs)
            return projected.reshape(*inputs.shape[:2], self.head_count, -1).swapaxes(1, 2)

        query = project_to_heads("query", queries)
        key = project_to_heads("key", x)
        value = project_to_heads("value", x)
        query *= query.shape[-1] ** -0.5
        logits = contract_tensors("shqd,shkd->shqk", query, key, precision)
        weights = masked_softmax(logits, attention_mask[:, None])
        head_outputs = contract_tensors("shqk,shkd->shqd", weights, value, precision)
        concatenated = head_outputs.swapaxes(1, 2).reshape(queries.shape)
        return Linear(width, precision, name="output")(concatenated)

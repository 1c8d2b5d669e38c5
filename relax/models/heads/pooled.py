"""The pooled-entities head of R-BERT (Wu and He 2019), eq. 1-5."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from relax.layers.dropout import Dropout
from relax.layers.linear import Linear
from relax.layers.masking import mean_over_ranges
from relax.models.head import Head, HeadInputs
from relax.models.slots import take_slots


class Pooled(Head):
    """W3 [W0 tanh(H0), W1 tanh(mean of e1), W1 tanh(mean of e2)], with biases."""

    def setup(self) -> None:
        self.from_summary = Linear(self.settings.dense_width, self.precision)
        self.from_entities = Linear(self.settings.dense_width, self.precision)
        self.scores = Linear(self.labels, self.precision)
        self.dropout = Dropout(self.settings.dense_dropout)

    def encode(self, inputs: HeadInputs) -> tuple[Array, Array]:
        """Returns the projections of the summary and of each entity's mean."""
        entities = mean_over_ranges(inputs.words, inputs.entities, self.precision)
        return (
            self.from_summary(self.dropout(jnp.tanh(inputs.summary))),
            self.from_entities(self.dropout(jnp.tanh(entities))),
        )

    def score(
        self, encoded: tuple[Array, Array], pairs: Int[Array, "sentences pairs 2"]
    ) -> dict[str, Array]:
        """Returns `scores`, `[sentences, pairs, labels]`."""
        summary, entities = encoded
        head, tail = (take_slots(entities, pairs[..., role]) for role in (0, 1))
        summary = jnp.broadcast_to(summary[:, None], head.shape)
        features = jnp.concatenate([summary, head, tail], axis=-1)
        return {"scores": self.scores(self.dropout(features))}

"""SA-Bi-LSTM (Sun et al. 2019). docs/model.md gives the equations and their interpretation."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from relax.layers.attention import SelfAttention
from relax.layers.dropout import Dropout
from relax.layers.linear import Linear
from relax.layers.lstm import Blstm, Gates
from relax.layers.masking import MASKED_LOGIT, make_range_mask
from relax.models.head import Head, HeadInputs
from relax.models.slots import take_slots
from relax.runtime.precision import Precision
from relax.settings import HeadSettings


class Encoded(NamedTuple):
    """The intermediates that are independent of the pair."""

    word_mask: Array  # [sentences, words]
    entities: Array  # [sentences, entities, 2]
    gates: tuple[Gates, Gates]  # for the BLSTM of each context


def make_context_masks(
    spans: Int[Array, "sentences pairs 2 2"], word_mask: Bool[Array, "sentences words"]
) -> tuple[Bool[Array, "sentences pairs 2 words"], Bool[Array, "sentences pairs 2 words"]]:
    """Returns masks of the preceding and following context (eq. 5-6), and of the entity in each.

    `spans` has the earlier entity first.
    """
    word_count = word_mask.shape[1]
    word_indices = jnp.arange(word_count)
    earlier_end, later_start = spans[..., 0, 1:], spans[..., 1, :1]
    preceding = word_indices < jnp.maximum(later_start, earlier_end)
    following = word_indices >= jnp.minimum(earlier_end, later_start)
    context_masks = jnp.stack([preceding, following], axis=2) & word_mask[:, None, None]
    return context_masks, make_range_mask(spans, word_count)


class Context(nn.Module):
    """The BLSTM (eq. 7-8) and self-attention (eq. 1-3) of one context, with max pooling."""

    settings: HeadSettings
    precision: Precision

    def setup(self) -> None:
        self.blstm = Blstm(self.settings.lstm_width, self.precision)
        self.attention = SelfAttention(self.settings.attention_heads, self.precision)
        self.dropout = Dropout(self.settings.lstm_dropout)
        if self.settings.mark_entities:
            shape = (2, 4 * self.settings.lstm_width)
            self.mark = self.param("mark", nn.initializers.normal(1.0), shape)

    def encode(self, x: Float[Array, "sentences words width"]) -> Gates:
        """Returns the input terms of the BLSTM's gates."""
        return self.blstm.project_inputs(x)

    def __call__(
        self,
        gates: Gates,
        context_mask: Bool[Array, "sentences pairs words"],
        entity_mask: Bool[Array, "sentences pairs words"],
    ) -> Float[Array, "sentences pairs features"]:
        """Returns the pooled features of each pair's context, or zeros if it is empty."""
        sentence_count, pair_count, word_count = context_mask.shape
        context_mask = context_mask.reshape(-1, word_count)
        entity_mask = entity_mask.reshape(-1, word_count, 1)
        forward, backward = (jnp.repeat(direction, pair_count, axis=0) for direction in gates)
        if self.settings.mark_entities:
            forward += entity_mask * self.mark[0]
            backward += entity_mask * self.mark[1]
        h = self.dropout(self.blstm.run_recurrence((forward, backward), context_mask))  # eq. 7-8
        attended = self.attention(h, context_mask[:, None])
        if self.settings.attention_residual:
            attended += h
        pooled = jnp.where(context_mask[..., None], attended, MASKED_LOGIT).max(axis=1)
        pooled = jnp.where(context_mask.any(axis=1)[:, None], pooled, 0)
        return pooled.reshape(sentence_count, pair_count, -1)


class SaBilstm(Head):
    """Scores a pair from the context before its later entity and that after its earlier one."""

    def setup(self) -> None:
        settings = self.settings
        self.validate_attention_width(2 * settings.lstm_width, "twice head.lstm_width")
        self.preceding = Context(settings, self.precision)
        self.following = Context(settings, self.precision)
        self.dense = Linear(settings.dense_width, self.precision)
        self.scores = Linear(self.labels, self.precision)
        self.word_dropout = Dropout(settings.word_dropout)
        self.dense_dropout = Dropout(settings.dense_dropout)

    def encode(self, inputs: HeadInputs) -> Encoded:
        """Returns the input terms of both BLSTMs. Their recurrences depend on the pair."""
        x = self.word_dropout(inputs.words)
        gates = self.preceding.encode(x), self.following.encode(x)
        return Encoded(inputs.real, inputs.entities, gates)

    def score(self, encoded: Encoded, pairs: Int[Array, "sentences pairs 2"]) -> dict[str, Array]:
        """Returns `scores`, `[sentences, pairs, labels]`."""
        spans = take_slots(encoded.entities, pairs)
        sort_keys = spans[..., 0] * (encoded.word_mask.shape[1] + 1) + spans[..., 1]
        head_is_later = sort_keys[..., :1] > sort_keys[..., 1:]
        spans = jnp.where(head_is_later[..., None], spans[:, :, ::-1], spans)
        context_masks, entity_masks = make_context_masks(spans, encoded.word_mask)
        pooled = [
            context(encoded.gates[side], context_masks[:, :, side], entity_masks[:, :, side])
            for side, context in enumerate((self.preceding, self.following))
        ]
        # (A, B) and (B, A) have the same contexts, so only `head_is_later` distinguishes them.
        features = jnp.concatenate([self.dense_dropout(jnp.dstack(pooled)), head_is_later], axis=-1)
        return {"scores": self.scores(jnp.tanh(self.dense(features)))}

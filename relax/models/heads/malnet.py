"""MALNet (Jin, Wu and Guo 2020). docs/model.md gives the equations and their interpretation."""

from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from relax.layers.attention import SelfAttention
from relax.layers.dropout import Dropout
from relax.layers.linear import Linear, contract_tensors
from relax.layers.lstm import Blstm
from relax.layers.masking import make_uniform_weights, mean_over_ranges
from relax.models.attention_filter import AttentionFilter, FilterTerms
from relax.models.entities import EntityAttention, LatentTypes
from relax.models.head import Head, HeadInputs
from relax.models.key_words import KeyWordConvolution, select_key_words
from relax.models.slots import take_slots


class Encoded(NamedTuple):
    """The intermediates that are independent of the pair."""

    word_mask: Array  # [sentences, words]
    may_be_key: Array  # [sentences, words]
    entities: Array  # [sentences, entities, 2]
    z: Array  # eq. 1-3: [sentences, words, width]
    attended_entities: Array  # H, eq. 11-13: [sentences, entities, 2 * lstm_width]
    filter_terms: FilterTerms | None
    key_word_taps: Array | None


class Malnet(Head):
    """Sums the scores of an attention-filtered sentence channel and a key-word channel."""

    label_layers: ClassVar[tuple[str, ...]] = ("sentence_scores", "key_word_scores")

    def setup(self) -> None:
        settings, precision = self.settings, self.precision
        self.self_attention = SelfAttention(settings.attention_heads, precision)
        self.attention_norm = nn.LayerNorm()
        self.blstm = Blstm(settings.lstm_width, precision)
        self.entity_attention = EntityAttention(settings.attention_heads, precision)
        self.latent_types = LatentTypes(settings.latent_types, precision)
        self.filter = AttentionFilter(
            settings.filter_width, settings.position_width, settings.max_distance, precision
        )
        self.key_words = KeyWordConvolution(settings.key_word_filters, precision)
        self.sentence_scores = Linear(self.labels, precision)
        self.key_word_scores = Linear(self.labels, precision)
        self.word_dropout = Dropout(settings.word_dropout)
        self.lstm_dropout = Dropout(settings.lstm_dropout)
        self.filter_dropout = Dropout(settings.filter_dropout)
        self.key_word_dropout = Dropout(settings.key_word_dropout)

    def encode(self, inputs: HeadInputs) -> Encoded:
        """Returns eq. 1-15. Raises `UserError` if the head count does not divide a width."""
        settings, word_mask = self.settings, inputs.real
        self.validate_attention_width(inputs.words.shape[-1], "the embedder's width")
        self.validate_attention_width(2 * settings.lstm_width, "twice head.lstm_width")
        x = self.word_dropout(inputs.words)
        z = self.self_attention(x, word_mask[:, None])  # eq. 1-3
        if settings.attention_residual:
            z = self.attention_norm(x + z) / 2
        h = self.lstm_dropout(self.blstm(x, word_mask))  # eq. 4-10
        entity_means = mean_over_ranges(h, inputs.entities, self.precision)
        attended_entities = self.entity_attention(entity_means, h, word_mask)  # eq. 11-13
        if settings.entity_residual:
            attended_entities += entity_means
        filter_terms = None
        if settings.use_filter:
            latent_types = self.latent_types(entity_means)  # eq. 15
            filter_terms = self.filter.encode(z, attended_entities, latent_types)
        taps = self.key_words.encode(x) if settings.use_key_words else None
        return Encoded(
            word_mask, inputs.may_be_key, inputs.entities, z, attended_entities, filter_terms, taps
        )

    def score(self, encoded: Encoded, pairs: Int[Array, "sentences pairs 2"]) -> dict[str, Array]:
        """Returns `scores`, which is eq. 20 before its softmax, and the intermediates.

        `sentence_scores` and `key_word_scores` are the terms of `scores`. `filter_weights` (alpha)
        and the mask `key_words` are `[sentences, pairs, words]`.
        """
        spans = take_slots(encoded.entities, pairs)
        word_mask = encoded.word_mask
        if encoded.filter_terms is None:
            alpha = jnp.repeat(make_uniform_weights(word_mask)[:, None], pairs.shape[1], axis=1)
        else:
            alpha = self.filter(encoded.filter_terms, pairs, spans, word_mask)  # eq. 16-17
        # T = [H1, Z, H2] (eq. 14). H is the same at each word and alpha sums to 1, so in
        # R = sum of alpha T (eq. 18) only Z is weighted.
        h1, h2 = (take_slots(encoded.attended_entities, pairs[..., role]) for role in (0, 1))
        weighted_z = contract_tensors("spl,slw->spw", alpha, encoded.z, self.precision)
        r = self.filter_dropout(jnp.concatenate([h1, weighted_z, h2], axis=-1))
        scores = self.sentence_scores(r)
        outputs = {"filter_weights": alpha, "sentence_scores": scores}
        if encoded.key_word_taps is not None:
            key_word_mask = select_key_words(spans, encoded.may_be_key)
            r_star = self.key_words(encoded.key_word_taps, key_word_mask)  # eq. 19
            r_star = self.key_word_dropout(r_star)
            key_word_scores = self.settings.key_word_weight * self.key_word_scores(r_star)
            outputs |= {"key_words": key_word_mask, "key_word_scores": key_word_scores}
            scores += key_word_scores  # eq. 20
        return {"scores": scores, **outputs}

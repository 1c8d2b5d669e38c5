"""The ranking loss, MALNet's eq. 22 (after dos Santos, Xiang and Zhou 2015), and cross-entropy."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from data_pipelines.batching.batch import Batch
from relax.layers.masking import MASKED_LOGIT, make_length_mask
from relax.models.tagger import make_span_mask
from relax.settings import LossSettings


def compute_pair_losses(
    scores: Float[Array, "*pairs labels"],
    labels: Int[Array, "*pairs"],
    settings: LossSettings,
    unscored_index: int | None = None,
) -> Float[Array, "*pairs"]:
    """Returns the loss of each pair, or 0 where its label is -1."""
    gold_mask = labels[..., None] == jnp.arange(scores.shape[-1])
    if settings.name == "cross_entropy":
        losses = -jnp.where(gold_mask, jax.nn.log_softmax(scores), 0).sum(axis=-1)
    else:
        losses = _compute_ranking_loss(scores, gold_mask, settings, unscored_index)
    return jnp.where(labels >= 0, losses, 0)


def compute_distillation_loss(
    scores: Float[Array, "sentences pairs labels"],
    batch: Batch,
    settings: LossSettings,
    unscored_index: int | None,
) -> Float[Array, "sentences pairs"]:
    """Returns the weighted sum of the losses of each pair's soft labels (Hinton et al. 2015).

    A pair with no soft labels gets the loss of its gold label.
    """
    targets = batch.targets
    compute_losses = jax.vmap(
        lambda labels: compute_pair_losses(scores, labels, settings, unscored_index), -1, -1
    )
    losses = compute_losses(jnp.concatenate([targets.labels[..., None], targets.soft_labels], -1))
    has_soft_labels = (targets.labels >= 0) & targets.soft_label_weights.any(axis=-1)
    soft_losses = (losses[..., 1:] * targets.soft_label_weights).sum(-1)
    return jnp.where(has_soft_labels, soft_losses, losses[..., 0])


def compute_tagger_loss(
    scores: Float[Array, "sentences words lengths classes"], batch: Batch
) -> Array:
    """Returns the cross-entropy, summed over the spans of sentences with annotated entities."""
    span_mask = make_span_mask(make_length_mask(batch.features.word_counts, scores.shape[1]))
    loss_mask = span_mask & batch.targets.span_types.any(axis=(1, 2), keepdims=True)
    labels = jnp.where(loss_mask, batch.targets.span_types, -1)
    return compute_pair_losses(scores, labels, LossSettings(name="cross_entropy")).sum()


def _compute_ranking_loss(
    scores: Array, gold_mask: Array, settings: LossSettings, unscored_index: int | None
) -> Array:
    """Returns softplus(g (m+ - s_gold)) + softplus(g (m- + s_negative)), where g is `scale`.

    s_negative is the highest other score, or with `wrong="all"` logsumexp(g s_other) / g.
    The label at `unscored_index` is in neither term. The optimizer applies the L2 term.
    """
    if settings.scores == "softmax":
        scores = jax.nn.softmax(scores)
    gold_score = jnp.where(gold_mask, scores, 0).sum(axis=-1)
    other_scores = jnp.where(gold_mask, MASKED_LOGIT, scores)
    gold_loss = jax.nn.softplus(settings.scale * (settings.true_margin - gold_score))
    if unscored_index is not None:
        other_scores = other_scores.at[..., unscored_index].set(MASKED_LOGIT)
        gold_loss = gold_loss * ~gold_mask[..., unscored_index]
    if settings.wrong == "all":
        negative_score = jax.nn.logsumexp(settings.scale * other_scores, axis=-1) / settings.scale
    else:
        negative_score = other_scores.max(axis=-1)
    return gold_loss + jax.nn.softplus(settings.scale * (settings.wrong_margin + negative_score))

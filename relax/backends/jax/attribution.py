"""Attributes a label's margin over the mean score to words, by gradient or by occlusion."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from data_pipelines.batching.batch import Batch
from relax.inference.backend import SCORE_CHANNELS
from relax.layers.masking import make_range_mask
from relax.models.head import HeadInputs
from relax.models.network import Network
from relax.storage.parameters import Params


@partial(jax.jit, static_argnums=0)
def compute_attributions(network: Network, params: Params, batch: Batch) -> dict[str, Array]:
    """Returns the outputs of `Backend.compute_attributions`, with a leading `sentences` axis."""
    features, target_labels = batch.features, batch.targets.labels[:, 0]

    def embed(vectors: Array) -> Any:
        return network.apply({"params": params}, features._replace(vectors=vectors), method="embed")

    def compute_margins(inputs: HeadInputs, labels: Array) -> dict[str, Array]:
        """Returns the head's outputs, with each score replaced by the label's margin."""
        bound: Any = network.bind({"params": params})
        by_pair = bound.score(bound.head.encode(inputs), features.pairs, features.pair_types)
        outputs = {name: value[:, 0] for name, value in by_pair.items()}
        outputs["label"] = jnp.where(labels >= 0, labels, outputs["scores"].argmax(axis=-1))
        label_count = network.head.labels
        contrast = jax.nn.one_hot(outputs["label"], label_count) - 1 / label_count
        names = (name for name in ("scores", *SCORE_CHANNELS) if name in outputs)
        return outputs | {name: (outputs[name] * contrast).sum(axis=-1) for name in names}

    inputs = embed(features.vectors)
    if not network.embedder.runs_on_tokens:

        def sum_margins(words: Array) -> tuple[Array, dict[str, Array]]:
            outputs = compute_margins(inputs._replace(words=words), target_labels)
            return outputs["scores"].sum(), outputs

        gradients, outputs = jax.grad(sum_margins, has_aux=True)(inputs.words)
        return outputs | {"attribution": jnp.sum(gradients * inputs.words, axis=-1)}

    # Gradients through tuned layers are unfaithful, so each word's tokens are zeroed in turn.
    outputs = compute_margins(inputs, target_labels)

    def occlude_word(word: Array, attributions: Array) -> Array:
        mask = make_range_mask(features.word_token_ranges[:, word], features.vectors.shape[1])
        occluded = embed(jnp.where(mask[..., None], 0, features.vectors))
        margins = compute_margins(occluded, outputs["label"])["scores"]
        return attributions.at[:, word].set(outputs["scores"] - margins)

    zeros, word_count = jnp.zeros(features.may_be_key.shape), features.word_counts.max()
    return outputs | {"attribution": jax.lax.fori_loop(0, word_count, occlude_word, zeros)}

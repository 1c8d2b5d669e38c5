"""Adadelta or AdamW for randomly initialized parameters, and AdamW for tuned encoder layers."""

from typing import Any

import jax
import optax

from relax.settings import Settings
from relax.storage.parameters import Params

_ENCODER_WARMUP_STEPS = 200


def _select_matrices(params: Params) -> Params:
    return jax.tree.map(lambda leaf: leaf.ndim > 1, params)


def _select_head_matrices(params: Params) -> Params:
    return jax.tree.map(lambda _: False, params) | {"head": _select_matrices(params["head"])}


def build_optimizer(settings: Settings) -> optax.GradientTransformation:
    """Returns an optimizer with the partitions `head` and `embedder`. Only matrices decay."""
    options = settings.optimizer
    if options.name == "adamw":
        head = optax.adamw(
            options.learning_rate, weight_decay=options.weight_decay, mask=_select_head_matrices
        )
    else:
        head = optax.adadelta(
            options.learning_rate,
            options.rho,
            weight_decay=2 * options.l2,  # the gradient of l2 * weight**2 is 2 * l2 * weight
            weight_decay_mask=_select_head_matrices,
        )
    # The warm-up limits the updates of pretrained layers while the head is still random.
    warm_up = optax.linear_schedule(0, options.encoder_learning_rate, _ENCODER_WARMUP_STEPS)
    encoder = optax.adamw(warm_up, weight_decay=options.weight_decay, mask=_select_matrices)
    # ELMo's scalar mix and a word-vector table use the head's optimizer.
    is_encoder = settings.embedder.tuned_layers or settings.embedder.standardize

    def assign_partitions(params: Params) -> dict[str, str]:
        return {name: name if is_encoder and name == "embedder" else "head" for name in params}

    return optax.partition({"head": head, "embedder": encoder}, assign_partitions)


def apply_schedule(updates: Any, completed_fraction: jax.Array, settings: Settings) -> Any:
    """Returns `updates`, scaled by the learning rate schedule and by the layer-wise decay."""
    options, layer_count = settings.optimizer, settings.embedder.tuned_layers
    if options.schedule == "falling":
        updates = optax.tree.scale(1 - completed_fraction, updates)
    if not layer_count:
        return updates
    depths = {f"layer_{index}": layer_count - 1 - index for index in range(layer_count)}
    layer_updates = {
        name: optax.tree.scale(options.layer_decay ** depths[name], layer)
        for name, layer in updates["embedder"].items()
    }
    return updates | {"embedder": layer_updates}

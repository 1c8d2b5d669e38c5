"""The training state, and the pure function that advances it by one step."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from data_pipelines.batching.batch import Batch
from relax.models.network import Network
from relax.runtime.sharding import Shardings
from relax.settings import Settings
from relax.storage.parameters import Params
from relax.training.losses import compute_distillation_loss, compute_tagger_loss
from relax.training.optimizers import apply_schedule, build_optimizer


class TrainState(NamedTuple):
    step: Array
    key: Array  # raw key data; the step is folded into it for dropout
    params: Params
    optimizer: Any
    average: Params  # the moving average of `params`, which is evaluated and exported


@partial(jax.jit, static_argnums=1)
def create_train_state(params: Params, settings: Settings) -> TrainState:
    """Returns the state at step 0. Its dropout key depends only on `settings.seed`."""
    key = jax.random.key_data(jax.random.fold_in(jax.random.key(np.uint32(settings.seed)), 1))
    optimizer = build_optimizer(settings).init(params)
    return TrainState(jnp.zeros((), jnp.int32), key, params, optimizer, params)


def build_step(
    network: Network, settings: Settings, shardings: Shardings, step_count: int
) -> jax.stages.Wrapped:
    """Returns the jitted `(state, batch) -> (state, loss)`, which donates `state`.

    The loss is the mean over the batch's labelled pairs. `step_count` sets the schedule.
    """
    optimizer, microbatch_count = build_optimizer(settings), settings.accumulation

    @jax.value_and_grad
    def compute_gradients(params: Params, batch: Batch, key: Array, pair_count: Array) -> Array:
        outputs: Any = network.apply({"params": params}, batch.features, rngs={"dropout": key})
        losses = compute_distillation_loss(
            outputs["scores"], batch, settings.loss, network.unscored_index
        )
        if settings.loss.null_weight != 1 and network.null_index is not None:
            is_null = batch.targets.labels == network.null_index
            losses *= jnp.where(is_null, settings.loss.null_weight, 1)
        has_tagger = network.entity_type_count > 0
        tagger_loss = compute_tagger_loss(outputs["span_scores"], batch) if has_tagger else 0
        return (losses.sum() + tagger_loss) / pair_count

    def accumulate_gradients(params: Params, batch: Batch, key: Array) -> tuple[Array, Params]:
        # Each microbatch divides by the full batch's pair count: a mean of means would be biased.
        pair_count = jnp.maximum((batch.targets.labels >= 0).sum(), 1)
        if microbatch_count == 1:
            return compute_gradients(params, batch, key, pair_count)

        def add_microbatch(total: Any, inputs: tuple[Batch, Array]) -> tuple[Any, None]:
            loss_and_gradients = compute_gradients(params, *inputs, pair_count)
            return jax.tree.map(jnp.add, total, loss_and_gradients), None

        def split_rows(array: Array) -> Array:
            # Microbatches are strided, so that no sentence moves to another device.
            return array.reshape(-1, microbatch_count, *array.shape[1:]).swapaxes(0, 1)

        microbatches = jax.tree.map(split_rows, batch)
        zeros = (jnp.zeros(()), jax.tree.map(jnp.zeros_like, params))
        keys = jax.random.split(key, microbatch_count)
        return jax.lax.scan(add_microbatch, zeros, (microbatches, keys))[0]

    def train_step(state: TrainState, batch: Batch) -> tuple[TrainState, Array]:
        key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)
        loss, gradients = accumulate_gradients(state.params, batch, key)
        updates, optimizer_state = optimizer.update(gradients, state.optimizer, state.params)
        updates = apply_schedule(updates, state.step / step_count, settings)
        params: Any = optax.apply_updates(state.params, updates)
        # The decay starts low, so that the random initial weights soon vanish from the average.
        decay = jnp.minimum(settings.optimizer.average_decay, (1 + state.step) / (10 + state.step))
        average: Any = optax.incremental_update(params, state.average, 1 - decay)
        return TrainState(state.step + 1, state.key, params, optimizer_state, average), loss

    return jax.jit(
        train_step,
        in_shardings=(shardings.replicated, shardings.by_sentence),
        out_shardings=shardings.replicated,
        donate_argnums=0,
    )

import re
from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from numpy.testing import assert_allclose

from data_pipelines.batching.batch import BatchShape, collate_batch
from data_pipelines.reading import read_records
from relax.models.network import get_param_shapes
from relax.runtime.sharding import Shardings
from relax.settings import EmbedderSettings, LossSettings, OptimizerSettings, Settings
from relax.training.losses import compute_pair_losses
from relax.training.optimizers import apply_schedule, build_optimizer
from relax.training.step import build_step, create_train_state
from tests.relax.models.reference import softmax
from tests.support import DEMO, build_tiny_network, embed_items, make_pair, make_random_params


@pytest.mark.parametrize(
    "settings",
    [
        LossSettings(),
        LossSettings(wrong="all"),
        LossSettings(scores="softmax", true_margin=1.0, wrong_margin=0.0),
    ],
)
@pytest.mark.parametrize("unscored_index", [None, 2])
def test_ranking_loss_matches_reference(settings, unscored_index):
    scores = np.random.default_rng(0).normal(0, 3, (6, 4)).astype("float32")
    labels = np.array([0, 3, 1, -1, 2, 2])
    expected = []
    for row, label in zip(scores, labels, strict=True):
        row = softmax(row) if settings.scores == "softmax" else row
        gold_loss = np.log1p(np.exp(2 * (settings.true_margin - row[label])))
        gold_loss *= label != unscored_index
        others = [value for index, value in enumerate(row) if index not in (label, unscored_index)]
        terms = np.exp(2 * (settings.wrong_margin + np.array(others)))
        negative_loss = np.log1p(terms.sum() if settings.wrong == "all" else terms.max())
        expected.append(0 if label < 0 else gold_loss + negative_loss)
    actual = compute_pair_losses(scores, labels, settings, unscored_index)
    assert_allclose(actual, expected, rtol=1e-5)


def test_cross_entropy_matches_reference():
    scores = np.random.default_rng(0).normal(0, 3, (3, 4)).astype("float32")
    losses = compute_pair_losses(scores, np.array([2, -1, 0]), LossSettings(name="cross_entropy"))
    assert_allclose(losses, -np.log(softmax(scores))[:, [2, 0, 0]].diagonal() * [1, 0, 1], 1e-5)


def test_adamw_decays_head_matrices_but_not_word_vectors():
    params = make_random_params(
        {"head": {"w": np.zeros((3, 2))}, "embedder": {"table": np.zeros((4, 2))}}
    )
    options = OptimizerSettings(name="adamw", learning_rate=0.01, weight_decay=0.5)
    optimizer = build_optimizer(Settings(optimizer=options))
    gradients = make_random_params(params, 1)
    updates, _ = optimizer.update(gradients, optimizer.init(params), params)
    # Adam's first update is the gradient's sign.
    decayed = np.sign(gradients["head"]["w"]) + 0.5 * params["head"]["w"]
    assert_allclose(updates["head"]["w"], -0.01 * decayed, rtol=1e-4)
    table = gradients["embedder"]["table"]
    assert_allclose(updates["embedder"]["table"], -0.01 * np.sign(table), rtol=1e-4)


UPDATES = {"head": {"w": 8.0}, "embedder": {f"layer_{index}": {"w": 8.0} for index in range(3)}}


def test_schedule_decays_with_step_and_layer_depth():
    options = OptimizerSettings(schedule="falling", layer_decay=0.5)
    settings = Settings(optimizer=options, embedder=EmbedderSettings(tuned_layers=3))
    actual = flatten_dict(apply_schedule(UPDATES, np.float32(0.25), settings))
    assert list(map(float, actual.values())) == [1.5, 3, 6, 6]


def test_default_schedule_is_constant():
    assert apply_schedule(UPDATES, np.float32(0.25), Settings()) == UPDATES


def test_head_uses_adadelta_with_l2_on_matrices():
    params = {"head": make_random_params({"weight": np.zeros((3, 2)), "bias": np.zeros(3)})}
    optimizer = build_optimizer(Settings(optimizer=OptimizerSettings(learning_rate=0.1, l2=0.3)))
    state, moments = optimizer.init(params), dict.fromkeys(params["head"], (0, 0))
    for seed in range(1, 4):
        gradients = make_random_params(params, seed)
        updates, state = optimizer.update(gradients, state, params)
        for name, (gradient_moment, delta_moment) in moments.items():
            gradient = gradients["head"][name] + 0.6 * params["head"][name] * (name == "weight")
            gradient_moment = 0.9 * gradient_moment + 0.1 * gradient**2
            delta = np.sqrt(delta_moment + 1e-6) / np.sqrt(gradient_moment + 1e-6) * gradient
            moments[name] = gradient_moment, 0.9 * delta_moment + 0.1 * delta**2
            assert_allclose(updates["head"][name], -0.1 * delta, rtol=1e-4)


def compile_step(network, settings, params, batch, device_count):
    """Returns the executable, its inputs, and a function that creates an initial state."""
    shardings = Shardings.from_devices(jax.devices("cpu")[:device_count])

    def create_state():
        return shardings.replicate(create_train_state(params, settings))

    executable = build_step(network, settings, shardings, 9).lower(create_state(), batch).compile()
    return SimpleNamespace(
        executable=executable, params=params, batch=batch, create_state=create_state
    )


def run_steps(step, step_count):
    """Returns the final state and each step's loss."""
    state, losses = step.create_state(), []
    for _ in range(step_count):
        state, loss = step.executable(state, step.batch)
        losses.append(float(loss))
    return state, losses


@pytest.fixture(scope="module")
def steps_by_device_count():
    settings, embedder, network, params = build_tiny_network({"embedder.tuned_layers": 1})
    examples = embed_items(embedder, list(read_records(DEMO))[:41]).split_by_example()
    batch = collate_batch(examples, BatchShape(44, 71, 37, 2, 1), 16)  # pads the last device's rows
    return {count: compile_step(network, settings, params, batch, count) for count in (1, 4)}


def test_four_devices_exchange_only_gradients(steps_by_device_count):
    step = steps_by_device_count[4]
    hlo = step.executable.as_text()
    assert not re.search(
        r" (all-gather|all-to-all|collective-permute|reduce-scatter)[-a-z]*\(", hlo
    )
    reduced = " ".join(re.findall(r"= (.*?) all-reduce(?:-start)?\(", hlo))
    shapes = [tuple(map(int, re.findall(r"\d+", s))) for s in re.findall(r"\[([\d,]*)\]", reduced)]
    # No axis has the size of the sentences (44, or 11 per device), the tokens or the words.
    assert not {44, 11, 71, 37} & {size for shape in shapes for size in shape}
    reduced_count = sum(int(np.prod(shape)) for shape in shapes)
    param_count = sum(leaf.size for leaf in jax.tree.leaves(step.params))
    assert 0.95 * param_count < reduced_count < 1.05 * param_count


def test_four_devices_train_as_one_does(steps_by_device_count):
    _, expected = run_steps(steps_by_device_count[1], 5)
    _, actual = run_steps(steps_by_device_count[4], 5)
    assert_allclose(actual, expected, atol=1e-4, rtol=0)
    assert len(set(expected)) == 5


def test_step_donates_state(steps_by_device_count):
    step = steps_by_device_count[1]
    state = step.create_state()
    step.executable(state, step.batch)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(state.params))


def test_step_updates_moving_average(steps_by_device_count):
    step = steps_by_device_count[1]
    state, _ = run_steps(step, 1)
    leaves = map(jax.tree.leaves, (step.params, state.params, state.average))
    for initial, current, average in zip(*leaves, strict=True):
        assert_allclose(average, 0.1 * initial + 0.9 * current, atol=1e-6)


def test_steps_update_every_parameter(steps_by_device_count):
    step = steps_by_device_count[1]
    trained = flatten_dict(run_steps(step, 2)[0].params)
    for path, initial in flatten_dict(step.params).items():
        if path[-2:] != ("key", "bias"):  # softmax is invariant to it, so it has no gradient
            assert not np.array_equal(trained[path], initial), path


@pytest.fixture(scope="module")
def accumulation():
    """Steps by microbatch count, on a batch with unevenly distributed pairs, and its mean loss."""
    no_dropout = {f"head.{name}_dropout": 0 for name in ("word", "lstm", "filter", "key_word")}
    settings, embedder, network, params = build_tiny_network(no_dropout)
    text = "Rain and hail cracked the roof of the barn"
    rows = [make_pair(text, "Rain", tail, label="Other") for tail in ("hail", "roof", "barn")]
    rows += [
        make_pair(f"{text} {n}", "hail", "roof", label="Cause-Effect(e1,e2)") for n in range(4)
    ]
    examples = embed_items(embedder, rows).split_by_example()
    batch = collate_batch(examples, BatchShape(12, 30, 10, 4, 3), 16)
    scores = jax.jit(network.apply)({"params": params}, batch.features)["scores"]
    mean_loss = compute_pair_losses(scores, batch.targets.labels, settings.loss).sum() / len(rows)
    steps = {
        count: compile_step(network, replace(settings, accumulation=count), params, batch, 4)
        for count in (1, 3)
    }
    return SimpleNamespace(steps=steps, mean_loss=mean_loss)


@pytest.mark.parametrize("microbatch_count", [1, 3])
def test_loss_is_mean_over_labelled_pairs(accumulation, microbatch_count):
    _, (loss,) = run_steps(accumulation.steps[microbatch_count], 1)
    assert_allclose(loss, accumulation.mean_loss, rtol=1e-5)


@pytest.mark.parametrize("microbatch_count", [1, 3])
def test_microbatches_stay_on_their_device(accumulation, microbatch_count):
    hlo = accumulation.steps[microbatch_count].executable.as_text()
    assert not re.search("all-gather|all-to-all|collective-permute", hlo)


def test_accumulated_update_equals_full_batch_update(accumulation):
    leaves = [jax.tree.leaves(run_steps(step, 1)[0].params) for step in accumulation.steps.values()]
    for expected, actual in zip(*leaves, strict=True):
        assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
def test_step_lowers_for_accelerator_without_host_callbacks(platform):
    overrides = {"embedder.tuned_layers": 1, "precision": "bfloat16", "accumulation": 2}
    settings, _, network, _ = build_tiny_network(overrides)
    step = build_step(network, settings, Shardings.from_devices(jax.devices("cpu")), 9)
    param_shapes = get_param_shapes(network)
    state = jax.eval_shape(lambda params: create_train_state(params, settings), param_shapes)
    batch = jax.eval_shape(lambda: collate_batch([], BatchShape(16, 30, 20, 2, 1), 16))
    exported = jax.export.export(step, platforms=[platform])(state, batch)
    assert (exported.platforms, exported.nr_devices) == ((platform,), 4)
    assert "bf16" in exported.mlir_module()
    assert not re.search("callback|infeed|outfeed", exported.mlir_module())

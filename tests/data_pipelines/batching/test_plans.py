from itertools import combinations, groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.batching.prediction_plan import PredictionPlan
from data_pipelines.batching.training_plan import TrainingPlan, choose_lengths

SIZES = st.lists(
    st.tuples(st.integers(1, 600), st.integers(1, 300), st.integers(1, 9), st.integers(1, 70)),
    min_size=1,
    max_size=60,
).map(np.array)
TRAINING_PLAN_ARGUMENTS = SIZES, st.integers(1, 9), st.integers(1, 4), st.booleans()


def assert_each_example_occurs_once(batches, sizes):
    assert sorted(index for indices, _ in batches for index in indices) == list(range(len(sizes)))
    for indices, shape in batches:
        assert len(indices) <= shape.sentence_count
        assert (sizes[indices] <= shape[1:]).all()


def get_epoch_steps(plan, epoch):
    return range(epoch * plan.steps_per_epoch, (epoch + 1) * plan.steps_per_epoch)


@given(*TRAINING_PLAN_ARGUMENTS)
def test_epoch_contains_each_example_once(sizes, batch_size, shape_count, bucket_by_tokens):
    plan = TrainingPlan([sizes], batch_size, shape_count, 0, bucket_by_tokens)
    for epoch in (0, 5):
        batches = [plan[step] for step in get_epoch_steps(plan, epoch)]
        assert_each_example_occurs_once(batches, sizes)


@given(*TRAINING_PLAN_ARGUMENTS)
def test_epoch_has_at_most_shape_count_shapes(sizes, batch_size, shape_count, bucket_by_tokens):
    plan = TrainingPlan([sizes], batch_size, shape_count, 0, bucket_by_tokens)
    for epoch in (0, 5):
        assert len({plan[step].shape for step in get_epoch_steps(plan, epoch)}) <= shape_count


@given(SIZES, st.booleans(), st.integers(1, 4))
def test_prediction_contains_each_example_once(sizes, bucket_by_tokens, device_count):
    plan = PredictionPlan(bucket_by_tokens, device_count, 16)
    assert_each_example_occurs_once(list(plan.plan_batches(sizes)), sizes)


@given(SIZES, st.booleans(), st.integers(1, 4))
def test_list_shapes_covers_prediction_batches(sizes, bucket_by_tokens, device_count):
    plan = PredictionPlan(bucket_by_tokens, device_count, 16)
    batches = plan.plan_batches(np.minimum(sizes, [128, 128, 16, 64]))
    assert {batch.shape for batch in batches} <= set(plan.list_shapes(128, True))


@pytest.fixture(scope="module")
def block_sizes():
    random = np.random.default_rng(0)
    return [random.integers(1, 40, (random.integers(1, 9), 4)) for _ in range(100)]


@pytest.fixture(scope="module")
def windowed_plan(block_sizes):
    return TrainingPlan(block_sizes, 8, 3, 0, False)


def get_window_order(plan, epoch):
    steps = get_epoch_steps(plan, epoch)
    return tuple(index for index, _ in groupby(steps, plan.get_window_index))


def test_blocks_are_split_into_equal_windows(windowed_plan):
    assert [len(window) for window in windowed_plan.windows] == [25] * 4


@pytest.mark.parametrize("epoch", range(4))
def test_windows_contain_each_example_once(windowed_plan, block_sizes, epoch):
    starts = np.cumsum([0, *map(len, block_sizes)])
    batches = []
    for step in get_epoch_steps(windowed_plan, epoch):
        window = windowed_plan.windows[windowed_plan.get_window_index(step)]
        global_indices = np.concatenate([np.arange(starts[i], starts[i + 1]) for i in window])
        indices, shape = windowed_plan[step]
        batches.append((global_indices[indices], shape))
    assert_each_example_occurs_once(batches, np.concatenate(block_sizes))


@pytest.mark.parametrize("epoch", range(4))
def test_epoch_loads_each_window_once(windowed_plan, epoch):
    assert sorted(get_window_order(windowed_plan, epoch)) == [0, 1, 2, 3]


def test_window_order_changes_between_epochs(windowed_plan):
    assert len({get_window_order(windowed_plan, epoch) for epoch in range(4)}) > 1


def make_plan(seed):
    return TrainingPlan([np.random.default_rng(0).integers(1, 40, (100, 4))], 8, 3, seed, False)


def list_batches(plan, steps):
    return [plan[step].example_indices.tolist() for step in steps]


def test_batch_does_not_depend_on_access_order():
    steps = range(3 * make_plan(0).steps_per_epoch)
    assert list_batches(make_plan(0), steps[::-1]) == list_batches(make_plan(0), steps)[::-1]


def test_batches_depend_on_seed():
    steps = range(3 * make_plan(0).steps_per_epoch)
    assert list_batches(make_plan(0), steps) != list_batches(make_plan(1), steps)


def test_examples_are_reshuffled_in_each_epoch():
    plan = make_plan(0)
    batches = list_batches(plan, range(3 * plan.steps_per_epoch))
    assert batches[0] not in batches[plan.steps_per_epoch :]


@given(st.lists(st.integers(1, 12), min_size=1, max_size=40), st.integers(1, 3), st.integers(1, 5))
def test_choose_lengths_matches_exhaustive_search(lengths, bucket_count, batch_size):
    def compute_cost(limits):
        counts = np.bincount(np.searchsorted(limits, lengths), minlength=len(limits))
        return (np.ceil(counts / batch_size) * limits).sum()

    *shorter, longest = sorted(set(lengths))
    candidates = (subset for size in range(bucket_count) for subset in combinations(shorter, size))
    expected = min(compute_cost([*subset, longest]) for subset in candidates)
    assert compute_cost(choose_lengths(np.array(lengths), bucket_count, batch_size)) == expected

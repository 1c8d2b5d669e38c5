import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.batching.lanes import assign_lanes

STEP_MULTIPLE = 8
LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=60)
DEVICE_COUNTS = st.sampled_from([1, 3])


@given(LENGTHS, DEVICE_COUNTS)
def test_lane_shape_is_multiple_of_device_count_and_step_multiple(lengths, device_count):
    forward, _, _ = assign_lanes(np.array(lengths), device_count, STEP_MULTIPLE)
    lane_count, step_count = forward.shape
    assert lane_count % device_count == 0
    assert step_count % STEP_MULTIPLE == 0


@given(LENGTHS, DEVICE_COUNTS)
def test_lanes_contain_each_token_once_and_in_order(lengths, device_count):
    forward, backward, starts = assign_lanes(np.array(lengths), device_count, STEP_MULTIPLE)
    sentences = np.split(range(sum(lengths)), np.cumsum(lengths)[:-1])
    expected = [indices.tolist() for indices in sentences]
    for lanes, stride in ((forward, 1), (backward, -1)):
        segments = np.split(lanes.ravel(), np.flatnonzero(starts)[1:])
        assert sorted(indices[indices >= 0].tolist()[::stride] for indices in segments) == expected

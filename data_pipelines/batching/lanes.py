"""Concatenates sentences into lanes, to minimize a recurrent network's padding."""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_pipelines.batching.packing import round_up_to_power_of_two

_MAX_LANES_PER_DEVICE = 128


class Lanes(NamedTuple):
    """Indices into the concatenated tokens of all sentences."""

    forward: NDArray[np.intp]  # [lanes, steps]: the token at each step, -1 for padding
    backward: NDArray[np.intp]  # the same, with each sentence reversed
    starts: NDArray[np.bool_]  # [lanes, steps]: true at the first step of a sentence


def assign_lanes(lengths: NDArray[np.int64], device_count: int, step_multiple: int) -> Lanes:
    """Appends each sentence, longest first, to the shortest lane.

    The lane count per device is a power of two, and the step count a multiple of `step_multiple`.
    """
    full_lane_count = -(-int(lengths.sum() // lengths.max()) // device_count)
    lanes_per_device = round_up_to_power_of_two(full_lane_count + 1) // 2
    lane_count = device_count * min(_MAX_LANES_PER_DEVICE, lanes_per_device)
    lane_heap = [(0, lane) for lane in range(lane_count)]  # the next free step, and the lane
    starts = np.empty((len(lengths), 2), np.intp)
    for index in np.argsort(-lengths, kind="stable"):
        step, lane = starts[index] = lane_heap[0]
        heapq.heapreplace(lane_heap, (step + lengths[index], lane))
    shape = lane_count, -(-max(lane_heap)[0] // step_multiple) * step_multiple
    lanes = Lanes(np.full(shape, -1), np.full(shape, -1), np.zeros(shape, np.bool_))
    for (step, lane), length, end in zip(starts.tolist(), lengths, lengths.cumsum(), strict=True):
        lanes.forward[lane, step : step + length] = np.arange(end - length, end)
        lanes.backward[lane, step : step + length] = np.arange(end - length, end)[::-1]
        lanes.starts[lane, step] = True
    return lanes

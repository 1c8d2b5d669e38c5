"""Data parallelism: shards batches across devices, or runs several at once on one CPU device."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_MAX_THREAD_COUNT = 4


class Shardings(NamedTuple):
    """The shardings of a one-axis mesh: `by_sentence` for batches, `replicated` for parameters."""

    by_sentence: NamedSharding
    replicated: NamedSharding

    @classmethod
    def from_devices(cls, devices: Sequence[Any]) -> Shardings:
        """Orders `devices` by host, so that each host's rows of a batch are consecutive."""
        mesh = Mesh(np.array(sorted(devices, key=lambda d: d.process_index)), ("sentences",))
        return cls(*(NamedSharding(mesh, PartitionSpec(*axes)) for axes in (["sentences"], [])))

    @classmethod
    def from_local_devices(cls) -> Shardings:
        """Returns the shardings over this host's devices."""
        return cls.from_devices(jax.local_devices())

    def shard_batch(self, rows: Any) -> Any:
        """Returns global arrays from `rows`, a tree of this host's part of each first axis."""
        return jax.tree.map(partial(jax.make_array_from_process_local_data, self.by_sentence), rows)

    def replicate(self, tree: Any) -> Any:
        """Returns a replicated copy of `tree`, which every host has. The copy is safe to donate."""
        make_array = partial(jax.make_array_from_process_local_data, self.replicated)
        return jax.tree.map(lambda leaf: make_array(np.array(leaf)), tree)


def map_batches(program: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
    """Returns `program(batch)` for each of `inputs`, as NumPy arrays. The calls overlap."""
    if len(inputs) < 2 or jax.default_backend() != "cpu" or jax.local_device_count() > 1:
        return jax.device_get(list(map(program, inputs)))  # all are queued before one is read
    # A program's small operations use one core, so several programs run at once.
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREAD_COUNT)) as pool:
        return list(pool.map(lambda batch: jax.device_get(program(batch)), inputs))

"""Collective operations across hosts. Every host must make the same calls in the same order."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from data_pipelines.errors import UserError
from relax.runtime.sharding import Shardings

_CHUNK_BYTES = 2**22  # one size, so that one compiled program carries every message
_reduce_any = jax.jit(jnp.any)


def is_primary_host() -> bool:
    """Returns whether this is process 0, the only one that accesses the run directory."""
    return jax.process_index() == 0


def connect_hosts() -> None:
    """Runs a first collective. Call it directly after the distributed runtime starts.

    Gloo connects CPU hosts in their first collective, and fails if one arrives 30 seconds late,
    as after a slower download. Later collectives wait much longer.
    """
    bool(is_set_on_any_host(False))


def run_on_primary_host[ResultT](function: Callable[[], ResultT]) -> ResultT:
    """Calls `function` on the primary host, and returns its result on every host.

    With several hosts, its `UserError` or `OSError` is raised on each, as a `UserError`.
    """
    if jax.process_count() == 1:
        return function()
    result: Any = None
    if is_primary_host():
        try:
            result = function()
        except (UserError, OSError) as error:
            result = UserError(str(error))
    if isinstance(result := _broadcast_value(result, 0), UserError):
        raise result
    return result


def map_across_hosts[ItemT, ResultT](
    function: Callable[[ItemT], ResultT], items: Sequence[ItemT]
) -> Iterator[ResultT]:
    """Yields `map(function, items)` on every host, and computes each result on only one."""
    host_index = jax.process_index()
    for chunk in batched(items, jax.process_count(), strict=False):
        local_result = function(chunk[host_index]) if host_index < len(chunk) else None
        yield from (_broadcast_value(local_result, index) for index in range(len(chunk)))


def is_set_on_any_host(flag: bool) -> Any:
    """Returns whether `flag` is true on any host. Only converting the result to `bool` blocks."""
    if jax.process_count() == 1:
        return flag
    flags = np.full(jax.local_device_count(), flag)
    return _reduce_any(Shardings.from_devices(jax.devices()).shard_batch(flags))


def _broadcast_value(value: Any, source_index: int) -> Any:
    if jax.process_count() == 1:
        return value
    is_source = jax.process_index() == source_index
    body = pickle.dumps(value) if is_source else b""
    message, received = len(body).to_bytes(8) + body, bytearray()
    while len(received) < 8 + int.from_bytes(received[:8]):
        chunk = message[len(received) : len(received) + _CHUNK_BYTES].ljust(_CHUNK_BYTES, b"\0")
        array = multihost_utils.broadcast_one_to_all(np.frombuffer(chunk, np.int32), is_source)
        received += array.tobytes()
    return value if is_source else pickle.loads(received[8:])

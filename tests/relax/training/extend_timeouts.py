"""Runs a script with the timeouts of JAX's distributed runtime and XLA's collectives extended.

python extend_timeouts.py SECONDS SCRIPT [ARGUMENT ...]
"""

import os
import runpy
import sys
from pathlib import Path

import jax

RUNTIME_TIMEOUTS = (
    "initialization_timeout",
    "heartbeat_timeout_seconds",
    "shutdown_timeout_seconds",
)
XLA_TIMEOUTS = ("collective_timeout_seconds", "collective_call_terminate_timeout_seconds")


def extend_timeouts(seconds):
    initialize, timeouts = jax.distributed.initialize, dict.fromkeys(RUNTIME_TIMEOUTS, seconds)
    jax.distributed.initialize = lambda **options: initialize(**options | timeouts)
    for scope in ("local", "global"):
        jax.config.update(f"jax_cpu_get_{scope}_topology_timeout_minutes", seconds // 60)
    flags = [f"--xla_cpu_{name}={seconds}" for name in XLA_TIMEOUTS]
    os.environ["XLA_FLAGS"] = " ".join([*flags, os.environ.get("XLA_FLAGS", "")])


if __name__ == "__main__":
    extend_timeouts(int(sys.argv[1]))
    del sys.argv[:2]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")

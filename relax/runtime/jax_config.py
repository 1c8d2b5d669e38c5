"""Changes JAX's process-wide config temporarily, so that a caller's settings survive."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax


@contextmanager
def override_jax_config(**options: Any) -> Iterator[None]:
    """Sets `options` for all threads, and restores the previous values on exit."""
    previous = {name: getattr(jax.config, name) for name in options}
    try:
        for name, value in options.items():
            jax.config.update(name, value)
        yield
    finally:
        for name, value in previous.items():
            jax.config.update(name, value)

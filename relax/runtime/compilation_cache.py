"""Enables JAX's persistent compilation cache while relax works, and repairs its entries."""

import json
import logging
import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
from jax._src.compilation_cache import decompress_executable
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from data_pipelines.filesystem.atomic_write import write_atomically
from data_pipelines.filesystem.cache_directory import create_cache_directory, get_cache_root
from relax.runtime.hardware import get_processor_fingerprint
from relax.runtime.jax_config import override_jax_config

log = logging.getLogger(__name__)

# JAX's cache is process-wide, so nested and concurrent uses share one override.
_lock, _override, _use_count = threading.Lock(), ExitStack(), 0


@contextmanager
def use_compilation_cache() -> Iterator[None]:
    """Caches the programs compiled in the block, unless the application has configured a cache.

    The last use to end restores JAX's config. Enter it after `jax.distributed.initialize`.
    """
    global _use_count
    with _lock:
        if not _use_count and (options := _get_cache_options()):
            _override.callback(reset_cache)  # runs after the options are restored
            _override.enter_context(override_jax_config(**options))
            reset_cache()  # JAX reads its cache options only once
        _use_count += 1
    try:
        yield
    finally:
        with _lock:
            _use_count -= 1
            if not _use_count:
                _override.close()


def _get_cache_options() -> dict[str, Any]:
    if jax.config.jax_compilation_cache_dir is not None or _is_multi_process_gpu():
        return {}
    try:
        cache_root = get_cache_root()
        # JAX would recreate a deleted directory without the marker file that relax requires.
        if not Path(_prepare_directory(cache_root)["jax_compilation_cache_dir"]).is_dir():
            _prepare_directory.cache_clear()
        return _prepare_directory(cache_root)
    except OSError as error:
        log.debug("The compilation cache is disabled: %s", error)
        return {}


@cache
def _prepare_directory(cache_root: Path) -> dict[str, Any]:
    """Verifies the cache's entries, and returns JAX options. A read-only cache is not written."""
    # A home directory may be shared by machines whose processors cannot run each other's code.
    directory = create_cache_directory("compiled") / get_processor_fingerprint()
    directory.mkdir(exist_ok=True)
    _delete_corrupt_executables(directory)
    is_writable = os.access(directory, os.W_OK)
    return {
        "jax_compilation_cache_dir": str(directory),
        "jax_persistent_cache_min_compile_time_secs": 0 if is_writable else math.inf,
        **({} if is_writable else {"jax_persistent_cache_enable_xla_caches": "none"}),
    }


def _is_multi_process_gpu() -> bool:
    """Returns whether a cache hit in only some processes would deadlock the others.

    XLA shards GPU autotuning across the processes that compile a program, and each waits for all
    results. JAX writes the cache only in process 0, which after a restart would skip compilation.
    """
    is_multi_process = jax.distributed.is_initialized() and jax.process_count() > 1
    return is_multi_process and jax.default_backend() == "gpu"


def _delete_corrupt_executables(directory: Path) -> None:
    """Deletes truncated entries: JAX neither writes atomically nor overwrites an existing entry.

    An index holds the size and mtime of each valid entry, so that it is decompressed only once.
    """
    index_path, previous_index, index = directory / "verified.json", {}, {}
    with suppress(OSError, ValueError):
        previous_index = json.loads(index_path.read_bytes())
    for path in directory.glob("*-cache"):
        with suppress(FileNotFoundError):  # a concurrent process deleted it
            stat = path.stat()
            signature = [stat.st_size, stat.st_mtime_ns]
            if previous_index.get(path.name) == signature or _can_decompress(path.read_bytes()):
                index[path.name] = signature
            else:
                path.unlink()
    if index != previous_index:
        with suppress(OSError), write_atomically(index_path) as temporary_path:
            temporary_path.write_text(json.dumps(index))


def _can_decompress(content: bytes) -> bool:
    try:
        return bool(decompress_executable(content))
    except Exception:  # JAX selects one of three codecs, each with its own exception type
        return False

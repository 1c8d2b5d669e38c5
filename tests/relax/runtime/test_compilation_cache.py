import shutil
from contextlib import ExitStack
from unittest.mock import patch

import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from relax.runtime import compilation_cache
from relax.runtime.compilation_cache import use_compilation_cache
from relax.runtime.jax_config import override_jax_config


@pytest.fixture(autouse=True)
def isolate_compilation_cache(tmp_path, monkeypatch):
    """Disables a cache that JAX_COMPILATION_CACHE_DIR configures."""
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path))
    with override_jax_config(jax_compilation_cache_dir=None):
        yield
    reset_cache()


def compile_program(offset=1):
    assert jax.jit(lambda value: value + offset)(np.float32(2)) == 2 + offset


def compile_after_restart(offset=1):
    """Verifies the cache directory again, as a new process does, and compiles with it."""
    compilation_cache._prepare_directory.cache_clear()
    with use_compilation_cache():
        compile_program(offset)


def list_entries(directory):
    return sorted(directory.glob("**/*lambda*-cache"))


@pytest.mark.parametrize("byte_count", [0, 100, -1])
def test_truncated_entry_is_rewritten(tmp_path, byte_count):
    compile_after_restart()
    compile_after_restart()  # records the entry as valid
    (entry,) = list_entries(tmp_path)
    truncated = entry.read_bytes()[:byte_count]
    entry.write_bytes(truncated)
    compile_after_restart()
    assert entry.read_bytes() != truncated
    compile_after_restart()  # JAX warns of a corrupt entry, and warnings are errors


def test_valid_entry_is_kept(tmp_path):
    compile_after_restart()
    compile_after_restart(offset=2)
    assert len(list_entries(tmp_path)) == 2


def test_read_only_cache_is_enabled_but_not_written(tmp_path):
    compile_after_restart()
    with patch("os.access", return_value=False):
        compile_after_restart(offset=2)
    with use_compilation_cache():
        assert jax.config.jax_compilation_cache_dir is not None
    assert len(list_entries(tmp_path)) == 1


def test_cache_deleted_by_user_stays_usable(tmp_path):
    compile_after_restart()
    shutil.rmtree(tmp_path / "relax-cache")
    with use_compilation_cache():
        compile_program(offset=2)
    compile_after_restart(offset=3)
    assert len(list_entries(tmp_path)) == 2


def test_program_compiled_after_block_is_not_cached(tmp_path):
    compile_after_restart()
    compile_program(offset=2)
    assert len(list_entries(tmp_path)) == 1


def test_config_is_restored_after_error():
    expected = dict(jax.config.values)
    with pytest.raises(ZeroDivisionError), use_compilation_cache():
        raise ZeroDivisionError
    assert jax.config.values == expected


def test_overlapping_uses_keep_cache_until_last_ends():
    first, second = ExitStack(), ExitStack()
    with first, second:
        first.enter_context(use_compilation_cache())
        second.enter_context(use_compilation_cache())
        first.close()
        assert jax.config.jax_compilation_cache_dir is not None
    assert jax.config.jax_compilation_cache_dir is None


def test_application_cache_takes_precedence(tmp_path):
    directory = str(tmp_path / "application")
    with override_jax_config(jax_compilation_cache_dir=directory), use_compilation_cache():
        assert jax.config.jax_compilation_cache_dir == directory


@pytest.mark.parametrize(
    ("backend", "process_count", "is_enabled"),
    [("gpu", 2, False), ("gpu", 1, True), ("tpu", 2, True), ("cpu", 2, True)],
)
def test_cache_is_disabled_only_for_multi_process_gpu(
    monkeypatch, backend, process_count, is_enabled
):
    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(jax, "process_count", lambda: process_count)
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    with use_compilation_cache():
        assert (jax.config.jax_compilation_cache_dir is not None) is is_enabled

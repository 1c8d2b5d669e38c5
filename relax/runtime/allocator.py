"""Tunes glibc's allocator. The setting is process-wide, so only the command line applies it."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h


def reuse_freed_memory() -> None:
    """Makes glibc retain up to 1 GB of freed memory. Call it before JAX starts its threads.

    XLA frees a step's scratch space after each step. By default glibc returns it to the kernel,
    and the page faults take a quarter of a training step on a CPU.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_TRIM_THRESHOLD, 2**30), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def release_freed_memory() -> None:
    """Returns retained memory to the kernel, after one-time work such as compilation."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

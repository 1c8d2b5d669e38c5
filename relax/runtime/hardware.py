"""Detects what the host's processor and devices support."""

import platform
from functools import cache
from pathlib import Path

import jax

from data_pipelines.filesystem.hashing import hash_values
from relax.runtime.precision import Precision


@cache
def _read_cpu_flags() -> list[str]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.split() for line in lines if line.startswith(("flags", "Features"))), [])


def get_processor_fingerprint() -> str:
    """Returns a short digest that is equal for processors that can run each other's code."""
    return hash_values(platform.machine(), _read_cpu_flags())[:12]


def resolve_precision(name: str) -> Precision:
    """Returns the kernel choice for this host's devices, and the dtype that `name` selects.

    `auto` is bfloat16 where the hardware multiplies it natively, since elsewhere it is slower.
    """
    device = jax.local_devices()[0]
    is_cpu = device.platform == "cpu"
    if is_cpu:
        has_bfloat16 = bool({"amx_bf16", "avx512_bf16"} & set(_read_cpu_flags()))
    else:
        capability = str(getattr(device, "compute_capability", ""))
        has_bfloat16 = not capability.startswith(("5.", "6.", "7."))  # NVIDIA before Ampere
    dtype = name if name != "auto" else "bfloat16" if has_bfloat16 else "float32"
    # With AVX-512, 32 rows are faster than 24. On several devices, padding would move rows.
    pads_rows = is_cpu and "avx512f" in _read_cpu_flags() and jax.device_count() == 1
    return Precision(dtype, use_cpu_kernels=is_cpu, row_multiple=16 if pads_rows else 1)

from types import SimpleNamespace

import jax
import pytest

from relax.runtime import hardware
from relax.runtime.precision import Precision

CPU = {"platform": "cpu"}
HOSTS = [
    (CPU, ["avx2"], "float32"),
    (CPU, ["avx2", "amx_bf16"], "bfloat16"),
    (CPU, ["avx512_bf16"], "bfloat16"),
    ({"platform": "gpu", "compute_capability": "7.5"}, ["amx_bf16"], "float32"),
    ({"platform": "gpu", "compute_capability": "10.0"}, [], "bfloat16"),
    ({"platform": "tpu"}, [], "bfloat16"),
]


@pytest.fixture
def mock_host(monkeypatch):
    def set_host(device, cpu_flags, device_count=1):
        monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(**device)])
        monkeypatch.setattr(jax, "device_count", lambda: device_count)
        monkeypatch.setattr(hardware, "_read_cpu_flags", lambda: cpu_flags)

    return set_host


@pytest.mark.parametrize(("device", "cpu_flags", "expected_dtype"), HOSTS)
def test_auto_dtype_follows_hardware(mock_host, device, cpu_flags, expected_dtype):
    mock_host(device, cpu_flags)
    assert hardware.resolve_precision("auto").dtype == expected_dtype


@pytest.mark.parametrize(("device", "cpu_flags"), [host[:2] for host in HOSTS])
def test_explicit_dtype_ignores_hardware(mock_host, device, cpu_flags):
    mock_host(device, cpu_flags)
    assert hardware.resolve_precision("float32").dtype == "float32"


@pytest.mark.parametrize(
    ("device", "cpu_flags", "device_count", "expected"),
    [
        (CPU, ["avx2"], 1, Precision(use_cpu_kernels=True)),
        (CPU, ["avx512f"], 1, Precision(use_cpu_kernels=True, row_multiple=16)),
        (CPU, ["avx512f"], 2, Precision(use_cpu_kernels=True)),
        ({"platform": "gpu"}, ["avx512f"], 1, Precision()),
    ],
)
def test_kernel_choice_follows_hardware(mock_host, device, cpu_flags, device_count, expected):
    mock_host(device, cpu_flags, device_count)
    assert hardware.resolve_precision("float32") == expected

"""Builds a run's manifest, its config.json, and compares it with a stored one."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from data_pipelines.errors import UserError
from data_pipelines.filesystem.hashing import hash_source, hash_values
from relax.embedders.base import Embedder
from relax.settings import DATA_LOCATION_KEYS, Settings, flatten_keys
from relax.storage.json_files import FORMAT_VERSION
from relax.storage.spec import ModelSpec
from relax.version import __version__

_SOURCE_ROOT = Path(__file__).parents[2]
# The code that can change a run's weights.
HASHED_PACKAGES = (
    *(f"relax/{name}" for name in ("embedders", "layers", "models", "pretrained", "training")),
    *(f"data_pipelines/{name}" for name in ("batching", "corpus", "features", "schema", "text")),
)
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "tokenizers")
# These may change when a run resumes. Checksums, not paths, identify the data and the encoder.
_MUTABLE_SETTINGS = (
    "epochs",
    "patience",
    "accumulation",
    "checkpoint_seconds",
    "report",
    *DATA_LOCATION_KEYS,
    "embedder.name",
)
_MUTABLE_PREFIXES = (
    "versions.",
    "hardware.",
    "model.",
    *(f"config.{key}" for key in _MUTABLE_SETTINGS),
)


def build_manifest(
    settings: Settings,
    spec: ModelSpec,
    embedder: Embedder,
    checksums: Mapping[str, str],
    initial_checksum: str | None,
) -> dict[str, Any]:
    """Returns the content of config.json. `initial_checksum` is that of the `init_from` model."""
    return {
        "format_version": FORMAT_VERSION,
        "config": asdict(settings),
        "model": spec.to_json(),
        "encoder_weights": embedder.weights_fingerprint,
        "init_from_weights": initial_checksum,
        "data_checksums": dict(checksums),
        "source_hash": hash_training_source(),
        "versions": {
            "python": platform.python_version(),
            "relax-re": __version__,
            **{name: version(name) for name in _LIBRARIES},
        },
        "hardware": {
            "precision": embedder.tuned.precision.dtype,
            "device": jax.local_devices()[0].device_kind,
            "devices": jax.device_count(),
            "hosts": jax.process_count(),
        },
    }


def hash_training_source(root: Path = _SOURCE_ROOT) -> str:
    """Returns a digest of the Python files of `HASHED_PACKAGES` under `root`, with subpackages."""
    return hash_source(root / package for package in HASHED_PACKAGES)


def hash_manifest(manifest: Mapping[str, Any]) -> str:
    """Returns a digest of the entries that determine the trained weights, including `epochs`."""
    entries = {
        key: value
        for key, value in flatten_keys(manifest).items()
        if key == "config.epochs" or not key.startswith(_MUTABLE_PREFIXES)
    }
    return hash_values(entries)[:16]


def validate_same_run(
    uri: str, stored: dict[str, Any], requested: Mapping[str, Any], allow_source_change: bool
) -> None:
    """Raises `UserError` if the two manifests differ in an entry that may not change on resume."""
    # A setting that the stored run's release did not have was at its default.
    old = flatten_keys({"config": asdict(Settings())}) | flatten_keys(stored)
    new = flatten_keys(requested)
    ignored = (*_MUTABLE_PREFIXES, "source_hash") if allow_source_change else _MUTABLE_PREFIXES
    changed_keys = sorted(
        key
        for key in old.keys() | new.keys()
        if old.get(key) != new.get(key) and not key.startswith(ignored)
    )
    if not changed_keys:
        return
    lines = "".join(
        f"\n  {key}: stored {old.get(key)!r}, requested {new.get(key)!r}"
        for key in changed_keys[:10]
    )
    hint = "Give another --workdir, or delete that directory."
    if changed_keys == ["source_hash"]:
        hint = "Only the code differs, as after an upgrade. Add --allow_source_change to resume."
    raise UserError(f"{uri} holds a different run:{lines}\nNothing was changed. {hint}")

"""A model directory: config.json, model.safetensors, a card, and optionally the encoder files."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from data_pipelines.errors import UserError
from data_pipelines.filesystem.atomic_write import write_atomically
from relax.evaluation.calibration import Calibration
from relax.settings import BUNDLED_ENCODER
from relax.storage.encoder_directory import Checksums, parse_checksums, read_manifest, write_files
from relax.storage.json_files import (
    COMPACT_FORMAT_VERSION,
    FORMAT_VERSION,
    read_versioned_json,
    write_json,
)
from relax.storage.parameters import Params, flatten_params, unflatten_params
from relax.storage.quantization import dequantize_deltas, quantize_deltas
from relax.storage.spec import ModelSpec

CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
_ENCODER_CHECKSUMS = "encoder_crc32"


class ModelWeights(NamedTuple):
    """Trained parameters, with the calibration that was fitted to them."""

    params: Params
    calibration: Calibration = Calibration()


def save_model(
    directory: Path, spec: ModelSpec, weights: ModelWeights, pretrained: Params | None = None
) -> None:
    """Writes model.safetensors, then config.json.

    With `pretrained`, the tuned layers are stored as quantized deltas from those parameters.
    config.json records the checksums of the files that `save_embedder` has written.
    """
    params = weights.params
    version = FORMAT_VERSION
    if pretrained:
        params = params | {"embedder": quantize_deltas(params["embedder"], pretrained)}
        version = COMPACT_FORMAT_VERSION
    arrays = {path: np.asarray(array) for path, array in flatten_params(params).items()}
    content = safetensors.numpy.save(arrays)
    with write_atomically(directory / WEIGHTS) as temporary_path:
        temporary_path.write_bytes(content)
    document = {
        "format_version": version,
        **spec.to_json(),
        **weights.calibration._asdict(),
        "weights_crc32": zlib.crc32(content),
    }
    if checksums := read_manifest(directory / BUNDLED_ENCODER):
        document[_ENCODER_CHECKSUMS] = checksums
    write_json(directory / CONFIG, document)


def save_embedder(directory: Path, spec: ModelSpec, files: Mapping[str, Path | bytes]) -> None:
    """Copies the embedder's `files` into `directory`, unless `spec` names a hub encoder."""
    files = files if spec.embedder.name == BUNDLED_ENCODER else {}
    checksums = write_files(directory / BUNDLED_ENCODER, files)
    # A resumed run has the same encoder weights, but its other files may have been rewritten.
    if checksums and (document := _read_config_if_valid(directory)):
        write_json(directory / CONFIG, document | {_ENCODER_CHECKSUMS: checksums})


def read_encoder_checksums(directory: Path) -> Checksums:
    """Returns the checksums in config.json, or those in the manifest of an unfinished run."""
    if _ENCODER_CHECKSUMS in (document := _read_config_if_valid(directory)):
        return parse_checksums(document[_ENCODER_CHECKSUMS], directory / CONFIG)
    return read_manifest(directory / BUNDLED_ENCODER)


def _read_config_if_valid(directory: Path) -> dict[str, Any]:
    """A run loads and resumes from its checkpoints, even if its model's config is invalid."""
    try:
        return read_versioned_json(directory / CONFIG)
    except UserError:
        return {}


def read_spec(directory: Path) -> ModelSpec:
    """Returns the spec in config.json. Raises `UserError` if it is invalid."""
    return ModelSpec.from_json(read_versioned_json(directory / CONFIG), directory / CONFIG)


def read_weights(
    directory: Path, shapes: Params, load_pretrained: Callable[[], Params]
) -> ModelWeights:
    """Returns the stored weights. `load_pretrained` is called only for a compact model.

    Raises:
        UserError: the file is missing or corrupt, or its arrays differ from `shapes`.
    """
    document = read_versioned_json(directory / CONFIG)
    path = directory / WEIGHTS
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read the weights {path}: {error.strerror}.") from error
    if zlib.crc32(content) != document.get("weights_crc32"):
        raise UserError(f"{path} is corrupt: its CRC-32 differs from weights_crc32 in {CONFIG}.")
    params = unflatten_params(safetensors.numpy.load(content))
    if document["format_version"] == COMPACT_FORMAT_VERSION:
        pretrained = load_pretrained()
        with suppress(KeyError, ValueError):  # the shape check below reports it
            params["embedder"] = dequantize_deltas(params["embedder"], pretrained)
    calibration = Calibration.from_json(document)
    is_calibrated = (
        "temperature" in document
        and all(isinstance(value, int | float) for value in calibration)
        and min(calibration.temperature, calibration.power) > 0
    )
    if _get_shapes(params) != _get_shapes(shapes) or not is_calibrated:
        raise UserError(
            f"{directory / CONFIG} does not describe the model in {path}. Was it edited?"
        )
    return ModelWeights(params, calibration)


def _get_shapes(params: Params) -> dict[str, tuple[int, ...]]:
    return {path: array.shape for path, array in flatten_params(params).items()}

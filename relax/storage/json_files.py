"""Reads and writes the JSON documents of run and model directories."""

import json
from pathlib import Path
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.filesystem.atomic_write import write_atomically

FORMAT_VERSION = 1
COMPACT_FORMAT_VERSION = 2  # a model directory that stores its tuned layers as quantized deltas


def write_json(path: Path, document: object) -> None:
    """Writes `document` atomically, as indented UTF-8."""
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, "utf-8")


def read_versioned_json(path: Path) -> dict[str, Any]:
    """Returns the config.json of a run or a model.

    Raises:
        UserError: the file is unreadable, or its `format_version` is missing or unsupported.
    """
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error
    if not isinstance(document, dict) or "format_version" not in document:
        raise UserError(f"{path} has no format_version, so it is not a relax run or model.")
    if document["format_version"] not in (FORMAT_VERSION, COMPACT_FORMAT_VERSION):
        raise UserError(
            f"{path} has format_version {document['format_version']}, and this release of relax "
            f"reads up to {COMPACT_FORMAT_VERSION}. Upgrade relax to load it."
        )
    return document

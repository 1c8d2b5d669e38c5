"""Parses ELMo's official options.json."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.features.tokenizers import PADDING_CHARACTER, WORD_CHARACTERS

CHARACTER_VOCABULARY_SIZE = PADDING_CHARACTER + 1  # 256 bytes, 4 boundary markers and padding
_STORED_KEYS = {"highway_count": "highways", "layer_count": "layers"}


@dataclass(frozen=True)
class ElmoConfig:
    """The hyperparameters of ELMo's language model."""

    character_width: int
    filters: tuple[tuple[int, int], ...]  # the window size and filter count of each convolution
    activation: str
    highway_count: int
    layer_count: int
    cell_width: int
    width: int  # of one direction
    cell_clip: float
    projection_clip: float
    skip_connections: bool

    def to_json(self) -> dict[str, Any]:
        """Returns the fields under the keys from which stored fingerprints are computed."""
        return {_STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}


def read_config(path: Path) -> ElmoConfig:
    """Parses the options.json at `path`. Raises `UserError` for an unsupported model."""
    try:
        options = json.loads(path.read_bytes())
        lstm, char_cnn = options["lstm"], options["char_cnn"]
        if (length := char_cnn["max_characters_per_token"]) != WORD_CHARACTERS:
            raise ValueError(f"its max_characters_per_token is {length!r}, not {WORD_CHARACTERS}")
        if (activation := char_cnn["activation"]) not in ("relu", "tanh"):
            raise ValueError(f"its activation is {activation!r}, not relu or tanh")
        return ElmoConfig(
            character_width=char_cnn["embedding"]["dim"],
            filters=tuple((window, filter_count) for window, filter_count in char_cnn["filters"]),
            activation=activation,
            highway_count=char_cnn["n_highway"],
            layer_count=lstm["n_layers"],
            cell_width=lstm["dim"],
            width=lstm["projection_dim"],
            cell_clip=lstm.get("cell_clip") or math.inf,
            projection_clip=lstm.get("proj_clip") or math.inf,
            skip_connections=lstm.get("use_skip_connections", False),
        )
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} does not describe a supported ELMo: {cause}.") from error

"""Writes an ELMo with random weights in the official file format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

RELEASED_OPTIONS: dict[str, dict[str, Any]] = {
    "lstm": {
        "use_skip_connections": True,
        "projection_dim": 512,
        "cell_clip": 3,
        "proj_clip": 3,
        "dim": 4096,
        "n_layers": 2,
    },
    "char_cnn": {
        "activation": "relu",
        "filters": [[1, 32], [2, 32], [3, 64], [4, 128], [5, 256], [6, 512], [7, 1024]],
        "n_highway": 2,
        "embedding": {"dim": 16},
        "n_characters": 262,
        "max_characters_per_token": 50,
    },
}


def write_elmo(directory: Path, options: Mapping[str, Any]) -> Path:
    """Writes `options` and seeded weights for two highways and two layers. Returns `directory`."""
    directory.mkdir(exist_ok=True)
    (directory / "elmo_options.json").write_text(json.dumps(options))
    rng = np.random.default_rng(0)
    with h5py.File(directory / "elmo_weights.hdf5", "w") as file:
        for name, shape in _list_tensor_shapes(options).items():
            scale = 2 if name == "char_embed" else 4 / np.sqrt(np.prod(shape[:-1] or 100))
            file[name] = (rng.random(shape, np.float32) - 0.5) * np.float32(scale)
    return directory


def _list_tensor_shapes(options: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    width, cell_width = options["lstm"]["projection_dim"], options["lstm"]["dim"]
    filters = options["char_cnn"]["filters"]
    character_width = options["char_cnn"]["embedding"]["dim"]
    feature_count = sum(filter_count for _, filter_count in filters)
    shapes: dict[str, tuple[int, ...]] = {
        "char_embed": (261, character_width),
        "CNN_proj/W_proj": (feature_count, width),
        "CNN_proj/b_proj": (width,),
    }
    for index, (window, filter_count) in enumerate(filters):
        shapes[f"CNN/W_cnn_{index}"] = (1, window, character_width, filter_count)
        shapes[f"CNN/b_cnn_{index}"] = (filter_count,)
    for index in (0, 1):
        for gate in ("carry", "transform"):
            shapes[f"CNN_high_{index}/W_{gate}"] = (feature_count, feature_count)
            shapes[f"CNN_high_{index}/b_{gate}"] = (feature_count,)
        for direction in (0, 1):
            cell = f"RNN_{direction}/RNN/MultiRNNCell/Cell{index}/LSTMCell"
            shapes[f"{cell}/W_0"] = (2 * width, 4 * cell_width)
            shapes[f"{cell}/B"] = (4 * cell_width,)
            shapes[f"{cell}/W_P_0"] = (cell_width, width)
    return shapes

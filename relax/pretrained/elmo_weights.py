"""Reads ELMo's official weights.hdf5 into nested dictionaries of NumPy arrays."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from data_pipelines.errors import UserError
from relax.pretrained.elmo_config import CHARACTER_VOCABULARY_SIZE, ElmoConfig


def read_weights(
    path: Path, config: ElmoConfig, matrix_dtype: DTypeLike
) -> tuple[dict[str, Any], list[list[dict[str, Any]]]]:
    """Returns the parameters of `WordEncoder`, and of each `ProjectedLstm` by direction and layer.

    Weight matrices have `matrix_dtype`. Biases and the character table are float32.

    Raises:
        UserError: The file is unreadable, or lacks a tensor of the shape that `config` implies.
    """
    import h5py

    try:
        with h5py.File(path, "r") as file:
            word_params = _read_word_encoder(file, config, matrix_dtype)
            lstm_params = [
                [
                    _read_lstm(file, config, matrix_dtype, direction, layer_index)
                    for layer_index in range(config.layer_count)
                ]
                for direction in (0, 1)
            ]
    except OSError as error:
        raise UserError(f"ELMo's weights in {path} cannot be read: {error}.") from error
    return word_params, lstm_params


def _read_tensor(file: Any, name: str, *shape: int) -> NDArray[np.float32]:
    if name not in file or file[name].shape != shape:
        raise OSError(f"it has no tensor {name} of shape {shape}")
    return file[name][...].astype(np.float32, copy=False)


def _read_word_encoder(file: Any, config: ElmoConfig, matrix_dtype: DTypeLike) -> dict[str, Any]:
    character_width = config.character_width
    feature_count = sum(filter_count for _, filter_count in config.filters)

    def read_linear(group: str, suffix: str, output_width: int) -> dict[str, Any]:
        weight = _read_tensor(file, f"{group}/W_{suffix}", feature_count, output_width)
        bias = _read_tensor(file, f"{group}/b_{suffix}", output_width)
        return {"weight": np.ascontiguousarray(weight.T, matrix_dtype), "bias": bias}

    table = _read_tensor(file, "char_embed", CHARACTER_VOCABULARY_SIZE, character_width)
    params: dict[str, Any] = {"characters": table}
    for index, (window, filter_count) in enumerate(config.filters):
        kernel = _read_tensor(file, f"CNN/W_cnn_{index}", 1, window, character_width, filter_count)
        weight = np.ascontiguousarray(kernel.reshape(-1, filter_count).T, matrix_dtype)
        params[f"window_{index}"] = {"weight": weight}
        params[f"window_bias_{index}"] = _read_tensor(file, f"CNN/b_cnn_{index}", filter_count)
    for index in range(config.highway_count):
        for name in ("carry", "transform"):
            params[f"{name}_{index}"] = read_linear(f"CNN_high_{index}", name, feature_count)
    if feature_count != config.width:
        params["output"] = read_linear("CNN_proj", "proj", config.width)
    return params


def _read_lstm(
    file: Any, config: ElmoConfig, matrix_dtype: DTypeLike, direction: int, layer_index: int
) -> dict[str, Any]:
    group = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer_index}/LSTMCell"
    gate_width = 4 * config.cell_width
    kernel = _read_tensor(file, f"{group}/W_0", 2 * config.width, gate_width)
    input_weight, recurrent_weight = np.split(kernel, 2)
    projection = _read_tensor(file, f"{group}/W_P_0", config.cell_width, config.width)
    return {
        "inputs": input_weight.astype(matrix_dtype),
        "recurrent": recurrent_weight.astype(matrix_dtype),
        "projection": projection.astype(matrix_dtype),
        "bias": _read_tensor(file, f"{group}/B", gate_width),
    }

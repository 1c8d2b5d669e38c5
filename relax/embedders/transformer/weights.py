"""Reads a `transformers` checkpoint into the encoder's parameter pytrees."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from data_pipelines.errors import UserError
from relax.embedders.transformer.architectures import ARCHITECTURES
from relax.embedders.transformer.encoder import initialize_layer
from relax.pretrained.transformer_config import TransformerConfig
from relax.storage.parameters import Params

_ABSTRACT_KEY = jax.eval_shape(jax.random.key, 0)


def read_embeddings(path: Path, config: TransformerConfig) -> Params:
    """Returns the float32 parameters of the embeddings. Raises `UserError` for an invalid file."""
    ids = jax.ShapeDtypeStruct((1, 1), np.int32)
    embeddings = ARCHITECTURES[config.model_type].build_embeddings(config)
    shapes = jax.eval_shape(embeddings.init, _ABSTRACT_KEY, ids, ids)
    return _read_params(path, config, {None: shapes["params"]}, "float32")[0]


def read_layers(
    path: Path, config: TransformerConfig, layer_indices: range, matrix_dtype: str = "float32"
) -> list[Params]:
    """Returns the parameters of each layer, with matrices of `matrix_dtype` and float32 vectors.

    Raises:
        UserError: The file is corrupt, or lacks a tensor of the shape that `config` implies.
    """
    shapes: dict[int | None, Params] = {
        index: jax.eval_shape(partial(initialize_layer, config=config, index=index), _ABSTRACT_KEY)
        for index in layer_indices
    }
    return _read_params(path, config, shapes, matrix_dtype)


def _read_params(
    path: Path, config: TransformerConfig, shapes: Mapping[int | None, Params], matrix_dtype: str
) -> list[Params]:
    """`shapes` is keyed by layer index, and by None for the embeddings."""
    architecture = ARCHITECTURES[config.model_type]
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            stored_names = {architecture.normalize_tensor_name(name): name for name in names}

            def read_tensor(name: str, shape: tuple[int, ...]) -> NDArray[Any]:
                stored_name = stored_names.get(name)
                if stored_name is None or tuple(file.get_slice(stored_name).get_shape()) != shape:
                    raise SafetensorError(f"it has no tensor {name} of shape {shape}")
                dtype = matrix_dtype if len(shape) == 2 else "float32"
                return file.get_tensor(stored_name).astype(dtype, copy=False)

            def read_tree(layer_index: int | None, tree: Params) -> Params:
                tensors = {
                    key: read_tensor(architecture.get_tensor_name(layer_index, key), leaf.shape)
                    for key, leaf in flatten_dict(tree).items()
                }
                return unflatten_dict(tensors)

            return [read_tree(layer_index, tree) for layer_index, tree in shapes.items()]
    except SafetensorError as error:
        raise UserError(f"The encoder's weights in {path} cannot be read: {error}.") from error

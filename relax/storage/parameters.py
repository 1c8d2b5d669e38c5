"""Parameter trees as nested dictionaries of arrays, and their flat form in safetensors files."""

from collections.abc import Mapping
from typing import Any

from relax.settings import flatten_keys

type Params = dict[str, Any]

_SEPARATOR = "/"


def flatten_params(params: Params) -> dict[str, Any]:
    """Returns the arrays by path, as in `head/scores/weight`."""
    return flatten_keys(params, separator=_SEPARATOR)


def unflatten_params(arrays: Mapping[str, Any]) -> Params:
    """Inverts `flatten_params`."""
    params: Params = {}
    for path, array in arrays.items():
        *parents, name = path.split(_SEPARATOR)
        subtree = params
        for parent in parents:
            subtree = subtree.setdefault(parent, {})
        subtree[name] = array
    return params

"""Stores tuned layers in an eighth of their size, as 4-bit deltas from the pretrained weights.

A matrix becomes `codes`, two to a byte, and `steps`, a quantization step for each row:
weight = pretrained + (code - 7.5) * step. The deltas are small, and so is their rounding error.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relax.storage.parameters import Params

_ZERO_POINT = np.float32(7.5)


def quantize_deltas(tuned: Params, pretrained: Params) -> Params:
    """Returns `tuned` with `codes` and `steps` for each matrix that has an even column count.

    `codes` is `[rows, columns / 2]`, and `steps` is `[rows, 1]`. Other arrays are unchanged.
    """

    def quantize_array(base: NDArray[np.float32], weight: Any) -> Any:
        if base.ndim != 2 or base.shape[1] % 2:
            return weight
        delta = np.asarray(weight) - base
        steps = np.abs(delta).max(axis=1, keepdims=True) / _ZERO_POINT
        codes = np.rint(delta / np.where(steps, steps, 1) + _ZERO_POINT).astype(np.uint8)
        high_nibbles, low_nibbles = np.hsplit(codes, 2)
        return {"codes": high_nibbles << 4 | low_nibbles, "steps": steps}

    return _map_params(quantize_array, pretrained, tuned)


def dequantize_deltas(quantized: Params, pretrained: Params) -> Params:
    """Inverts `quantize_deltas`, to within half a step.

    Raises:
        KeyError, ValueError: the names or shapes of `quantized` do not match `pretrained`.
    """

    def dequantize_array(base: NDArray[np.float32], stored: Any) -> Any:
        if not isinstance(stored, dict):
            return stored
        codes = np.hstack([stored["codes"] >> 4, stored["codes"] & 15])
        return base + (codes - _ZERO_POINT) * stored["steps"]

    return _map_params(dequantize_array, pretrained, quantized)


def _map_params(function: Callable[[Any, Any], Any], pretrained: Any, other: Any) -> Any:
    """Applies `function` to each array of `pretrained` and the subtree of `other` at its path."""
    if not isinstance(pretrained, dict):
        return function(pretrained, other)
    if not isinstance(other, dict) or pretrained.keys() != other.keys():
        raise ValueError(f"expected the parameters {list(pretrained)}")
    return {name: _map_params(function, pretrained[name], other[name]) for name in pretrained}

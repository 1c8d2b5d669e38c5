import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relax.storage.quantization import dequantize_deltas, quantize_deltas
from tests.support import make_random_params


@given(st.integers(1, 5), st.integers(1, 9), st.sampled_from([0, 1e-3, 5]))
def test_error_is_within_a_fifteenth_of_largest_delta_in_row(row_count, column_count, scale):
    shapes = {"weight": np.zeros((row_count, column_count)), "bias": np.zeros(row_count)}
    pretrained = make_random_params(shapes)
    deltas = make_random_params(shapes, seed=1, scale=scale)
    tuned = jax.tree.map(np.add, pretrained, deltas)
    actual = dequantize_deltas(quantize_deltas(tuned, pretrained), pretrained)
    bound = np.abs(deltas["weight"]).max(axis=1, keepdims=True) / 15 + 1e-6
    assert (np.abs(actual["weight"] - tuned["weight"]) <= bound).all()
    assert (actual["bias"] == tuned["bias"]).all()


def test_dequantize_rejects_different_parameter_names():
    with pytest.raises(ValueError, match="weight"):
        dequantize_deltas({"kernel": np.zeros(2)}, {"weight": np.zeros(2)})

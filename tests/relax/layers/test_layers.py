from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from relax.layers.dropout import Dropout
from relax.layers.linear import Linear
from relax.runtime.precision import Precision
from tests.relax.layers.jaxprs import count_barriers, list_padded_row_counts

PADDING_PRECISION = Precision(use_cpu_kernels=True, row_multiple=16)
DROPOUT_RATE = 0.3


def make_linear_arguments(row_count, input_width, output_width):
    """Returns random parameters, inputs and output gradients."""
    random = np.random.default_rng(0)
    shapes = [
        (row_count, input_width),
        (output_width, input_width),
        (output_width,),
        (row_count, output_width),
    ]
    x, weight, bias, output_gradients = (random.normal(size=s).astype("float32") for s in shapes)
    return {"weight": weight, "bias": bias}, x, output_gradients


def apply_linear_with_vjp(precision, params, x, output_gradients):
    layer = Linear(len(params["bias"]), precision)
    y, pullback = jax.vjp(layer.apply, {"params": params}, x)
    variable_gradients, input_gradients = pullback(output_gradients)
    return y, input_gradients, variable_gradients["params"]["weight"]


def assert_linear_equals_numpy(precision, shape, tolerance):
    params, x, output_gradients = arguments = make_linear_arguments(*shape)
    y, input_gradients, weight_gradients = jax.jit(partial(apply_linear_with_vjp, precision))(
        *arguments
    )
    assert y.dtype == input_gradients.dtype == weight_gradients.dtype == np.float32
    x, weight = x.astype("float64"), params["weight"].astype("float64")
    assert_allclose(y, x @ weight.T + params["bias"], atol=tolerance)
    assert_allclose(input_gradients, output_gradients @ weight, atol=tolerance)
    assert_allclose(weight_gradients, output_gradients.T @ x, atol=tolerance)


def trace_linear(precision, row_count):
    arguments = make_linear_arguments(row_count, 5, 4)
    return jax.make_jaxpr(partial(apply_linear_with_vjp, precision))(*arguments).jaxpr


@pytest.mark.parametrize("use_cpu_kernels", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.1)])
@pytest.mark.parametrize("shape", [(6, 5, 4), (1, 5, 4), (6, 5, 1), (9, 1, 9)])
def test_linear_outputs_and_gradients_equal_numpy(use_cpu_kernels, dtype, tolerance, shape):
    assert_linear_equals_numpy(Precision(dtype, use_cpu_kernels), shape, tolerance)


@pytest.mark.parametrize("row_count", [15, 16, 17, 95, 96, 97])
def test_padded_linear_outputs_and_gradients_equal_numpy(row_count):
    assert_linear_equals_numpy(PADDING_PRECISION, (row_count, 5, 4), 1e-5)


@pytest.mark.parametrize(
    ("row_count", "padded_row_count"), [(17, 32), (31, 32), (81, 96), (95, 96)]
)
def test_linear_pads_rows_to_row_multiple(row_count, padded_row_count):
    jaxpr = trace_linear(PADDING_PRECISION, row_count)
    assert list_padded_row_counts(jaxpr) == [(row_count, padded_row_count)]


@pytest.mark.parametrize("row_count", [1, 15, 16, 32, 96, 97])
def test_linear_does_not_pad_small_aligned_or_large_inputs(row_count):
    assert list_padded_row_counts(trace_linear(PADDING_PRECISION, row_count)) == []


@pytest.mark.parametrize(("row_count", "expected_count"), [(96, 3), (97, 1)])
def test_linear_transposes_product_only_up_to_96_rows(row_count, expected_count):
    # The transposed product has two barriers, and the weight gradient has one.
    assert count_barriers(trace_linear(PADDING_PRECISION, row_count)) == expected_count


def apply_dropout_to_ones(seed):
    rngs = {"dropout": jax.random.key(seed)}
    return np.asarray(Dropout(DROPOUT_RATE).apply({}, jnp.ones((400, 512)), rngs=rngs))


def compute_correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_dropout_zeroes_elements_at_its_rate():
    assert (apply_dropout_to_ones(0) == 0).mean() == pytest.approx(DROPOUT_RATE, abs=0.005)


def test_dropout_preserves_mean():
    assert apply_dropout_to_ones(0).mean() == pytest.approx(1, abs=0.01)


def test_dropout_masks_are_uncorrelated_across_keys():
    assert abs(compute_correlation(apply_dropout_to_ones(0), apply_dropout_to_ones(1))) < 0.01


@pytest.mark.parametrize("axis", [0, 1])
def test_dropout_mask_is_uncorrelated_across_adjacent_indices(axis):
    outputs = apply_dropout_to_ones(0)
    assert abs(compute_correlation(outputs, np.roll(outputs, 1, axis=axis))) < 0.01


def test_dropout_without_key_is_identity():
    assert (Dropout(DROPOUT_RATE).apply({}, jnp.ones((400, 512))) == 1).all()

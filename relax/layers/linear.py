"""Matrix products in a given `Precision`. Sums, activations and parameters are float32."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from relax.runtime.precision import Precision

_MAX_TRANSPOSED_ROWS = 96


def _get_einsum_precision(precision: Precision) -> str | None:
    """A CPU never rounds float32 operands, and `highest` makes a one-row product 4 times slower."""
    return "highest" if precision.dtype == "float32" and not precision.use_cpu_kernels else None


def contract_tensors(subscripts: str, left: Array, right: Array, precision: Precision) -> Array:
    """Returns the `einsum` of small float32 operands, which are not cast.

    If `precision.dtype` is bfloat16, an accelerator may use its reduced-precision mode.
    """
    return jnp.einsum(subscripts, left, right, precision=_get_einsum_precision(precision))


def multiply_matrices(subscripts: str, left: Array, right: Array, precision: Precision) -> Array:
    """Returns the float32 `einsum` of large operands, which are cast to `precision.dtype`."""
    return jnp.einsum(
        subscripts,
        left.astype(precision.dtype),
        right.astype(precision.dtype),
        precision=_get_einsum_precision(precision),
        # On a CPU, a bfloat16 product is fast only if it accumulates in float32.
        preferred_element_type=jnp.float32,
    )


def compute_weight_gradient(
    output_gradients: Float[Array, "rows outputs"],
    x: Float[Array, "rows inputs"],
    precision: Precision,
) -> Float[Array, "outputs inputs"]:
    """Returns `output_gradients' x`, the gradient of W in `x W'`."""
    transposed = output_gradients.astype(precision.dtype).T
    if precision.use_cpu_kernels:
        # The barrier keeps XLA from fusing the transpose into the product, a slow kernel. The
        # added axis resets the layout: XLA widens a transposed bfloat16 operand to float32.
        transposed = jax.lax.optimization_barrier(transposed[None])[0]
    return multiply_matrices("or,ri->oi", transposed, x, precision)


def _project_rows(x: Array, weight: Array, precision: Precision) -> Array:
    row_count, row_multiple = len(x), precision.row_multiple
    is_cpu_float32 = precision.use_cpu_kernels and precision.dtype == "float32"
    if row_count > _MAX_TRANSPOSED_ROWS or not is_cpu_float32:
        return multiply_matrices("ri,oi->ro", x, weight, precision)
    # The CPU kernel repacks its right operand on each call, which is a third of the time for one
    # sentence. So this computes `(W x')'`, and the barriers keep XLA from swapping the operands.
    padding_row_count = -row_count % row_multiple if row_count > row_multiple else 0
    columns = jax.lax.optimization_barrier(jnp.pad(x, ((0, padding_row_count), (0, 0))).T)
    product = multiply_matrices("oi,ir->or", weight, columns, precision)
    return jax.lax.optimization_barrier(product).T[:row_count]


def _project_rows_forward(
    x: Array, weight: Array, precision: Precision
) -> tuple[Array, tuple[Array, Array]]:
    residuals = x.astype(precision.dtype), weight.astype(precision.dtype)
    return _project_rows(*residuals, precision), residuals


def _project_rows_backward(
    precision: Precision, residuals: tuple[Array, Array], output_gradients: Array
) -> tuple[Array, Array]:
    x, weight = residuals
    input_gradients = multiply_matrices("ro,oi->ri", output_gradients, weight, precision)
    return input_gradients, compute_weight_gradient(output_gradients, x, precision)


_project_rows_with_vjp = jax.custom_vjp(_project_rows, nondiff_argnums=(2,))
_project_rows_with_vjp.defvjp(_project_rows_forward, _project_rows_backward)


class Linear(nn.Module):
    """A dense layer. W is `[outputs, inputs]`, as in the hub's files, so it loads with no copy."""

    width: int
    precision: Precision
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        """Returns `x W' + b`, with `width` outputs."""
        weight = self.param("weight", nn.initializers.glorot_uniform(), (self.width, x.shape[-1]))
        y = _project_rows_with_vjp(x.reshape(-1, x.shape[-1]), weight, self.precision)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.width,))
        return y.reshape(*x.shape[:-1], self.width)

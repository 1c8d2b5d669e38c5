"""The bidirectional LSTM, MALNet's eq. 4-10."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from relax.layers.linear import Linear, compute_weight_gradient, multiply_matrices
from relax.runtime.precision import Precision

_Carry = tuple[Array, Array]  # the cell state and the hidden state
type Gates = tuple[Array, Array]  # for each direction, [sentences, words, 4 * width]


class _Step(nn.Module):
    """One time step of both directions. The gate order is input, forget, candidate, output."""

    precision: Precision

    def __call__(
        self, carry: _Carry, step_inputs: tuple[Array, Array], recurrent: tuple[Array, Array]
    ) -> tuple[_Carry, Array]:
        cell, hidden = carry
        input_terms, word_mask = step_inputs
        recurrent_terms = [
            multiply_matrices("sh,hg->sg", hidden[direction], weight, self.precision)
            for direction, weight in enumerate(recurrent)
        ]
        gates = input_terms + jnp.stack(recurrent_terms)
        input_gate, forget_gate, candidate, output_gate = jnp.split(gates, 4, axis=-1)
        cell = nn.sigmoid(forget_gate) * cell + nn.sigmoid(input_gate) * jnp.tanh(candidate)
        # The state is zero on padding, so the backward direction starts at the last word.
        cell = word_mask * cell
        hidden = nn.sigmoid(output_gate) * jnp.tanh(cell)
        return (cell, hidden), hidden


def _scan_words(
    input_terms: Array, recurrent: Array, word_mask: Array, precision: Precision
) -> Array:
    """Maps `[words, 2, sentences, 4 * width]` to the hidden states, which are `width` wide."""
    steps = nn.scan(_Step, in_axes=(0, nn.broadcast))(precision, parent=None)
    zeros = jnp.zeros((*input_terms.shape[1:-1], recurrent.shape[-1]))
    weights = tuple(matrix.T.astype(precision.dtype) for matrix in recurrent)
    _, hidden = steps.apply({}, (zeros, zeros), (input_terms, word_mask), weights)
    return jnp.asarray(hidden)


def _scan_words_forward(
    input_terms: Array, recurrent: Array, word_mask: Array, precision: Precision
) -> tuple[Array, tuple]:
    scan_inputs = partial(
        _scan_words, recurrent=recurrent, word_mask=word_mask, precision=precision
    )
    hidden, pullback = jax.vjp(scan_inputs, input_terms)
    return hidden, (hidden, pullback)


def _scan_words_backward(
    precision: Precision, residuals: tuple, output_gradients: Array
) -> tuple[Array, Array, None]:
    """Computes the recurrent weights' gradient in one product after the loop, not one per step."""
    hidden, pullback = residuals
    (gate_gradients,) = pullback(output_gradients)

    def flatten_steps(x: Array) -> Array:
        return x.swapaxes(0, 1).reshape(-1, x.shape[-1])  # the sharded axis, `sentences`, is first

    recurrent_gradients = [
        compute_weight_gradient(
            flatten_steps(gate_gradients[1:, direction]),
            flatten_steps(hidden[:-1, direction]),
            precision,
        )
        for direction in (0, 1)
    ]
    return gate_gradients, jnp.stack(recurrent_gradients), None


_scan_words_with_vjp = jax.custom_vjp(_scan_words, nondiff_argnums=(3,))
_scan_words_with_vjp.defvjp(_scan_words_forward, _scan_words_backward)


class Blstm(nn.Module):
    """Both directions run in one scan, and the inputs are projected before it."""

    width: int
    precision: Precision

    def setup(self) -> None:
        shape = (2, 4 * self.width, self.width)
        initializer = nn.initializers.glorot_uniform(batch_axis=0)
        self.recurrent = self.param("recurrent", initializer, shape)
        self.forward = Linear(4 * self.width, self.precision)
        self.backward = Linear(4 * self.width, self.precision)

    def __call__(
        self, x: Float[Array, "sentences words inputs"], word_mask: Bool[Array, "sentences words"]
    ) -> Float[Array, "sentences words both_directions"]:
        """Returns the forward and the backward hidden states, concatenated to `2 * width`."""
        return self.run_recurrence(self.project_inputs(x), word_mask)

    def project_inputs(self, x: Float[Array, "sentences words inputs"]) -> Gates:
        """Returns the input terms of each direction's gates, with a forget bias of 1."""
        forget_bias = jnp.repeat(jnp.array([0.0, 1.0, 0.0, 0.0]), self.width)
        return self.forward(x) + forget_bias, self.backward(x) + forget_bias

    def run_recurrence(
        self, gates: Gates, word_mask: Bool[Array, "sentences words"]
    ) -> Float[Array, "sentences words both_directions"]:
        """Returns the hidden states. Each contiguous range of `word_mask` starts from zeros."""
        mask = word_mask[..., None].astype(jnp.float32)
        hidden = _scan_words_with_vjp(
            _stack_directions(*gates), self.recurrent, _stack_directions(mask, mask), self.precision
        )
        return jnp.concatenate([hidden[:, 0], hidden[::-1, 1]], axis=-1).swapaxes(0, 1)


def _stack_directions(forward: Array, backward: Array) -> Array:
    """Returns `[words, 2, sentences, width]`, with the words of `backward` reversed."""
    return jnp.stack([forward.swapaxes(0, 1), backward.swapaxes(0, 1)[::-1]], axis=1)

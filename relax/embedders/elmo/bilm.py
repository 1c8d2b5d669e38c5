"""The Flax layers of ELMo's bidirectional language model (Peters et al. 2018)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from relax.layers.linear import Linear, multiply_matrices
from relax.pretrained.elmo_config import CHARACTER_VOCABULARY_SIZE, ElmoConfig
from relax.runtime.precision import Precision

type LstmState = tuple[Array, Array]  # the cell state and the projected hidden state


class WordEncoder(nn.Module):
    """Max-pooled convolutions over a word's bytes, then highway layers and a projection."""

    config: ElmoConfig
    precision: Precision

    @nn.compact
    def __call__(self, characters: Int[Array, "words characters"]) -> Float[Array, "words width"]:
        """Returns the context-independent vector of each word."""
        config, precision, length = self.config, self.precision, characters.shape[1]
        table_shape = (CHARACTER_VOCABULARY_SIZE, config.character_width)
        x = self.param("characters", nn.initializers.normal(), table_shape)[characters]
        features = []
        for index, (window, filter_count) in enumerate(config.filters):
            taps = [x[:, tap : length - window + 1 + tap] for tap in range(window)]
            convolution = Linear(filter_count, precision, use_bias=False, name=f"window_{index}")
            bias = self.param(f"window_bias_{index}", nn.initializers.zeros, (filter_count,))
            features.append(convolution(jnp.concatenate(taps, axis=-1)).max(axis=1) + bias)
        x = getattr(nn, config.activation)(jnp.concatenate(features, axis=-1))
        for index in range(config.highway_count):
            gate = nn.sigmoid(Linear(x.shape[-1], precision, name=f"carry_{index}")(x))
            transformed = nn.relu(Linear(x.shape[-1], precision, name=f"transform_{index}")(x))
            x = gate * transformed + (1 - gate) * x
        if x.shape[-1] == config.width:
            return x
        return Linear(config.width, precision, name="output")(x)


class ProjectedLstm(nn.Module):
    """One direction of one layer (Sak et al. 2014), with TensorFlow's gate order."""

    config: ElmoConfig
    precision: Precision

    @nn.compact
    def __call__(
        self,
        state: LstmState,
        x: Float[Array, "lanes steps width"],
        start_mask: Bool[Array, "lanes steps"],
    ) -> tuple[LstmState, Float[Array, "lanes steps width"]]:
        """Returns the final state and the output of each step.

        A lane is a concatenation of sentences. The state is reset where `start_mask` is true.
        """
        config, precision = self.config, self.precision
        gate_width = 4 * config.cell_width
        initializer = nn.initializers.glorot_uniform()
        input_weight = self.param("inputs", initializer, (config.width, gate_width))
        recurrent_weight = self.param("recurrent", initializer, (config.width, gate_width))
        projection = self.param("projection", initializer, (config.cell_width, config.width))
        bias = self.param("bias", nn.initializers.zeros, (gate_width,))

        def run_step(state: LstmState, step_inputs: tuple[Array, Array]) -> tuple[LstmState, Array]:
            input_term, is_start = step_inputs
            cell, hidden = (jnp.where(is_start[:, None], 0, array) for array in state)
            gates = input_term + bias
            gates += multiply_matrices("lw,wg->lg", hidden, recurrent_weight, precision)
            input_gate, candidate, forget_gate, output_gate = jnp.split(gates, 4, axis=-1)
            cell = nn.sigmoid(forget_gate + 1) * cell + nn.sigmoid(input_gate) * jnp.tanh(candidate)
            cell = jnp.clip(cell, -config.cell_clip, config.cell_clip)
            hidden = nn.sigmoid(output_gate) * jnp.tanh(cell)
            hidden = multiply_matrices("lc,cw->lw", hidden, projection, precision)
            hidden = jnp.clip(hidden, -config.projection_clip, config.projection_clip)
            return (cell, hidden), hidden

        input_terms = multiply_matrices("slw,wg->slg", x.swapaxes(0, 1), input_weight, precision)
        state, outputs = jax.lax.scan(run_step, state, (input_terms, start_mask.T))
        return state, outputs.swapaxes(0, 1)

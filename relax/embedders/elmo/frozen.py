"""ELMo's frozen stage, from character ids to the outputs of all its layers."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from data_pipelines.batching.lanes import assign_lanes
from data_pipelines.batching.packing import round_up_to_power_of_two
from data_pipelines.features.tokenizers import PADDING_CHARACTER
from relax.embedders.elmo.bilm import LstmState, ProjectedLstm, WordEncoder
from relax.pretrained.elmo_config import ElmoConfig
from relax.pretrained.elmo_weights import read_weights
from relax.runtime.precision import Precision
from relax.runtime.sharding import Shardings
from relax.storage.parameters import Params

_WORD_CHUNK_SIZE = 256  # per device
_STEP_CHUNK_SIZE = 8
_SHORT_WORD_LENGTH = 24  # in characters; a chunk of short words is truncated to it


class Bilm:
    """The language model. The weights are read on first use, so cache hits never load them."""

    def __init__(self, weights_path: Path, config: ElmoConfig, precision: Precision) -> None:
        self._weights_path = weights_path
        self._config = config
        self._precision = precision

    @cached_property
    def _params(self) -> tuple[Params, list[list[Params]]]:
        params = read_weights(self._weights_path, self._config, self._precision.dtype)
        return jax.device_put(params, Shardings.from_local_devices().replicated)

    def __call__(self, sentences: Sequence[NDArray[np.int32]]) -> NDArray[np.float32]:
        """Returns `[words, 1 + 2 * layer_count, width]` for the concatenated `sentences`.

        Axis 1 is the context-independent vector, then each layer's forward and backward output.
        Each sentence is `[words, characters]`, and starts from a zero state.

        Raises:
            UserError: The weights cannot be read.
        """
        config = self._config
        lengths = np.array([len(sentence) for sentence in sentences])
        outputs = np.empty((lengths.sum(), 1 + 2 * config.layer_count, config.width), np.float32)
        outputs[:, 0] = self._encode_words(np.concatenate(sentences))
        lanes = assign_lanes(lengths, jax.local_device_count(), _STEP_CHUNK_SIZE)
        for direction, word_indices in enumerate((lanes.forward, lanes.backward)):
            layers = self._run_lstms(direction, outputs[word_indices, 0], lanes.starts)
            word_mask = word_indices >= 0
            outputs[word_indices[word_mask], 1 + direction :: 2] = layers[word_mask]
        return outputs

    def _encode_words(self, characters: NDArray[np.int32]) -> NDArray[np.float32]:
        """Returns `[words, width]`. Each unique word is encoded once, in chunks by length."""
        word_bytes = characters.view(f"V{characters[0].nbytes}").ravel()
        _, first_indices, inverse = np.unique(word_bytes, return_index=True, return_inverse=True)
        unique_words = characters[first_indices]
        # After one window that is all padding, more padding cannot change the maximum.
        max_window = max(window for window, _ in self._config.filters)
        min_lengths = (unique_words != PADDING_CHARACTER).sum(axis=1) + max_window
        device_count = jax.local_device_count()
        words_per_device = round_up_to_power_of_two(-(-len(unique_words) // device_count))
        chunk_size = device_count * min(_WORD_CHUNK_SIZE, words_per_device)
        word_params, _ = self._params
        order = np.argsort(min_lengths)
        chunk_outputs = []
        for indices in np.split(order, range(chunk_size, len(order), chunk_size)):
            is_short = min_lengths[indices].max() <= _SHORT_WORD_LENGTH
            length = _SHORT_WORD_LENGTH if is_short else characters.shape[1]
            chunk = _shard_arrays(unique_words[np.resize(indices, chunk_size), :length])
            vectors = _apply_word_encoder(self._config, self._precision, word_params, chunk)
            chunk_outputs.append(vectors)
        sorted_vectors = np.concatenate(chunk_outputs)[: len(order)]
        return sorted_vectors[np.argsort(order)[inverse]]

    def _run_lstms(
        self, direction: int, x: NDArray[np.float32], start_mask: NDArray[np.bool_]
    ) -> NDArray[np.float32]:
        """Returns `[lanes, steps, layers, width]`. Chunking lets one program run any length."""
        config = self._config
        _, lstm_params = self._params
        state_widths = (config.cell_width, config.width)
        zero_state = tuple(np.zeros((len(x), width), np.float32) for width in state_widths)
        states = [_shard_arrays(zero_state)] * config.layer_count
        chunk_outputs = []
        for first_step in range(0, x.shape[1], _STEP_CHUNK_SIZE):
            steps = slice(first_step, first_step + _STEP_CHUNK_SIZE)
            y, chunk_mask = _shard_arrays([x[:, steps], start_mask[:, steps]])
            layer_outputs = []
            for index, params in enumerate(lstm_params[direction]):
                skip_weight = float(config.skip_connections and index > 0)
                states[index], y = _apply_lstm(
                    config, self._precision, params, states[index], y, chunk_mask, skip_weight
                )
                layer_outputs.append(y)
            chunk_outputs.append(layer_outputs)
        return np.concatenate([np.stack(outputs, axis=2) for outputs in chunk_outputs], axis=1)


def _shard_arrays(arrays: Any) -> Any:
    return jax.device_put(arrays, Shardings.from_local_devices().by_sentence)


@partial(jax.jit, static_argnums=(0, 1))
def _apply_word_encoder(
    config: ElmoConfig, precision: Precision, params: Params, characters: Array
) -> Any:
    return WordEncoder(config, precision).apply({"params": params}, characters)


@partial(jax.jit, static_argnums=(0, 1))
def _apply_lstm(
    config: ElmoConfig,
    precision: Precision,
    params: Params,
    state: LstmState,
    x: Array,
    start_mask: Array,
    skip_weight: float,
) -> tuple[LstmState, Array]:
    state, y = ProjectedLstm(config, precision).bind({"params": params})(state, x, start_mask)
    return state, y + skip_weight * x

"""ELMo's language model in PyTorch, for prediction.

`torch.nn.LSTM` can neither clip nor use oneDNN with a projection, so the recurrence is an explicit
loop, as in AllenNLP. Unlike AllenNLP, this encodes each distinct word once, projects the inputs
before the loop, and computes no padding.
"""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pack_sequence

from relax.pretrained.elmo_config import ElmoConfig
from relax.pretrained.elmo_weights import read_weights

_SENTENCE_BATCH_SIZE = 128
_WORD_BATCH_SIZE = 256


class TorchElmo:
    """The PyTorch counterpart of `Bilm`. `dtype` is `float32` or `bfloat16`."""

    def __init__(self, weights_path: Path, config: ElmoConfig, dtype: str) -> None:
        self._config = config
        self._word_params, self._lstm_params = jax.tree.map(
            lambda array: torch.from_numpy(array).to(getattr(torch, dtype)),
            read_weights(weights_path, config, "float32"),
        )

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[np.ndarray]) -> Tensor:
        """Returns `[words, 1 + 2 * layers, width]` for sentences of shape `[words, characters]`."""
        characters = torch.from_numpy(np.concatenate(sentences))
        distinct_words, inverse = characters.unique(return_inverse=True, dim=0)
        x = torch.cat(list(map(self._encode_words, distinct_words.split(_WORD_BATCH_SIZE))))
        x = x[inverse]
        outputs = x[:, None].repeat(1, 1 + 2 * self._config.layer_count, 1)
        lengths = [len(sentence) for sentence in sentences]
        word_indices = sorted(torch.arange(len(x)).split(lengths), key=len, reverse=True)
        for start in range(0, len(word_indices), _SENTENCE_BATCH_SIZE):
            batch = word_indices[start : start + _SENTENCE_BATCH_SIZE]
            for direction, layers in enumerate(self._lstm_params):
                packed = pack_sequence([row.flip(0) if direction else row for row in batch])
                y = x[packed.data]
                for index, params in enumerate(layers):
                    output = self._apply_lstm(params, y, packed.batch_sizes.tolist())
                    y = output + y if index and self._config.skip_connections else output
                    outputs[packed.data, 1 + 2 * index + direction] = y
        return outputs

    def _encode_words(self, characters: Tensor) -> Tensor:
        params, features = self._word_params, []
        x = params["characters"][characters].transpose(1, 2)
        for index, (window, filter_count) in enumerate(self._config.filters):
            kernel = params[f"window_{index}"]["weight"].view(filter_count, window, -1)
            maxima = functional.conv1d(x, kernel.transpose(1, 2)).amax(-1)
            features.append(maxima + params[f"window_bias_{index}"])
        x = torch.cat(features, -1).relu()
        for index in range(self._config.highway_count):
            gate = functional.linear(x, **params[f"carry_{index}"]).sigmoid()
            x = torch.lerp(x, functional.linear(x, **params[f"transform_{index}"]).relu(), gate)
        return functional.linear(x, **params["output"])

    def _apply_lstm(self, params: dict[str, Tensor], x: Tensor, batch_sizes: list[int]) -> Tensor:
        config, outputs = self._config, []
        cell = x.new_zeros(batch_sizes[0], config.cell_width)
        hidden = x.new_zeros(batch_sizes[0], config.width)
        for gates in torch.addmm(params["bias"], x, params["inputs"]).split(batch_sizes):
            i, g, f, o = gates.addmm_(hidden[: len(gates)], params["recurrent"]).chunk(4, -1)
            cell = (f.add_(1).sigmoid_() * cell[: len(gates)]).addcmul_(i.sigmoid_(), g.tanh_())
            cell.clamp_(-config.cell_clip, config.cell_clip)
            hidden = (o.sigmoid_() * cell.tanh()) @ params["projection"]
            outputs.append(hidden.clamp_(-config.projection_clip, config.projection_clip))
        return torch.cat(outputs)

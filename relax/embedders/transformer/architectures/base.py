"""The interface of an encoder architecture, for both stages and the weight reader."""

from abc import ABC, abstractmethod

import flax.linen as nn

from relax.pretrained.transformer_config import TransformerConfig
from relax.runtime.precision import Precision


class EncoderArchitecture(ABC):
    """The Flax modules and checkpoint names of the encoders in `model_types`.

    Each model type also has a parser in `relax.pretrained.transformer_config.CONFIG_PARSERS`.
    """

    model_types: tuple[str, ...]

    @abstractmethod
    def build_embeddings(self, config: TransformerConfig) -> nn.Module:
        """Returns a module from `(ids, positions)` to `[rows, tokens, width]`.

        `positions` count from 0 in each sentence; the module converts them to its position ids.
        """

    @abstractmethod
    def build_layer(
        self, config: TransformerConfig, index: int, precision: Precision, dropout: float = 0.0
    ) -> nn.Module:
        """Returns layer `index`, which maps `(x, attention_mask, queries)` to one vector per query.

        It has no parent. Layers of the same structure compare equal, and so are compiled once.
        """

    @abstractmethod
    def get_tensor_name(self, layer_index: int | None, key: tuple[str, ...]) -> str:
        """Returns the normalized checkpoint name of the parameter at the Flax path `key`.

        `layer_index` is None for a parameter of the embeddings.
        """

    @abstractmethod
    def normalize_tensor_name(self, name: str) -> str:
        """Maps each spelling of a checkpoint's tensor name to that of `get_tensor_name`."""

"""BERT (Devlin et al. 2019), RoBERTa (Liu et al. 2019), XLM-R and DistilBERT, in Flax."""

import re
from typing import override

import flax.linen as nn
import jax
from jax import Array
from jaxtyping import Bool, Float, Int

from relax.embedders.transformer.architectures.base import EncoderArchitecture
from relax.layers.attention import SelfAttention
from relax.layers.dropout import Dropout
from relax.layers.linear import Linear
from relax.pretrained.transformer_config import TransformerConfig
from relax.runtime.precision import Precision

_DISTILBERT_NAMES = {
    "transformer.layer": "encoder.layer",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
}
_CHECKPOINT_NAMES = {
    "pieces": "word_embeddings.weight",
    "positions": "position_embeddings.weight",
    "token_types": "token_type_embeddings.weight",
    "norm": "LayerNorm",
    "attention.query": "attention.self.query",
    "attention.key": "attention.self.key",
    "attention.value": "attention.self.value",
    "attention.output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "reduce": "output.dense",
    "output_norm": "output.LayerNorm",
}


class Embeddings(nn.Module):
    """The normalized sum of the token, token type and position embeddings."""

    config: TransformerConfig

    @nn.compact
    def __call__(
        self, ids: Int[Array, "rows tokens"], positions: Int[Array, "rows tokens"]
    ) -> Float[Array, "rows tokens width"]:
        """Returns the input of the first layer. `positions` count from 0 in each sentence."""
        config = self.config

        def create_table(name: str, row_count: int) -> Array:
            return self.param(name, nn.initializers.normal(0.02), (row_count, config.width))

        x = create_table("pieces", config.vocabulary_size)[ids]
        if config.token_type_count:
            x += create_table("token_types", config.token_type_count)[0]
        x += create_table("positions", config.position_count)[positions + config.first_position]
        return nn.LayerNorm(config.epsilon, name="norm")(x)


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward block, each with a residual and a LayerNorm after it."""

    config: TransformerConfig
    precision: Precision
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "rows tokens width"],
        attention_mask: Bool[Array, " rows #queries tokens"],
        queries: Float[Array, "rows queries width"] | None = None,
    ) -> Float[Array, "rows queries width"]:
        """Returns one output for each of `queries`, which defaults to `x`."""
        config, precision = self.config, self.precision
        dropout = Dropout(self.dropout)
        queries = x if queries is None else queries
        attention = SelfAttention(config.head_count, precision, name="attention")
        attended = attention(x, attention_mask, queries)
        x = nn.LayerNorm(config.epsilon, name="attention_norm")(queries + dropout(attended))
        hidden = Linear(config.inner_width, precision, name="expand")(x)
        hidden = hidden * 0.5 * (1 + jax.lax.erf(hidden * 0.5**0.5))  # exact GELU
        output = Linear(config.width, precision, name="reduce")(hidden)
        return nn.LayerNorm(config.epsilon, name="output_norm")(x + dropout(output))


class Bert(EncoderArchitecture):
    """Post-norm layers over learned absolute position embeddings."""

    model_types = ("bert", "roberta", "xlm-roberta", "distilbert")

    @override
    def build_embeddings(self, config: TransformerConfig) -> nn.Module:
        return Embeddings(config, parent=None)

    @override
    def build_layer(
        self, config: TransformerConfig, index: int, precision: Precision, dropout: float = 0.0
    ) -> nn.Module:
        return EncoderLayer(config, precision, dropout, parent=None)

    @override
    def get_tensor_name(self, layer_index: int | None, key: tuple[str, ...]) -> str:
        prefix = "embeddings" if layer_index is None else f"encoder.layer.{layer_index}"
        module_path, suffix = (key, ()) if len(key) == 1 else (key[:-1], key[-1:])
        module_name = _CHECKPOINT_NAMES[".".join(module_path)]
        return self.normalize_tensor_name(".".join([prefix, module_name, *suffix]))

    @override
    def normalize_tensor_name(self, name: str) -> str:
        """Strips a task model's prefix, and maps DistilBERT's and LayerNorm's names to BERT's."""
        name = re.sub(r"^(bert|roberta|distilbert)\.", "", name)
        for distilbert_name, bert_name in _DISTILBERT_NAMES.items():
            name = name.replace(distilbert_name, bert_name)
        name = re.sub(r"\.(gamma|scale)$", ".weight", name)
        return re.sub(r"\.beta$", ".bias", name)

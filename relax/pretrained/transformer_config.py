"""Parses a `transformers` config.json by its `model_type`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_pipelines.errors import UserError

_BERT_SUPPORTED_VALUES = {
    "hidden_act": ("gelu",),
    "position_embedding_type": ("absolute",),
    "is_decoder": (False,),
}
# DistilBERT has BERT's hyperparameters under other keys.
_DISTILBERT_KEYS = {
    "n_layers": "num_hidden_layers",
    "dim": "hidden_size",
    "n_heads": "num_attention_heads",
    "hidden_dim": "intermediate_size",
    "activation": "hidden_act",
}


@dataclass(frozen=True)
class TransformerConfig:
    """An encoder's hyperparameters. An architecture that has more of them subclasses this."""

    layer_count: int
    width: int
    head_count: int
    inner_width: int
    vocabulary_size: int
    position_count: int
    first_position: int  # RoBERTa starts at its padding id plus 1
    token_type_count: int  # DistilBERT has none
    epsilon: float
    model_type: str = "bert"  # selects the `EncoderArchitecture`

    @property
    def max_tokens(self) -> int:
        """The maximum token count of a sentence, with its special tokens."""
        return self.position_count - self.first_position


def _validate_values(config: Mapping[str, Any], supported: Mapping[str, tuple[Any, ...]]) -> None:
    for key, values in supported.items():
        if config.get(key, values[0]) not in values:
            raise UserError(f"its {key} is {config[key]!r}, not {' or '.join(map(str, values))}")


def _parse_bert(config: Mapping[str, Any], first_position: int = 0) -> TransformerConfig:
    _validate_values(config, _BERT_SUPPORTED_VALUES)
    return TransformerConfig(
        layer_count=config["num_hidden_layers"],
        width=config["hidden_size"],
        head_count=config["num_attention_heads"],
        inner_width=config["intermediate_size"],
        vocabulary_size=config["vocab_size"],
        position_count=config["max_position_embeddings"],
        first_position=first_position,
        token_type_count=config["type_vocab_size"],
        epsilon=config.get("layer_norm_eps", 1e-12),
        model_type=config["model_type"],
    )


def _parse_roberta(config: Mapping[str, Any]) -> TransformerConfig:
    return _parse_bert(config, first_position=config["pad_token_id"] + 1)


def _parse_distilbert(config: Mapping[str, Any]) -> TransformerConfig:
    renamed = {_DISTILBERT_KEYS.get(key, key): value for key, value in config.items()}
    return _parse_bert(renamed | {"type_vocab_size": 0})


CONFIG_PARSERS: dict[str, Callable[[Mapping[str, Any]], TransformerConfig]] = {
    "bert": _parse_bert,
    "roberta": _parse_roberta,
    "xlm-roberta": _parse_roberta,
    "distilbert": _parse_distilbert,
}


def read_config(path: Path) -> TransformerConfig:
    """Parses the config.json at `path`. Raises `UserError` for an unsupported encoder."""
    try:
        config = json.loads(path.read_bytes())
        _validate_values(config, {"model_type": tuple(CONFIG_PARSERS)})
        return CONFIG_PARSERS[config["model_type"]](config)
    except (ValueError, KeyError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} does not describe a supported encoder: {cause}.") from error

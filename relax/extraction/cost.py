"""Estimates the cost of running a model. The unit is one token through the encoder."""

from functools import lru_cache

from data_pipelines.features.tokenizers import Tokenizer
from data_pipelines.text.words import split_words

_CHARACTERS_PER_TOKEN = 6
# The head's cost for one pair and one token, relative to the encoder's cost for one token.
_RELATIVE_HEAD_COST = 0.02


def estimate_text_cost(text: str, tokenizer: Tokenizer) -> int:
    """Returns the approximate token count of `text`, capped at the encoder's input length."""
    prefix = text[: tokenizer.max_tokens * _CHARACTERS_PER_TOKEN]
    return min(_estimate_token_count(prefix), tokenizer.max_tokens)


def estimate_pair_cost(text: str, tokenizer: Tokenizer) -> float:
    """Returns the cost of one more pair in `text`. With markers, each pair is encoded again."""
    factor = _RELATIVE_HEAD_COST if tokenizer.markers.shares_encoding else 1
    return factor * estimate_text_cost(text, tokenizer)


@lru_cache(maxsize=16)  # consecutive pairs have the same text
def _estimate_token_count(text: str) -> int:
    return max(len(split_words(text).texts), len(text) // _CHARACTERS_PER_TOKEN)

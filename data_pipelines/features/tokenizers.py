"""Converts words to token ids, with the token range of each word."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer as HubTokenizer

from data_pipelines.errors import UserError
from data_pipelines.features.markers import NO_MARKERS, MarkerStrategy
from data_pipelines.text.words import Words

MAX_WORDS = 1024  # for embedders with no length limit, since attention is quadratic in length
WORD_CHARACTERS = 50
_SENTENCE_START, _SENTENCE_END, _WORD_START, _WORD_END, PADDING_CHARACTER = range(256, 261)


class Tokenization(NamedTuple):
    """The tokens of one sentence.

    Attributes:
        ids: `[tokens, ...]`, including special tokens.
        word_ranges: `[words, 2]`: each word's start and exclusive end among the kept tokens.
        vocabulary_indices: `[words]`: rows of the embedder's trainable table, if it has one.
        kept_indices: The tokens that are kept after the frozen stage, or None for all.
        first_word_index: The index in the text of the first word of `word_ranges`.
    """

    ids: NDArray[np.int32]
    word_ranges: NDArray[np.int32]
    vocabulary_indices: NDArray[np.int32] = np.zeros(0, np.int32)
    kept_indices: NDArray[np.intp] | None = None
    first_word_index: int = 0

    @property
    def kept_count(self) -> int:
        """The number of tokens after the frozen stage."""
        return len(self.ids if self.kept_indices is None else self.kept_indices)


class Tokenizer(Protocol):
    """Tokenizes sentences for one embedder. It never truncates to `max_tokens`."""

    max_tokens: int  # in one sentence
    markers: MarkerStrategy
    context_words: int  # kept on each side of a marked pair after the frozen stage; 0 for all

    def __call__(self, sentences: Sequence[Words]) -> list[Tokenization]: ...


def make_single_token_ranges(word_count: int, start: int = 0) -> NDArray[np.int32]:
    """Returns `[word_count, 2]` token ranges of one token a word, from token `start`."""
    return np.arange(word_count, dtype=np.int32)[:, None] + np.array([start, start + 1], np.int32)


class CharacterTokenizer:
    """ELMo's tokenizer. A token is a word: its first 48 bytes, between two delimiters."""

    max_tokens = MAX_WORDS
    markers = NO_MARKERS
    context_words = 0

    def __call__(self, sentences: Sequence[Words]) -> list[Tokenization]:
        return [self._tokenize_words(words.texts) for words in sentences]

    def _tokenize_words(self, words: list[str]) -> Tokenization:
        normalized = (unicodedata.normalize("NFC", word) for word in words)
        encoded = (word.encode()[: WORD_CHARACTERS - 2] for word in normalized)
        ids = np.full((len(words) + 2, WORD_CHARACTERS), PADDING_CHARACTER, np.int32)
        for row, word in zip(ids, [[_SENTENCE_START], *encoded, [_SENTENCE_END]], strict=True):
            row[: len(word) + 2] = [_WORD_START, *word, _WORD_END]
        return Tokenization(ids, make_single_token_ranges(len(words), start=1))


class SubwordTokenizer:
    """Wraps a transformer's tokenizer. Raises `UserError` if a `tokenizer.json` is invalid."""

    def __init__(
        self,
        tokenizer: HubTokenizer | Path,
        max_tokens: int,
        markers: MarkerStrategy = NO_MARKERS,
        context_words: int = 0,
    ) -> None:
        self._tokenizer = _read_tokenizer(tokenizer) if isinstance(tokenizer, Path) else tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        # "<s>" or "[SEP]" in a user's sentence is text, not a control token.
        self._tokenizer.encode_special_tokens = True
        self.max_tokens = max_tokens
        self.markers = markers
        self.context_words = context_words

    def __call__(self, sentences: Sequence[Words]) -> list[Tokenization]:
        normalized = [_normalize_text(words) for words in sentences]
        encodings = self._tokenizer.encode_batch([text for text, _ in normalized])
        tokenizations = []
        for (_, spans), encoding in zip(normalized, encodings, strict=True):
            text_indices = np.flatnonzero(np.equal(encoding.special_tokens_mask, 0))
            offsets = np.array(encoding.offsets, np.int32).reshape(-1, 2)[text_indices]
            first = np.searchsorted(offsets[:, 1], spans[:, 0], side="right")
            end = np.searchsorted(offsets[:, 0], spans[:, 1], side="left")
            prefix_length = text_indices[0] if len(text_indices) else 0
            word_ranges = (np.stack([first, end], axis=1) + prefix_length).astype(np.int32)
            tokenizations.append(Tokenization(np.array(encoding.ids, np.int32), word_ranges))
        return tokenizations


def _read_tokenizer(path: Path) -> HubTokenizer:
    try:
        return HubTokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises the base class
        raise UserError(f"{path} is not a tokenizer file: {error}") from error


def _normalize_text(words: Words) -> tuple[str, NDArray[np.int32]]:
    """Returns the text in NFC with single spaces, and the `[words, 2]` offsets of its words.

    Byte-level tokenizers emit tokens for extra spaces and combining accents, which would otherwise
    change the prediction.
    """
    parts, spans, length = [], [], 0
    for index, word in enumerate(words.texts):
        if index and words.starts[index] > words.ends[index - 1]:
            parts.append(" ")
            length += 1
        parts.append(unicodedata.normalize("NFC", word))
        spans.append((length, length + len(parts[-1])))
        length += len(parts[-1])
    return "".join(parts), np.array(spans, np.int32).reshape(-1, 2)

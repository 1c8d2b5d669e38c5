"""Splits text into words, independently of any entities, and maps spans to words."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_SPACE = r"\s\x1c-\x1f"  # the characters that `str.strip` removes
_WORD = regex.compile(
    rf"[\w--[{_UNSPACED}]]+|['\u2019](?:s|t|d|m|re|ve|ll)\b|[^{_SPACE}]", regex.V1
)
_WORD_INTERIOR = regex.compile(rf"(?<=[\w--[{_UNSPACED}]])[\w--[{_UNSPACED}]]", regex.V1)


class Words(NamedTuple):
    """Words with their character offsets. A punctuation mark or a Han character is one word."""

    texts: list[str]
    starts: list[int]
    ends: list[int]

    def find_word_range(self, start: int, end: int) -> tuple[int, int]:
        """Returns the first index and the exclusive end of the words that overlap `start:end`."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)

    def slice_words(self, indices: slice) -> Words:
        """Returns the words at `indices`, with unchanged offsets."""
        return Words(self.texts[indices], self.starts[indices], self.ends[indices])


def splits_word(text: str, start: int, end: int) -> bool:
    """Returns whether `start` or `end` is inside a word of `text`."""
    return bool(_WORD_INTERIOR.match(text, start) or _WORD_INTERIOR.match(text, end))


def split_words(text: str) -> Words:
    """Returns the words of `text` with their offsets."""
    matches = list(_WORD.finditer(text))
    return Words([m[0] for m in matches], [m.start() for m in matches], [m.end() for m in matches])

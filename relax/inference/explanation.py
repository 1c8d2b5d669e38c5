"""A label's attribution to each word, and its rendering as HTML and terminal text."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

type Color = tuple[int, ...]  # red, green and blue

_POSITIVE_COLOR = (255, 150, 40)  # orange
_NEGATIVE_COLOR = (90, 160, 255)  # blue


@dataclass(frozen=True)
class Word:
    """`attribution` is positive if the word supports the label. Only MALNet sets the last two."""

    text: str
    is_entity: bool
    attribution: float
    filter_weight: float | None = None
    is_key_word: bool | None = None


@dataclass(frozen=True)
class Explanation:
    """`channels` has each score channel's share of the label's margin over the mean score."""

    words: tuple[Word, ...]
    channels: dict[str, float]

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Explanation:
        """Inverts `to_json`."""
        return cls(tuple(Word(**word) for word in document["words"]), document["channels"])

    def to_json(self) -> dict[str, Any]:
        """Returns the fields, without those that are None."""
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None})

    def to_html(self) -> str:
        """Returns a colored `<span>` for each word. Entities are bold, and key words underlined."""
        return " ".join(
            f'<span style="color:black;background:rgb{color}'
            f"{';font-weight:bold' * word.is_entity}"
            f'{";text-decoration:underline" * bool(word.is_key_word)}">'
            f"{html.escape(word.text)}</span>"
            for word, color in self._compute_colors()
        )

    def to_terminal(self) -> str:
        """Returns the styling of `to_html` as ANSI escape sequences."""
        return " ".join(
            f"\x1b[30;48;2;{';'.join(map(str, color))}{';1' * word.is_entity}"
            f"{';4' * bool(word.is_key_word)}m{escape_control_characters(word.text)}\x1b[0m"
            for word, color in self._compute_colors()
        )

    def _compute_colors(self) -> Iterator[tuple[Word, Color]]:
        """Interpolates from white at 0 to the full color at the largest absolute attribution."""
        scale = max(abs(word.attribution) for word in self.words) or 1
        for word in self.words:
            color = _POSITIVE_COLOR if word.attribution > 0 else _NEGATIVE_COLOR
            yield word, tuple(round(255 + (c - 255) * abs(word.attribution) / scale) for c in color)


def escape_control_characters(text: str) -> str:
    """Replaces unprintable characters except newlines, so that input cannot control a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "\ufffd" for char in text)

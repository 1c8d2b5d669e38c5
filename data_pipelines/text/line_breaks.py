"""Distinguishes hard wraps from the line breaks that end a heading, a list item or a row."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, pairwise

import regex

from data_pipelines.text.lexicon import load_lexicon

# The range of plausible wrap widths, in columns. Narrower text needs more evidence of wrapping.
_MIN_WRAP_WIDTH, _MAX_WRAP_WIDTH = 40, 160
_MIN_NARROW_WIDTH = 25
# Text that was wrapped in a proportional font, or edited since, has lines that end early.
_MIN_FILL = 0.85
_WINDOW_SIZE = 4  # lines on each side of a break
# The document's wrap width is that of the line at this quantile of its characters, so that a few
# long lines in hard-wrapped text do not determine it.
_WIDTH_QUANTILE = 0.75
_MAX_ITEM_WORDS = 5  # in a list item without a marker

_NEWLINE = regex.compile(r"\r{0,2}\n|[\r\v\f\x85\u2028\u2029]")
_LIST_MARKER = regex.compile(
    r"[\u2022\u2023\u25aa\u25cf\u25e6\u30fb]|[-*+\u2013]\s|\d{1,3}(\.\d{1,3})+\.\s"
    r"|\(?(\d{1,3}|[a-z]|[ivx]{2,4})[.)]\s"
)
# A Markdown heading, a table row, a code fence, or a rule.
_STANDALONE_LINE = regex.compile(r"#{1,6}\s|\|.*\|$|```|[-=*_~#]{3,}$")
_CELL_SEPARATOR = regex.compile(r"\S *\t")
_QUOTE_PREFIX = regex.compile(r"(>\s*)+")
_FIRST_WORD = regex.compile(r"[\p{Pi}\p{Ps}\"'*_`]*(\w+)")
_FINAL_STOP = regex.compile(r"(?r)\p{Sentence_Terminal}[\p{Pf}\p{Pe}\"'*_]*$")
_STOP = regex.compile(r"\p{Sentence_Terminal}(?![\p{Latin}\d])")
_OPEN_ENDING = regex.compile(r"(?r)([,&\u00ad\u060c\u3001\uff0c\p{Ps}]|\w-)$")
_WIDE_CHARACTER = regex.compile(r"[\p{East_Asian_Width=W}\p{East_Asian_Width=F}]")
_INNER_WORD = regex.compile(r"(?<=\p{Ll} )\w+")  # a word that does not start a sentence
# English words that end no heading, and words that have a capital only at a sentence's start.
_LINKING_WORDS = frozenset(
    regex.findall(r"\w+", "a an the and or nor but of by with from to into at as than that its")
)
_FUNCTION_TAGS = ("DT", "PRP", "PRP$", "IN", "CC", "EX", "WRB", "WP", "TO")


class _Line:
    """A line that is not blank. `start` is its offset in the document."""

    def __init__(self, start: int, text: str) -> None:
        self.start, self.text = start, text.strip()
        self.indent = len(text) - len(text.lstrip())
        self.width = self.indent + _measure_width(self.text)
        if quote := _QUOTE_PREFIX.match(self.text):
            self.text = self.text[quote.end() :] or self.text
        marker = _LIST_MARKER.match(self.text)
        self.has_marker = bool(marker)
        self.has_cells = bool(_CELL_SEPARATOR.search(self.text[marker.end() :] if marker else text))
        self.is_standalone = bool(_STANDALONE_LINE.match(self.text))
        self.first_word = match[1] if (match := _FIRST_WORD.match(self.text)) else ""
        # False for mRNA or p53, which keep their spelling at the start of a sentence.
        self.starts_lower = self.first_word.islower() and self.first_word.isalpha()


class _DocumentStatistics:
    """Evidence from the entire document, computed on first use."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def word_counts(self) -> Counter[str]:
        """The number of occurrences of each word within a sentence."""
        return Counter(_INNER_WORD.findall(self._text))

    @cached_property
    def wrap_width(self) -> int:
        """The width of the document's long lines, in columns."""
        lines = filter(_is_wrappable, self._text.splitlines())
        widths = sorted(_measure_width(line.rstrip()) for line in lines)
        remaining = _WIDTH_QUANTILE * sum(widths)
        for width in widths:
            if (remaining := remaining - width) <= 0:
                return width
        return 0


class _Paragraph:
    """Consecutive lines that are not blank."""

    def __init__(self, lines: list[_Line], language: str, document: _DocumentStatistics) -> None:
        self._lines, self._language, self._document = lines, language, document
        self._ends_with_stop = bool(_FINAL_STOP.search(lines[-1].text))
        self._row_indices = {
            index
            for first, (line, next_line) in enumerate(pairwise(lines))
            if line.has_cells and next_line.has_cells
            for index in (first, first + 1)
        }
        self._item_indices = set(self._find_unmarked_items())

    def find_breaks(self) -> Iterator[int]:
        """Yields the offset of each line that does not continue the line before it."""
        first = 0
        for index in range(1, len(self._lines)):
            if not self._continues_block(first, index):
                first = index
                yield self._lines[index].start

    def _continues_block(self, first: int, index: int) -> bool:
        """Returns whether line `index` continues the block that starts at line `first`."""
        opening, previous, line = (self._lines[i] for i in (first, index - 1, index))
        if previous.is_standalone or line.is_standalone:
            return False
        if index in self._row_indices or index - 1 in self._row_indices:
            return False
        if line.has_marker:
            # A wrap may also fall before a dash or a number, but a list has several items.
            return (
                not opening.has_marker
                and not previous.text.endswith(":")
                and sum(other.has_marker for other in self._get_window(index)) == 1
                and self._is_wrapped(index)
            )
        if self._has_open_ending(previous):
            return True
        if opening.has_marker and line.indent > opening.indent:
            return True
        if index in self._item_indices or index - 1 in self._item_indices:
            return False
        if line.starts_lower:
            if previous.text.endswith(":"):
                return previous.width > _MIN_NARROW_WIDTH and self._is_wrapped(index)
            # Where nothing has a capital or a stop, as in a chat log, the widths decide.
            return (
                not opening.starts_lower
                or self._has_stop_ahead(index)
                or _are_filled(self._get_window(index), _MIN_WRAP_WIDTH)
            )
        if _FINAL_STOP.search(previous.text):
            # After a full line, the stop may be an abbreviation's, which the segmenter knows.
            return self._is_wrapped(index)
        # A block's first line may be a heading that happens to be as long as a wrapped line.
        return self._is_wrapped(index) and not (previous is opening and self._starts_sentence(line))

    def _has_open_ending(self, line: _Line) -> bool:
        return bool(_OPEN_ENDING.search(line.text)) or (
            self._language == "en" and line.text.rsplit(maxsplit=1)[-1] in _LINKING_WORDS
        )

    def _is_fragment(self, index: int) -> bool:
        """Returns whether line `index` has the form of a list item without a marker."""
        line = self._lines[index]
        return (
            line.width < _MIN_WRAP_WIDTH
            and len(line.text.split()) <= _MAX_ITEM_WORDS
            and not (line.has_marker or _STOP.search(line.text) or self._has_open_ending(line))
        )

    def _find_unmarked_items(self) -> Iterator[int]:
        """Yields the indices of the short lines that form a list with lower-case items."""
        for is_fragment, group in groupby(range(1, len(self._lines)), self._is_fragment):
            indices = list(group)
            if is_fragment and self._is_unmarked_list(indices[0], indices[-1] + 1):
                yield from indices

    def _is_unmarked_list(self, start: int, end: int) -> bool:
        """Returns whether the fragments `start:end` are list items rather than narrow prose."""
        items = self._lines[start:end]
        if sum(line.starts_lower and line.first_word not in _LINKING_WORDS for line in items) < 2:
            return False
        is_continued = end < len(self._lines) and not self._starts_sentence(self._lines[end])
        context = self._lines[start - 1 : end + is_continued]
        width = _measure_wrap_width(context)
        if any(_measure_joined_width(*pair) <= _MIN_FILL * width for pair in pairwise(context[1:])):
            return True
        return not is_continued and width < _MIN_NARROW_WIDTH

    def _get_window(self, index: int) -> list[_Line]:
        return self._lines[max(0, index - _WINDOW_SIZE) : index + _WINDOW_SIZE]

    def _has_stop_ahead(self, index: int) -> bool:
        return any(_STOP.search(line.text) for line in self._lines[index : index + _WINDOW_SIZE])

    def _is_wrapped(self, index: int) -> bool:
        """Returns whether line `index` exists because the previous line was full."""
        window, previous = self._get_window(index), self._lines[index - 1]
        joined_width = _measure_joined_width(previous, self._lines[index])
        if joined_width <= _MIN_FILL * _measure_wrap_width(window):
            return False
        if previous.width > _MAX_WRAP_WIDTH:
            return False
        if any(line.starts_lower for line in window[1:]):
            return True
        # A headline is the longest line of its window too, but the document has longer lines.
        min_width = max(_MIN_WRAP_WIDTH, _MIN_FILL * self._document.wrap_width)
        if joined_width > min_width and self._has_stop_ahead(index):
            return True
        # Capitals, German nouns and scripts without case give no lower-case continuation.
        return (
            self._ends_with_stop
            and len(window) >= _WINDOW_SIZE
            and _are_filled(window, _MIN_NARROW_WIDTH)
        )

    def _starts_sentence(self, line: _Line) -> bool:
        """Returns whether `line` starts with an English word whose capital is not a name's."""
        if self._language != "en" or not (word := line.first_word).istitle() or word == "I":
            return False
        lexicon, following = load_lexicon(), "".join(line.text.split(maxsplit=2)[1:2])
        if lexicon.get(word, "").startswith("NNP") or word.lower() not in lexicon:
            return False
        is_function_word = len(word) > 1 and lexicon[word.lower()] in _FUNCTION_TAGS
        if not is_function_word and following.istitle():
            return False
        counts = self._document.word_counts
        return counts[word] <= counts[word.lower()]


def find_block_ends(text: str, language: str) -> Iterator[int]:
    """Yields the increasing offsets that no sentence crosses. The last is `len(text)`."""
    lines, start = list[_Line](), 0
    if _NEWLINE.search(text):
        document = _DocumentStatistics(text)
        for newline in _NEWLINE.finditer(text + "\n\n"):
            content = text[start : newline.start()]
            if content.strip():
                lines.append(_Line(start, content))
            elif lines:
                yield from _Paragraph(lines, language, document).find_breaks()
                lines = []
                if start < len(text):
                    yield start
            start = newline.end()
    yield len(text)


def _are_filled(lines: list[_Line], min_width: int) -> bool:
    """Returns whether no line has room for the next one's first word."""
    width = _measure_wrap_width(lines)
    return min_width <= width <= _MAX_WRAP_WIDTH and all(
        _measure_joined_width(*pair) > width for pair in pairwise(lines)
    )


def _measure_wrap_width(lines: list[_Line]) -> int:
    return max((line.width for line in lines if _is_wrappable(line.text)), default=0)


def _is_wrappable(text: str) -> bool:
    """Returns False for a line that has no break opportunity, such as a URL."""
    return " " in text or not text.isascii()


def _measure_width(text: str) -> int:
    return len(text) + (0 if text.isascii() else len(_WIDE_CHARACTER.findall(text)))


def _measure_joined_width(previous: _Line, line: _Line) -> int:
    """Returns the width of `previous` with the first unbreakable part of `line` added."""
    is_unspaced = _WIDE_CHARACTER.match(line.text)
    return previous.width + (2 if is_unspaced else 1 + len(line.text.split(maxsplit=1)[0]))

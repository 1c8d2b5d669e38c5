"""Finds a column of short cells at either end of lines that have no header."""

import re
from collections.abc import Callable
from typing import NamedTuple

_SAMPLE_LINE_COUNT = 200
LINE_END_CHARACTERS = 120  # bounds the search for the last cell of a long line
_CELL_CHARACTER = r'[^\t,;|<>"]'
_SEPARATOR = r"(?P<separator>[\t,;|])(?P<space> ?)"


class EdgeCell(NamedTuple):
    text: str
    separator: str
    has_space: bool  # after the separator


class EdgeColumn(NamedTuple):
    """A candidate for the first or last column. `cells` omits the lines with no such cell."""

    is_last: bool
    lines: list[str]
    cells: list[EdgeCell]

    @property
    def is_complete(self) -> bool:
        """Whether each line has a cell."""
        return len(self.cells) == len(self.lines)


def find_edge_columns(
    head: str, is_truncated: bool, is_data_line: Callable[[str], object], suffix_pattern: str
) -> list[EdgeColumn]:
    """Returns the last and the first candidate column, or nothing unless each line is data.

    Args:
        head: The start of the file.
        is_truncated: Whether the last line of `head` may be incomplete.
        is_data_line: Whether a line is data, and not a title or a header.
        suffix_pattern: Matches the end of a cell that may contain an unquoted separator.
    """
    complete_lines = head.splitlines()[: -1 if is_truncated else None]
    lines = [line.strip(" ") for line in complete_lines if line.strip(" \t,;")][:_SAMPLE_LINE_COUNT]
    if not lines or not all(map(is_data_line, lines)):
        return []
    cell = rf'"?(?P<text>{_CELL_CHARACTER}{{1,60}}?{suffix_pattern}|{_CELL_CHARACTER}{{0,40}})"?'
    last_matches = [
        re.search(f"{_SEPARATOR}{cell}$", line[-LINE_END_CHARACTERS:]) for line in lines
    ]
    first_matches = [re.match(cell + _SEPARATOR, line) for line in lines]
    return [
        EdgeColumn(is_last, lines, [_build_cell(match) for match in matches if match])
        for is_last, matches in ((True, last_matches), (False, first_matches))
    ]


def _build_cell(match: re.Match[str]) -> EdgeCell:
    return EdgeCell(match["text"], match["separator"], bool(match["space"]))

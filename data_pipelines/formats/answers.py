"""Lines of an id and a label: the format of the official SemEval scorer's answers and keys."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from data_pipelines.errors import UserError
from data_pipelines.io.lines import Line, format_excerpt
from data_pipelines.schema.labels import have_direction
from data_pipelines.schema.records import Record, Span

log = logging.getLogger(__name__)

_ID_AND_SEPARATOR = re.compile(r'(?:"[^"]*"|[^\s,;(]+) *?([,;]| (?! *[,;]))')
_MAX_TITLE_LINES = 8


class _LabelRow(NamedTuple):
    id: str
    label: str
    line: Line


def format_label_line(record_id: str | int, label: str) -> str:
    """Returns the id and the label, separated by a tab, with a line ending."""
    return f"{str(record_id).strip()}\t{label}\n"


def read_label_records(lines: Iterable[Line]) -> Iterator[Record]:
    """Yields a record for each line below the optional title and header.

    The separator is a tab, comma, semicolon or space. A record's text is its origin, so that no two
    records count as the same pair.

    Raises:
        UserError: a line does not consist of an id and a label.
    """
    rows = [_parse_line(line) for line in lines if line.text.strip(",;")]
    if title_line_count := _count_title_lines(rows):
        header = rows[title_line_count - 1]
        if header.id.lower() != "id":
            log.warning("%s: skipped as the last line of a title.", header.line.origin)
        elif re.search("[,;\t]", header.label):
            raise UserError(f"{header.line.origin}: expected only two columns, an id and a label.")
    for row_id, label, (origin, text) in rows[title_line_count:]:
        if not row_id or not label or "\t" in label:
            raise UserError(
                f"{origin}: expected an id, a tab and a label, not {format_excerpt(text)}."
            )
        yield Record(row_id, origin, Span(0, 1), Span(0, 1), label, origin=origin)


def _parse_line(line: Line) -> _LabelRow:
    line.validate()
    match = _ID_AND_SEPARATOR.match(line.text)
    separator = match[1] if match and "\t" not in line.text else "\t"
    try:
        row_id, *rest = next(csv.reader([line.text], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise UserError(f"{line.origin}: expected an id and a label: {error}.") from error
    # The label may contain an unquoted separator, as in 7,Cause-Effect(e2,e1).
    return _LabelRow(row_id.strip(), separator.join(rest).strip(separator).strip(), line)


def _count_title_lines(rows: list[_LabelRow]) -> int:
    """Counts the lines through a header that starts with `id`, or above rows with numeric ids."""
    for index, row in enumerate(rows[:_MAX_TITLE_LINES]):
        if row.id.lower() == "id":
            return index + 1
        if row.id.isdecimal():
            return index if all(later.id.isdecimal() for later in rows[index:]) else 0
        if have_direction([row.id, row.label]):
            break
    return 0

"""What the table readers need to know about annotations: headers, labels and tagged sentences."""

import re
from functools import partial

from data_pipelines.errors import UserError
from data_pipelines.formats.columns import is_header
from data_pipelines.formats.tagged import TAG
from data_pipelines.io.headless import LINE_END_CHARACTERS, EdgeColumn, find_edge_columns
from data_pipelines.io.tables import Dialect, TableRules
from data_pipelines.schema.labels import have_direction, is_null

_DIRECTION_SUFFIX = r"\(e[12], ?e[12]\)"
# A name, or a number that is not the end of one such as 1,000. The end of a clause is neither.
_FINAL_LABEL = re.compile(r"[\t,;|]\"?[A-Za-z][\w:/ -]*\"?$|\D[\t,;|]\d+$", re.ASCII)


def build_table_rules(text_column: str = "") -> TableRules:
    """Returns the rules for a table whose text is in `text_column`, or in a default column."""
    return TableRules(
        is_header=partial(is_header, text_column=text_column),
        is_data_line=TAG.search,
        merge_cells=_merge_direction_suffix,
        required_column="`sentence` or `text` column",
    )


def _merge_direction_suffix(cells: list[str]) -> list[str]:
    """Rejoins an unquoted label such as `Cause-Effect(e1,e2)`, which its comma has split."""
    for index, cell in enumerate(cells[:-1]):
        if cell.endswith(("(e1", "(e2")) and cells[index + 1].strip() in ("e1)", "e2)"):
            return [*cells[:index], f"{cell},{cells[index + 1]}", *cells[index + 2 :]]
    return cells


def detect_headless_dialect(
    head: str, is_truncated: bool, name: str, needs_labels: bool
) -> Dialect | None:
    """Returns the dialect of lines that each have a tagged sentence and a label, or else None.

    Only a direction suffix proves that a cell is a label: a first cell may also be an id.

    Raises:
        UserError: the cells may be labels, which reading the lines as sentences would lose.
    """
    for column in find_edge_columns(head, is_truncated, TAG.search, _DIRECTION_SUFFIX):
        header = ("sentence", "relation") if column.is_last else ("relation", "sentence")
        if have_direction(cell.text for cell in column.cells):
            if dialect := _build_dialect(column, header):
                return dialect
        elif not _may_contain_labels(column, needs_labels):
            continue
        example = column.cells[0]
        raise UserError(
            f"{name}:1: this looks like a table with no header, whose cells such as "
            f"{example.text!r} may be labels. Add a header, such as "
            f"{example.separator.join(header)!r} or with id in place of relation. "
            "--input_format=tagged reads the lines as sentences."
        )
    return None


def _build_dialect(column: EdgeColumn, header: tuple[str, ...]) -> Dialect | None:
    """Returns the dialect if each line has a directed, null or empty label in `column`."""
    labels = [cell.text for cell in column.cells]
    are_labels = all(have_direction([label]) or is_null(label) or not label for label in labels)
    if not column.is_complete or not are_labels:
        return None
    separator = next(cell.separator for cell in column.cells if have_direction([cell.text]))
    if all(re.match(rf"\d+[{separator}]", line) for line in column.lines):
        header = ("id", *header)
    return Dialect(separator, column.cells[0].has_space, len(header) - 1, header)


def _may_contain_labels(column: EdgeColumn, needs_labels: bool) -> bool:
    has_space = any(cell.has_space for cell in column.cells)
    if not column.is_complete or len(column.lines) < 2 or has_space:
        return False
    if column.is_last:
        return all(_FINAL_LABEL.search(line[-LINE_END_CHARACTERS:]) for line in column.lines)
    texts = [cell.text for cell in column.cells]
    return needs_labels and len(set(texts)) < len(texts) and "".join(texts).isascii()

"""Formats CSV rows that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable


def escape_csv_cell(cell: object) -> object:
    """Returns `cell`, after an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def format_csv_row(cells: Iterable[object]) -> str:
    """Returns the escaped `cells` as one row, with its line terminator."""
    csv.writer(buffer := io.StringIO()).writerow(map(escape_csv_cell, cells))
    return buffer.getvalue()

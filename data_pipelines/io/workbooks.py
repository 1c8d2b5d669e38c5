"""Streams the rows of an xlsx workbook."""

import io
import logging
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from data_pipelines.errors import RowError, UserError
from data_pipelines.io.raw_row import RawRow
from data_pipelines.io.signatures import describe_archive
from data_pipelines.io.tables import MAX_HEADER_ROW, TableRules, read_rows_below_header

log = logging.getLogger(__name__)

MAX_WORKBOOK_BYTES = 200_000_000  # decompressed


def read_workbook_rows(
    stream: io.BufferedReader, name: str, rules: TableRules
) -> Iterator[RawRow | RowError]:
    """Yields the rows of each visible sheet that has a header. A row's key is its sheet's title.

    Raises:
        UserError: `stream` is not a valid workbook, is too large, or has no such sheet.
    """
    missing_header = f"has no {rules.required_column} in its first {MAX_HEADER_ROW} rows"
    has_rows = False
    try:
        for sheet in _load_workbook(stream, name).worksheets:
            sheet.reset_dimensions()  # some writers store wrong dimensions
            numbered_rows = enumerate(sheet.iter_rows(values_only=True), start=1)
            cells = ((f"{name}[{sheet.title}]:{number}", row) for number, row in numbered_rows)
            rows = read_rows_below_header(cells, sheet.title, rules)
            if sheet.sheet_state == "visible" and (first_row := next(rows, None)):
                has_rows = True
                yield first_row
                yield from rows
            elif any(map(any, sheet.iter_rows(max_row=MAX_HEADER_ROW, values_only=True))):
                log.warning(
                    "%s[%s] is skipped: it is hidden, or %s.", name, sheet.title, missing_header
                )
    except UserError:
        raise
    except (ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        raise UserError(f"{name} cannot be read as an xlsx workbook: {error}.") from error
    if not has_rows:
        raise UserError(f"Each sheet of {name} is empty, or {missing_header}.")


def _load_workbook(stream: io.BufferedReader, name: str) -> Any:
    import openpyxl  # slow to import

    content = io.BytesIO(stream.read(MAX_WORKBOOK_BYTES))
    members = zipfile.ZipFile(content).infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise UserError(describe_archive(name, [member.filename for member in members]))
    if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
        megabytes = MAX_WORKBOOK_BYTES // 10**6
        raise ValueError(f"it decompresses to over {megabytes} MB; save it as CSV")
    with warnings.catch_warnings(action="ignore"):  # they concern styles, which are not read
        return openpyxl.load_workbook(content, read_only=True, data_only=True)

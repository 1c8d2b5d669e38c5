"""Lists the annotation formats, and finds one by its name or by the fields of a row."""

from collections.abc import Mapping
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.formats.brat import BRAT
from data_pipelines.formats.columns import TABLE
from data_pipelines.formats.doccano import DOCCANO
from data_pipelines.formats.fewrel import FEWREL
from data_pipelines.formats.json_records import RECORDS
from data_pipelines.formats.label_studio import LABEL_STUDIO
from data_pipelines.formats.opennre import OPENNRE
from data_pipelines.formats.prodigy import PRODIGY
from data_pipelines.formats.rows import Format
from data_pipelines.formats.spert import SPERT
from data_pipelines.formats.tacred import TACRED

# The first format that matches a row parses it.
FORMATS = (RECORDS, OPENNRE, FEWREL, TACRED, LABEL_STUDIO, SPERT, DOCCANO, PRODIGY, TABLE, BRAT)
TAGGED = "tagged"  # it consists of lines and not of rows, so it has no `Format`
FORMAT_NAMES = (TAGGED, *(row_format.name for row_format in FORMATS))
_ALIASES = {
    **dict.fromkeys(("semeval", "kbp37"), TAGGED),
    **dict.fromkeys(("csv", "tsv", "xlsx", "deepke"), TABLE.name),
    "labelstudio": LABEL_STUDIO.name,
    "jsonl": RECORDS.name,
}


def normalize_format_name(input_format: str) -> str:
    """Returns the member of `FORMAT_NAMES` that `input_format` denotes, or "" if it is empty.

    Raises:
        UserError: `input_format` is unknown.
    """
    name = input_format.lower().replace("-", "_")
    name = _ALIASES.get(name, name)
    if name and name not in FORMAT_NAMES:
        raise UserError(
            f"--input_format must be one of {', '.join(FORMAT_NAMES)}, and is {input_format!r}."
        )
    return name


def get_format(name: str) -> Format | None:
    """Returns the format called `name`, or None for `TAGGED` and for an empty name."""
    return next((row_format for row_format in FORMATS if row_format.name == name), None)


def detect_format(value: object) -> Format | None:
    """Returns the first format that matches the fields of `value`, or else None."""
    if not isinstance(value, Mapping):
        return None
    row = {str(name).strip().lower(): field for name, field in value.items()}
    return next((row_format for row_format in FORMATS if row_format.matches(row)), None)


def is_row(value: Any) -> bool:
    """Returns whether `value` is a row, and not a span or a token, which also have a `text`."""
    return bool(detect_format(value)) and "start" not in value and "start_offset" not in value

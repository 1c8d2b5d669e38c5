"""The output formats of `relax extract`."""

from collections.abc import Callable
from typing import NamedTuple

from data_pipelines.io.json_output import encode_json
from relax.extraction.triples import Triple
from relax.outputs.csv_rows import format_csv_row

_ROLES = ("subject", "object")
_ENTITY_FIELDS = ("start", "end", "type")
_COLUMNS = (
    *("id", "subject", "relation", "object", "probability", "sentence"),
    *(f"{role}_{name}" for role in _ROLES for name in _ENTITY_FIELDS),
)


class TripleFormat(NamedTuple):
    """A file is `header`, then `format_triple` of each triple. Both include line terminators."""

    header: str
    format_triple: Callable[[Triple], str]


def _format_json_line(triple: Triple) -> str:
    return encode_json(triple.to_json()) + "\n"


def _format_csv_line(triple: Triple) -> str:
    row = triple.to_json()
    for role in _ROLES:
        entity = row[role]
        row |= {f"{role}_{name}": entity.get(name, "") for name in _ENTITY_FIELDS}
        row[role] = entity["text"]
    return format_csv_row(row[column] for column in _COLUMNS)


TRIPLE_FORMATS = {
    "jsonl": TripleFormat("", _format_json_line),
    "csv": TripleFormat(format_csv_row(_COLUMNS), _format_csv_line),
}

"""The output formats of `relax convert` and `relax predict`."""

import csv
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TextIO

from data_pipelines.errors import RowError
from data_pipelines.formats.answers import format_label_line
from data_pipelines.io.json_output import encode_json
from data_pipelines.schema.labels import get_first_spelling
from data_pipelines.schema.records import Record
from relax.inference.explanation import escape_control_characters
from relax.inference.prediction import Prediction
from relax.outputs.csv_rows import escape_csv_cell

type Results = Iterable[Prediction | RowError]

_RECORD_COLUMNS = ("id", "text", "head", "tail", "label")
_PREDICTION_COLUMNS = ("prediction", "probability")
_TRIPLE_COLUMNS = ("subject", "relation", "object")


def write_records(records: Iterable[Record], stream: TextIO) -> None:
    """Writes JSON lines, with each label in the spelling of its first occurrence."""
    spellings: dict[str, str] = {}
    for record in records:
        if record.label and (label := get_first_spelling(record.label, spellings)) != record.label:
            record = replace(record, label=label)
        stream.write(encode_json(record.to_json()) + "\n")


def write_jsonl(results: Results, stream: TextIO) -> None:
    """Writes a JSON line for each result. That of an invalid row has `id` and `error`."""
    stream.writelines(encode_json(_serialize_result(result)) + "\n" for result in results)


def write_colored_explanations(results: Results, stream: TextIO) -> None:
    """Writes each explanation with ANSI colors, followed by its label and probability."""
    for result in results:
        if isinstance(result, RowError):
            stream.write(f"{escape_control_characters(result.message)}\n\n")
        elif result.explanation:
            summary = escape_control_characters(result.format_summary())
            stream.write(f"{result.explanation.to_terminal()}\n{summary}\n\n")


def write_semeval(results: Results, stream: TextIO) -> None:
    """Writes the official scorer's id and label lines. An invalid row has the label `error`."""
    for fields in map(_serialize_result, results):
        stream.write(format_label_line(fields["id"], fields.get("prediction", "error")))


def write_csv(results: Results, stream: TextIO, top_k: int, with_errors: bool) -> None:
    """Writes a row for each result, which must have exactly `top_k` alternatives.

    The header follows the first result, so a failure before it leaves `stream` empty.
    `with_errors` adds the column `error`.
    """
    rank_columns = [f"{name}_{n}" for n in range(2, top_k + 1) for name in _PREDICTION_COLUMNS]
    columns = [*_RECORD_COLUMNS, *_PREDICTION_COLUMNS, *_TRIPLE_COLUMNS, *rank_columns]
    if with_errors:
        columns.append("error")
    writer = csv.writer(stream)
    for index, result in enumerate(results):
        row = _serialize_result(result)
        if isinstance(result, Prediction):
            row |= {name: row[name]["text"] for name in ("head", "tail")} | {"error": ""}
            row |= {name: getattr(result, name) for name in _TRIPLE_COLUMNS}
            rank_values = (value for entry in row.get("top_k", [])[1:] for value in entry.values())
            row |= zip(rank_columns, rank_values, strict=True)
        if index == 0:
            writer.writerow(columns)
        writer.writerow(escape_csv_cell(row.get(column, "")) for column in columns)


def _serialize_result(result: Prediction | RowError) -> dict[str, Any]:
    if isinstance(result, RowError):
        return {"id": result.id, "error": result.message}
    return result.to_json()

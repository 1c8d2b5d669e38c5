"""Writes records in each format that relax reads, as input for timing the readers."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import openpyxl

from data_pipelines.schema.records import Record
from data_pipelines.text.words import split_words

type Writer = Callable[[Path, Sequence[Record]], None]

_COLUMNS = ("sentence", "relation", "head", "head_offset", "tail", "tail_offset")
_TAGS = ("<e1>", "</e1>", "<e2>", "</e2>")


def write_lines(
    format_record: Callable[[Record], str], path: Path, records: Sequence[Record]
) -> None:
    """Writes `format_record(record)` and a newline for each record."""
    path.write_text("".join(f"{format_record(record)}\n" for record in records), "utf-8")


def write_json_lines(
    convert_record: Callable[[Record], object], path: Path, records: Sequence[Record]
) -> None:
    """Writes `convert_record(record)` as one line of JSON for each record."""
    write_lines(lambda record: json.dumps(convert_record(record)), path, records)


def _get_entity_texts(record: Record) -> list[str]:
    return [record.text[start:end] for start, end in record.offsets]


def _tokenize_record(record: Record) -> tuple[list[str], list[tuple[int, int]]]:
    """Returns the words, and the word ranges of the head and the tail."""
    words = split_words(record.text)
    return words.texts, [words.find_word_range(start, end) for start, end in record.offsets]


def _convert_to_opennre(record: Record) -> object:
    tokens, (head, tail) = _tokenize_record(record)
    return {"token": tokens, "h": {"pos": head}, "t": {"pos": tail}, "relation": record.label}


def _convert_to_tacred(record: Record) -> object:
    tokens, spans = _tokenize_record(record)
    row: dict[str, object] = {"token": tokens, "relation": record.label}
    for role, (start, end) in zip(("subj", "obj"), spans, strict=True):
        row |= {f"{role}_start": start, f"{role}_end": end - 1, f"{role}_type": "X"}
    return row


def _convert_to_spert(record: Record) -> object:
    tokens, spans = _tokenize_record(record)
    entities = [{"type": "X", "start": start, "end": end} for start, end in spans]
    relations = [{"type": record.label, "head": 0, "tail": 1}]
    return {"tokens": tokens, "entities": entities, "relations": relations}


def _convert_to_doccano(record: Record) -> object:
    entities = [
        {"id": index, "start_offset": start, "end_offset": end, "label": "X"}
        for index, (start, end) in enumerate(record.offsets)
    ]
    relations = [{"from_id": 0, "to_id": 1, "type": record.label}]
    return {"text": record.text, "entities": entities, "relations": relations}


def _convert_to_prodigy(record: Record) -> object:
    head, tail = ({"start": start, "end": end, "label": "X"} for start, end in record.offsets)
    relations = [{"head_span": head, "child_span": tail, "label": record.label}]
    return {"text": record.text, "spans": [head, tail], "relations": relations, "answer": "accept"}


def _convert_to_label_studio(record: Record) -> object:
    result: list[object] = [
        {"id": role, "type": "labels", "value": {"start": start, "end": end, "labels": ["X"]}}
        for role, (start, end) in zip("ht", record.offsets, strict=True)
    ]
    result.append({"type": "relation", "from_id": "h", "to_id": "t", "labels": [record.label]})
    return {"data": {"text": record.text}, "annotations": [{"result": result}]}


def _format_tagged(record: Record) -> str:
    text = record.text
    offsets = [offset for span in record.offsets for offset in span]
    for offset, tag in sorted(zip(offsets, _TAGS, strict=True), reverse=True):
        text = text[:offset] + tag + text[offset:]
    return f'{record.id}\t"{text}"\n{record.label}\n'


def _write_fewrel(path: Path, records: Sequence[Record]) -> None:
    rows_by_label: dict[str | None, list[object]] = {}
    for record in records:
        tokens, spans = _tokenize_record(record)
        head, tail = (
            [" ".join(tokens[start:end]), "", [list(range(start, end))]] for start, end in spans
        )
        rows_by_label.setdefault(record.label, []).append({"tokens": tokens, "h": head, "t": tail})
    path.write_text(json.dumps(rows_by_label))


def _build_table_rows(records: Sequence[Record]) -> Iterator[Sequence[object]]:
    yield _COLUMNS
    for record in records:
        head, tail = _get_entity_texts(record)
        yield record.text, record.label, head, record.head.start, tail, record.tail.start


def _write_csv(path: Path, records: Sequence[Record]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(_build_table_rows(records))


def _write_xlsx(path: Path, records: Sequence[Record]) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in _build_table_rows(records):
        sheet.append(row)
    workbook.save(path)


def _write_brat(directory: Path, records: Sequence[Record]) -> None:
    directory.mkdir()
    for record in records:
        entities = zip(("T1", "T2"), record.offsets, _get_entity_texts(record), strict=True)
        lines = [f"{key}\tX {start} {end}\t{text}" for key, (start, end), text in entities]
        lines.append(f"R1\t{record.label} Arg1:T1 Arg2:T2")
        (directory / f"{record.id}.ann").write_text("\n".join(lines), "utf-8")
        (directory / f"{record.id}.txt").write_text(record.text, "utf-8")


WRITERS: dict[str, Writer] = {
    "records": partial(write_json_lines, Record.to_json),
    "tagged": partial(write_lines, _format_tagged),
    "opennre": partial(write_json_lines, _convert_to_opennre),
    "tacred": partial(write_json_lines, _convert_to_tacred),
    "fewrel": _write_fewrel,
    "spert": partial(write_json_lines, _convert_to_spert),
    "doccano": partial(write_json_lines, _convert_to_doccano),
    "prodigy": partial(write_json_lines, _convert_to_prodigy),
    "label_studio": partial(write_json_lines, _convert_to_label_studio),
    "csv": _write_csv,
    "xlsx": _write_xlsx,
    "brat": _write_brat,
}

"""Identifies annotation formats that relax cannot read, for error messages."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from data_pipelines.formats.rows import Fields
from data_pipelines.formats.tagged import TAG_ADVICE
from data_pipelines.io.lines import format_excerpt
from data_pipelines.io.signatures import EXTRACT_ADVICE, SAVE_ADVICE, describe_unsupported
from data_pipelines.io.tables import SEPARATORS

_SAMPLE_ROW_COUNT = 3
_SAMPLE_CHARACTERS = 2**14
_CONVERT_ADVICE = "Convert it to a table with the columns text, head, tail and label."

# A pattern for the start of the text, the file type, and the advice.
_TEXT_SIGNATURES = (
    (r"\A\s*<(?i:!doctype html|html)", "an HTML page", EXTRACT_ADVICE),
    (r"\A\s*<(?s:.*?)<passage>", "BioC XML", _CONVERT_ADVICE),
    (r"\A\s*<(?s:.*?)charOffset=", "DDI corpus XML", _CONVERT_ADVICE),
    (r"\A\s*<\?xml", "XML", _CONVERT_ADVICE),
    (r'^\[?\s*\{\s*"', "JSON below a comment or a code fence", "Remove all but the JSON."),
    (r"\A#FORMAT=WebAnno", "WebAnno TSV", _CONVERT_ADVICE),
    (r"^\w+\|t\|", "PubTator", _CONVERT_ADVICE),
    (r"^# (global\.columns|sent_id|text) =", "CoNLL-U", _CONVERT_ADVICE),
    (
        r"^(\S+([\t ]\S+){0,8}?[\t ](O|[BI]-[^\W\d]\S*)([\t ]\S+){0,8}\r?\n){3}",
        "CoNLL, one token per line",
        _CONVERT_ADVICE,
    ),
    (r"^T\d+\t\S+ \d+ \d+", "brat annotations", "Pass the directory of the .ann and .txt files."),
    (r"^\w+\t.*\tArg1:\w+\tArg2:", "ChemProt or DrugProt relations", _CONVERT_ADVICE),
    (r"^\w+\tT\d+\t\S+\t\d+\t\d+\t", "ChemProt or DrugProt entities", _CONVERT_ADVICE),
)
_FOREIGN_MARKER = re.compile(
    r"\[/?(E[12]1?|HEAD|SUBJ?)\]|<(ARG[01]|SUBJ?|SUBJECT|HEAD|ENT1|E1:\w+)>|<<(?= .+? >>)|@\w+\$",
    re.IGNORECASE,
)

type _RowPredicate = Callable[[Fields], bool]


def _require_keys(*keys: str) -> _RowPredicate:
    return lambda row: all(key in row for key in keys)


def _has_item(row: Fields, key: str, predicate: Callable[[Any], bool]) -> bool:
    return isinstance(items := row.get(key), list) and any(map(predicate, items))


def _require_named_triples(key: str) -> _RowPredicate:
    return lambda row: _has_item(row, key, _is_named_triple)


def _is_named_triple(item: object) -> bool:
    if isinstance(item, Mapping):
        return any(isinstance(item.get(key), str) for key in ("head", "subject", "entity_1"))
    return isinstance(item, list) and len(item) == 3 and all(isinstance(part, str) for part in item)


def _is_indexed_relation(item: object) -> bool:
    if not isinstance(item, Mapping):
        return False
    return isinstance(item.get("head"), int) and isinstance(item.get("tail"), int)


_ROW_SIGNATURES: tuple[tuple[_RowPredicate, str], ...] = (
    (_require_keys("vertexSet"), "DocRED"),
    (_require_keys("sentences", "ner"), "DyGIE++ or SciERC"),
    (_require_keys("sentence", "ner", "relations"), "CrossRE"),
    (_require_keys("tokenized_text"), "GLiNER or GLiREL"),
    (_require_keys("document", "tokens", "relations"), "UBIAI"),
    (_require_keys("subject_entity", "object_entity"), "KLUE"),
    (_require_keys("passages"), "BioC JSON"),
    (
        lambda row: "text" in row and _has_item(row, "relations", _is_indexed_relation),
        "a list of texts whose relations index their entities",
    ),
    *(
        (_require_named_triples(key), f"a list of texts with triples by name in {key!r}")
        for key in ("triple_list", "spo_list", "triples", "relation", "relations")
    ),
)


def describe_directory(directory: Path) -> str:
    """Returns the message for a directory that has no brat document."""
    names = " ".join(path.name for path in directory.iterdir())
    if all(part in names for part in ("abstrac", "entities", "relations")):
        return describe_unsupported(str(directory), "ChemProt or DrugProt", _CONVERT_ADVICE)
    if re.search(r"\.(arrow|parquet)\b|dataset_dict\.json", names):
        return describe_unsupported(str(directory), "a Hugging Face dataset", SAVE_ADVICE)
    return f"{directory} is a directory, and contains no brat .ann file. Pass a file."


def describe_text(name: str, head: str) -> str:
    """Returns the message for text that has no `<e1>` tag, no known header and no JSON."""
    for pattern, file_type, advice in _TEXT_SIGNATURES:
        if re.search(pattern, head, re.MULTILINE):
            return describe_unsupported(name, file_type, advice)
    if message := _describe_markers(name, head) or describe_table(name, head):
        return message
    return describe_unsupported(name, "text with no <e1> tag", f"{TAG_ADVICE} {EXTRACT_ADVICE}")


def describe_table(name: str, head: str) -> str | None:
    """Returns the message for delimited text whose header has no text column, or else None."""
    first_line, _, rest = head.strip().partition("\n")
    separator = max(SEPARATORS, key=first_line.count)
    cells = [cell.strip('" \r') for cell in first_line.split(separator)]
    has_prose = any(len(cell.split()) > 3 or re.search("[<.!?]", cell) for cell in cells)
    rows = list(filter(str.strip, rest.splitlines()))[:_SAMPLE_ROW_COUNT]
    has_short_row = any(row.count(separator) < len(cells) - 1 for row in rows)
    if len(cells) < 2 or has_prose or not rows or has_short_row:
        return None
    file_type = (
        f"a table with the columns {format_excerpt(cells)}, none of which is `sentence` or `text`"
    )
    advice = "Select them, as in --columns=text=NAME,head=NAME,tail=NAME,label=NAME."
    return describe_unsupported(name, file_type, advice)


def _describe_markers(name: str, text: str) -> str | None:
    if marker := _FOREIGN_MARKER.search(text[:_SAMPLE_CHARACTERS]):
        return describe_unsupported(name, f"sentences with markers such as {marker[0]}", TAG_ADVICE)
    return None


def describe_foreign_row(name: str, row: object) -> str | None:
    """Returns the message for a row with the fields of another tool's format, or else None."""
    if not isinstance(row, Mapping):
        return None
    for matches, file_type in _ROW_SIGNATURES:
        if matches(row):
            return describe_unsupported(name, file_type, _CONVERT_ADVICE)
    has_span_cell = any(
        isinstance(cell, str) and cell.startswith('[{"start"') for cell in row.values()
    )
    has_annotator = {"annotation_id", "annotator"} <= row.keys()
    if has_span_cell or (has_annotator and not isinstance(row.get("label"), list)):
        return f"{name} is a CSV export of Label Studio, which has no relations. Export JSON."
    if _has_item(row, "label", lambda item: isinstance(item, list | Mapping)):
        return (
            f"{name} is an export with entities but no relations. From Label Studio export JSON, "
            "not JSON-MIN, and from doccano JSONL(relation)."
        )
    return None


def describe_unknown_row(name: str, row: object, has_text: bool) -> str:
    """Returns the message for an input in whose rows, such as `row`, no entities can be found."""
    if not isinstance(row, Mapping):
        file_type = f"JSON values such as {format_excerpt(row)}"
        return describe_unsupported(name, file_type, _CONVERT_ADVICE)
    strings = [value for value in row.values() if isinstance(value, str)]
    if message := _describe_markers(name, " ".join(strings)):
        return message
    file_type = f"rows with the fields {format_excerpt(list(row))}"
    if has_text:
        file_type += ", with no <e1> tag and no entities"
        advice = f"Select their columns, as in --columns=head=NAME,tail=NAME. {EXTRACT_ADVICE}"
    else:
        advice = "Select them, as in --columns=text=NAME,head=NAME,tail=NAME."
    return describe_unsupported(name, file_type, advice)

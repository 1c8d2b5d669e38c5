"""The options that specify how to read an input, where its content does not determine it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.formats.column_mapping import parse_columns
from data_pipelines.io.lines import open_bytes, open_text
from data_pipelines.reading.conventions import parse_offsets
from data_pipelines.schema.labels import escape_label, normalize_label, strip_final_punctuation
from data_pipelines.text.language import normalize_language

_LIST_SEPARATOR = re.compile(r"[,;\t](?! ?e[12]\))")  # except the comma in a direction suffix
_NUMBERED_NAME_PATTERNS = (
    r"(?P<name>.+?)[\s,;]+(?P<number>\d+)",
    r"(?P<number>\d+)[\s,;]+(?P<name>.+)",
)
_MAX_FILE_NAME_LENGTH = 254
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class ReadOptions:
    """docs/your-data.md describes each option. An invalid value raises `UserError`."""

    input_format: str = ""
    encoding: str = ""
    null_label: str = ""
    label_names: str | Sequence[str] | Mapping[str, int] = field(default=(), hash=False)
    symmetric: str | Sequence[str] = ()
    group_by: str = ""
    split: str = ""
    skip_bad_rows: bool = False
    language: str = ""
    columns: str | Mapping[str, str] = field(default="", hash=False)
    offsets: str = ""

    def __post_init__(self) -> None:
        # Validating here prevents an invalid option from being reported as a row error.
        self.names_by_number  # noqa: B018
        normalize_language(self.language)
        parse_columns(self.columns)
        parse_offsets(self.offsets)

    @cached_property
    def null_labels(self) -> tuple[str, ...]:
        """The names in the comma-separated list `null_label`."""
        return tuple(split_labels(self.null_label))

    @cached_property
    def names_by_number(self) -> dict[str, str]:
        """The name of each numeric label, from a list, a text file, or JSON such as rel2id.json."""
        try:
            names = self.label_names
            if isinstance(names, str):
                names = _load_label_names(names, self.encoding)
            if not isinstance(names, Mapping):
                return {str(number): str(name).strip() for number, name in enumerate(names)}
            is_by_number = all(str(key).isdecimal() for key in names)
            pairs = names.items() if is_by_number else zip(names.values(), names, strict=True)
            return {str(int(number)): str(name) for number, name in pairs}
        except (ValueError, TypeError) as error:
            raise UserError(f"--label_names={self.label_names} cannot be read: {error}.") from error

    @property
    def symmetric_values(self) -> Sequence[str]:
        """Each value of the repeatable `--symmetric`."""
        return [self.symmetric] if isinstance(self.symmetric, str) else self.symmetric

    @cached_property
    def symmetric_relations(self) -> frozenset[str]:
        """The normalized relations. A label may contain a comma, so `A,B` names all three."""
        names = (name for value in self.symmetric_values for name in (value, *split_labels(value)))
        return frozenset(map(normalize_relation_name, names)) - {""}


def split_labels(value: str) -> list[str]:
    """Returns the labels of a comma-separated option value, without blank ones."""
    return [name for part in _LIST_SEPARATOR.split(value) if (name := part.strip())]


def normalize_relation_name(name: str) -> str:
    """Returns the normalized relation of a label that the user means as a relation.

    A default null name such as `Other` is escaped, as it is in records where it is a relation. A
    name that is already normalized, as those that a model stores are, is returned unchanged.
    """
    if not (label := strip_final_punctuation(name.strip())):
        return ""
    return normalize_label(label)[0] or normalize_label(escape_label(label))[0]


def _load_label_names(value: str, encoding: str) -> Any:
    """Returns the list or mapping in `value`, which is a file name or a comma-separated list."""
    if len(value) <= _MAX_FILE_NAME_LENGTH and Path(value).is_file():
        with open_bytes(value) as byte_stream, open_text(byte_stream, encoding) as stream:
            text = stream.read().strip()
        return json.loads(text) if text.startswith(("[", "{")) else _parse_name_lines(text)
    if "," not in value:
        raise ValueError("it is neither a file nor a list with commas")
    return _LIST_SEPARATOR.split(value)


def _parse_name_lines(text: str) -> list[str] | dict[str, str]:
    """Parses one name per line. Lines that also have a number may follow a header."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    for pattern in _NUMBERED_NAME_PATTERNS:
        matches = [re.fullmatch(pattern, line) for line in lines]
        if len(lines) > 1 and all(matches[1:]):
            return {
                match["number"]: _LIST_SEPARATOR.split(match["name"])[-1].strip('" ')
                for match in filter(None, matches)
            }
    return lines


def normalize_split_name(value: object) -> str | None:
    """Returns `train`, `dev` or `test` for any of their common names, or else None."""
    return _SPLIT_NAMES.get(str(value).strip().lower())

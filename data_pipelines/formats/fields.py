"""Extracts and validates the values of a row's fields, whose names are case-insensitive."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from typing import Any

from data_pipelines.errors import RowError, UserError, format_flag
from data_pipelines.io.json_values import MAX_DEPTH
from data_pipelines.io.lines import format_excerpt

LABEL_FIELDS = ("label", "relation", "predicate")
_INTEGER = re.compile(r"\s*(-?\d{1,18})([.,]0+)?\s*")
_TAB_OR_LINE_BREAK = re.compile(r"[\t\r\n]")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPED_BRACKET = re.compile("|".join(_BRACKETS), re.IGNORECASE | re.ASCII)


class InputError(UserError):
    """An error whose advice depends on whether the caller accepts the reading options.

    The message is `problem` and `option_advice`. A command that lacks those flags, such as
    `extract`, reports `message_without_options`, which is `problem` and `edit_advice`.
    """

    def __init__(self, problem: str, option_advice: str = "", edit_advice: str = "") -> None:
        super().__init__(f"{problem} {option_advice}".rstrip())
        self.message_without_options = f"{problem} {edit_advice}".rstrip()


class FieldError(InputError):
    """An error within a row. The reader prepends the file and the line."""


class AmbiguityError(FieldError):
    """The input has two interpretations. It is fatal, since skipping a row resolves nothing."""


def make_row_error(error: UserError, row_id: str | int, origin: str) -> RowError:
    """Converts `error` to a `RowError`, or raises a `UserError` if it is an `AmbiguityError`."""
    if isinstance(error, AmbiguityError):
        raise UserError(f"{origin}: {error}") from error
    return RowError(row_id, f"{origin}: {error}" if isinstance(error, FieldError) else str(error))


def split_fields(
    fields: object, names: Collection[str], description: str = "a row"
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the fields in `names`, under those names, and the other fields.

    Raises:
        FieldError: `fields`, which `description` names, is not a mapping or is nested too deeply.
    """
    if type(fields) is not dict and not isinstance(fields, Mapping):
        raise FieldError(
            f"{description} must be an object with the fields {', '.join(names)}, "
            f"and is {'missing' if fields is None else format_excerpt(fields)}."
        )
    known, extra = {}, {}
    for key, value in fields.items():
        if key in names:
            known[key] = value
        elif (name := str(key).strip().lower()) in names and not (name in fields or name in known):
            known[name] = value
        else:
            _validate_depth(value, MAX_DEPTH)
            extra[key] = value
    return known, extra


def _validate_depth(value: object, remaining_depth: int) -> None:
    if isinstance(value, dict | list):
        if not remaining_depth:
            raise FieldError(f"a field is nested more than {MAX_DEPTH} deep.")
        for child in value.values() if isinstance(value, dict) else value:
            _validate_depth(child, remaining_depth - 1)


def parse_string(value: object, name: str) -> str:
    """Returns `value`, the field `name`. Raises `FieldError` unless it is a string."""
    if not isinstance(value, str):
        raise FieldError(f'"{name}" must be a string, and is {format_excerpt(value)}.')
    return value


def parse_entity_name(value: object) -> str | None:
    """Returns an entity's optional text as a string. A spreadsheet stores 1998 as a number."""
    return None if value is None else str(value)


def parse_list(value: Any, name: str) -> Sequence[Any]:
    """Returns `value`, the field `name`. Raises `FieldError` unless it is a list or an array."""
    value = value.tolist() if hasattr(value, "tolist") else value  # a NumPy array in a DataFrame
    if not isinstance(value, list | tuple):
        raise FieldError(f'"{name}" must be a list, and is {format_excerpt(value)}.')
    return value


def parse_integer(value: object, name: str) -> int:
    """Returns the integer that is written as 4, 4.0 or "4". Raises `FieldError` otherwise."""
    if type(value) is int:
        return value
    if match := _INTEGER.fullmatch(str(value)):
        return int(match[1])
    raise FieldError(f'"{name}" must be an integer, and is {format_excerpt(value)}.')


def parse_start_and_end(known: Mapping[str, Any]) -> tuple[int, int]:
    """Returns the fields `start` and `end`. Raises `FieldError` unless both are integers."""
    return parse_integer(known.get("start"), "start"), parse_integer(known.get("end"), "end")


def parse_row_id(value: object, default: str) -> str | int:
    """Returns a single-line string or an integer, or `default` if `value` is missing or empty."""
    if value is None or value == "":
        return default
    return _parse_single_line(value, "id") if isinstance(value, str) else parse_integer(value, "id")


def parse_label(value: object, name: str = "label") -> str | int | None:
    """Returns the label, or None if it is missing or blank.

    A numeric label is returned as an integer, so that `--label_names` can map it.

    Raises:
        FieldError: `value` is neither an integer nor a single-line string.
    """
    if value is None:
        return None
    if _INTEGER.fullmatch(str(value)):
        return parse_integer(value, name)
    return _parse_single_line(parse_string(value, name).strip(), name) or None


def parse_required_label(value: object, name: str) -> str | int:
    """Returns `parse_label(value, name)`. Raises `FieldError` if the label is missing."""
    if (label := parse_label(value, name)) is None:
        raise FieldError(f'a relation has no "{name}".')
    return label


def _parse_single_line(value: str, name: str) -> str:
    if _TAB_OR_LINE_BREAK.search(value.strip()):
        raise FieldError(f'"{name}" contains a tab or a line break: {format_excerpt(value)}.')
    return value


def find_label(
    known: Mapping[str, Any], extra: dict[str, Any], name: str, default: object = None
) -> tuple[Any, tuple[str, ...]]:
    """Returns the unparsed label of a row, and warnings about fields that contradict it.

    Args:
        known: The fields that the format defines. If it has `name`, that field is the label.
        extra: The other fields. Otherwise the label is popped from its `LABEL_FIELDS`.
        name: The format's name for the label field.
        default: The label of a row that has none of these fields.

    Raises:
        AmbiguityError: `known` lacks `name`, and two label fields of `extra` differ.
    """
    label_keys = [key for key in extra if str(key).strip().lower() in LABEL_FIELDS]
    if name in known:
        value = known[name]
        return value, tuple(
            f'the label is "{name}", and "{key}" passes through. '
            f"{format_flag('columns', f'label={key}')} selects it."
            for key in label_keys
            if extra[key] not in (None, value)
        )
    if not label_keys:
        return default, ()
    validate_agreement("label", {key: extra[key] for key in label_keys})
    return extra.pop(label_keys[0]), ()


def validate_agreement(role: str, values: Mapping[Any, object]) -> None:
    """Raises `AmbiguityError` if the `values` of the candidate columns for `role` differ."""
    (first_column, first_value), *others = (
        (column, "" if value is None else value) for column, value in values.items()
    )
    for column, value in others:
        if normalize_name(str(value)) != normalize_name(str(first_value)):
            raise AmbiguityError(
                f"both {first_column!r} and {column!r} could be the {role}, and they differ: "
                f"{format_excerpt(first_value)} and {format_excerpt(value)}. Select one, as in "
                f"{format_flag('columns', f'{role}={first_column}')}."
            )


def build_type_extra(entity_type: object) -> dict[str, str]:
    """Returns a span's `extra` with its `type`, or an empty one if the type is missing or blank."""
    name = "" if entity_type is None else str(entity_type).strip()
    return {"type": name} if name else {}


def _unescape_brackets(text: str) -> str:
    """Replaces the Penn Treebank's escapes, such as -LRB-, with brackets."""
    if "-" not in text:
        return text
    return _ESCAPED_BRACKET.sub(lambda match: _BRACKETS[match[0].upper()], text)


def normalize_name(name: str) -> str:
    """Returns `name` without whitespace, letter case and bracket escapes, which formats vary."""
    return _unescape_brackets("".join(name.split())).casefold()


def rename_reserved(extra: Mapping[str, Any], reserved: Collection[str]) -> dict[str, Any]:
    """Returns `extra` with the prefix `source_` on each `reserved` name, until it is unique."""
    renamed = {}
    for name, value in extra.items():
        if name in reserved:
            name = f"source_{name}"
            while name in extra or name in renamed:
                name = f"source_{name}"
        renamed[name] = value
    return renamed


def join_tokens(value: object, name: str) -> tuple[str, list[int]]:
    """Returns the tokens joined by spaces, and their `ParsedRow.token_length_sums`.

    Raises:
        FieldError: `value`, the field `name`, is not a list of strings.
    """
    tokens = parse_list(value, name)
    try:
        escaped_text = " ".join(tokens)
    except TypeError as error:
        raise FieldError(
            f'"{name}" must be a list of strings, and is {format_excerpt(tokens)}.'
        ) from error
    if (text := _unescape_brackets(escaped_text)) != escaped_text:
        tokens = list(map(_unescape_brackets, tokens))
    return text, list(accumulate(map(len, tokens), initial=0))


def build_id_index(entity_ids: Sequence[object]) -> dict[str, int]:
    """Returns the index of each id that is not None. Raises `FieldError` for a duplicate."""
    indices: dict[str, int] = {}
    for index, entity_id in enumerate(entity_ids):
        if entity_id is not None and indices.setdefault(str(entity_id), index) != index:
            raise FieldError(f"two entities have the id {format_excerpt(entity_id)}.")
    return indices


def get_entity_index(entity_id: object, indices: Mapping[str, int], name: str) -> int:
    """Returns the index of `entity_id`, a relation's field `name`, or raises `FieldError`."""
    if str(entity_id) not in indices:
        raise FieldError(
            f'a relation\'s "{name}" is {format_excerpt(entity_id)}, and no entity has that id.'
        )
    return indices[str(entity_id)]

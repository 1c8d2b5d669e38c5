"""`--columns`: renames the user's columns or JSON fields to the names that the formats read."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.formats.columns import (
    COLUMN_ROLES,
    ENTITY_ROLES,
    find_candidate_columns,
    normalize_column,
)
from data_pipelines.formats.fields import rename_reserved
from data_pipelines.formats.rows import Fields
from data_pipelines.io.lines import format_excerpt
from data_pipelines.io.raw_row import RawRow

_PAIR_SEPARATOR = re.compile(r",(?=\s*\w+\s*=)")  # a column's name may contain a comma


def parse_columns(columns: str | Mapping[str, Any]) -> dict[str, str]:
    """Returns the column for each role, from `text=NAME,label=NAME` or from a mapping.

    Raises:
        UserError: a role is unknown, or a role or a column occurs twice.
    """
    if isinstance(columns, str):
        parts = filter(str.strip, _PAIR_SEPARATOR.split(columns))
        pairs = [part.partition("=")[::2] for part in parts]
    else:
        pairs = list(columns.items())
    columns_by_role: dict[str, str] = {}
    for left, right in pairs:
        role, column = str(left).strip(), str(right).strip()
        if role not in COLUMN_ROLES and column in COLUMN_ROLES:  # as `Model.predict` allows
            role, column = column, role
        if role not in COLUMN_ROLES or not column:
            raise UserError(
                f"--columns expects pairs such as text=NAME, and has {role}={column}. The left "
                f"side must be one of {', '.join(COLUMN_ROLES)}."
            )
        if role in columns_by_role or column in columns_by_role.values():
            raise UserError(f"--columns has {role if role in columns_by_role else column!r} twice.")
        columns_by_role[role] = column
    return columns_by_role


class ColumnMapping:
    """Applies `columns_by_role` to the rows of one input."""

    def __init__(self, columns_by_role: Mapping[str, str]) -> None:
        self._pairs = tuple(columns_by_role.items())
        self._unmatched = dict(columns_by_role)
        self._first_header: tuple[Any, ...] = ()

    def rename_columns(self, raw: RawRow) -> RawRow:
        """Renames each selected column to its role, and prefixes competing ones with `source_`."""
        if not self._pairs or not isinstance(raw.value, Mapping):
            return raw
        header = raw.header or tuple(raw.value)
        self._first_header = self._first_header or header
        value, header = self._rename_fields(raw.value, header)
        if isinstance(data := value.get("data"), Mapping):  # a Label Studio task
            value["data"], _ = self._rename_fields(data, tuple(data))
        return raw._replace(value=value, header=header)

    def _rename_fields(
        self, row: Fields, header: tuple[Any, ...]
    ) -> tuple[dict[str, Any], tuple[str, ...]]:
        new_names = _get_new_names(self._pairs, header)
        for name in new_names.values():
            self._unmatched.pop(name, None)
        renamed = {new_names.get(column, column): value for column, value in row.items()}
        return renamed, tuple(new_names.get(column, column) for column in header)

    def validate_matched(self, input_name: str, needs_labels: bool) -> None:
        """Raises `UserError` for a selected column that no row so far has."""
        for role, column in self._unmatched.items():
            if self._first_header and (needs_labels or role != "label"):
                raise UserError(
                    f"--columns has {role}={column}, and {input_name} has no such column, only "
                    f"{format_excerpt(list(self._first_header))}."
                )


@lru_cache(maxsize=64)
def _get_new_names(pairs: tuple[tuple[str, str], ...], header: tuple[Any, ...]) -> dict[Any, str]:
    new_names: dict[Any, str] = {}
    for role, name in pairs:
        matches = [column for column in header if str(column) == name]
        matches += [c for c in header if normalize_column(c) == normalize_column(name)]
        if matches:
            new_names[matches[0]] = role
    unselected = tuple(column for column in header if column not in new_names)
    selected_roles = {role for role, _ in pairs}
    selects_entities = not selected_roles.isdisjoint(ENTITY_ROLES)
    competing = []
    for role, candidates in find_candidate_columns(unselected).items():
        if role in selected_roles:
            competing += candidates
        elif selects_entities and role in ENTITY_ROLES and role not in unselected:
            new_names[candidates[0]] = role  # the columns of an entity must share one prefix
    prefixed = rename_reserved({column: column for column in unselected}, competing)
    return {column: name for name, column in prefixed.items() if column in competing} | new_names

"""The unit that each container yields."""

from typing import Any, NamedTuple


class RawRow(NamedTuple):
    """One JSON value or table row, before a format interprets it.

    Attributes:
        origin: The file and line, for messages.
        value: The JSON value, or a table row's non-empty cells by column.
        key: The JSON key, sheet or directory that lists the row, if any.
        header: All columns of a table.
    """

    origin: str
    value: Any
    key: str = ""
    header: tuple[Any, ...] = ()

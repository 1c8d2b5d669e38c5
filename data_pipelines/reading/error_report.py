"""Summarizes the row errors of an input in one message."""

import re
from collections.abc import Iterator

from data_pipelines.errors import RowError, UserError
from data_pipelines.schema.records import Record

_MAX_LISTED_ERRORS = 20
_MAX_COUNTED_ERRORS = 1000
_LITERAL = re.compile(r"""'[^']*'|"[^"]*"|\d+""")


def build_error_report(
    first_error: RowError, remaining: Iterator[Record | RowError], is_file: bool, has_records: bool
) -> str:
    """Returns a message with `first_error` and the errors in `remaining`, which it consumes.

    Args:
        first_error: The error that stopped the reading.
        remaining: The items after it.
        is_file: Whether the input is a file, to which `--skip_bad_rows` applies.
        has_records: Whether a valid row preceded `first_error`.
    """
    messages = [first_error.message]
    fatal_messages = []
    try:
        for item in remaining:
            if not isinstance(item, RowError):
                has_records = True
            elif len(messages) == _MAX_COUNTED_ERRORS:
                break
            else:
                messages.append(item.message)
    except UserError as error:  # it ends the reading even with --skip_bad_rows
        fatal_messages.append(str(error))
    can_skip = is_file and has_records and not fatal_messages
    if len(messages) == 1:
        advice = " --skip_bad_rows would skip it." if can_skip else ""
        return "\n".join([first_error.message + advice, *fatal_messages])

    summary = f"{len(messages):,} rows are invalid"
    if len(messages) == _MAX_COUNTED_ERRORS:
        summary = f"At least {summary}"
    if can_skip:
        summary += ", and --skip_bad_rows would skip them"
    if is_file and not has_records:  # the error is in the file's structure, so the causes repeat
        messages = _deduplicate_by_cause(messages)
        summary += ", and none is valid. One for each cause"
    if len(messages) > _MAX_LISTED_ERRORS:
        summary += f". The first {_MAX_LISTED_ERRORS}"
    return "\n".join([f"{summary}:", *messages[:_MAX_LISTED_ERRORS], *fatal_messages])


def _deduplicate_by_cause(messages: list[str]) -> list[str]:
    """Keeps the first of the messages that differ only in their origin, strings and numbers."""
    messages_by_cause: dict[str, str] = {}
    for message in messages:
        messages_by_cause.setdefault(_LITERAL.sub("", message.partition(": ")[2]), message)
    return list(messages_by_cause.values())

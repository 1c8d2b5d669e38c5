"""Errors in user input, and the formatting of the flags that their messages advise."""

import shlex
from typing import NamedTuple


class UserError(ValueError):
    """Invalid input, settings or files. The command line prints the message and exits with 2."""


class RowError(NamedTuple):
    """Replaces an invalid row in a stream. `message` starts with the file and line."""

    id: str | int
    message: str


def format_flag(name: str, value: str) -> str:
    """Returns `--name=value`, quoted so that a shell passes it on as one unchanged argument."""
    return f"--{name}={shlex.quote(value)}"

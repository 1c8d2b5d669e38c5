"""`relax convert`."""

import sys
from argparse import ArgumentParser, Namespace
from itertools import chain

from data_pipelines.errors import UserError
from data_pipelines.reading import RecordReader
from relax.cli.flags import add_file_argument, add_read_flags, build_read_options
from relax.outputs.writers import write_records

SUMMARY = "convert a data file to JSON lines of records, on standard output"


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    add_file_argument(parser)
    add_read_flags(parser)


def run_command(flags: Namespace) -> None:
    """Prints the records of `flags.file`. Raises `UserError` if it has none."""
    reader = RecordReader(flags.file, build_read_options(flags))
    records = iter(reader)
    if (first_record := next(records, None)) is None:
        raise UserError(f"There are no sentences with two entities in {reader.name}.")
    write_records(chain([first_record], records), sys.stdout)

"""Converts a file or a Python value, in any supported format, to validated records."""

from collections.abc import Iterator

from data_pipelines.reading.options import ReadOptions
from data_pipelines.reading.reader import RecordReader
from data_pipelines.reading.sources import Item, Source
from data_pipelines.schema.records import Record

__all__ = ["Item", "ReadOptions", "RecordReader", "Source", "read_records"]


def read_records(source: Source, read_options: ReadOptions | None = None) -> Iterator[Record]:
    """Returns an iterator over the records of `source`. It raises `UserError` for invalid input."""
    return iter(RecordReader(source, read_options))

"""The base class of the TFDS builders, which stores records in ArrayRecord files."""

import abc
import contextlib
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock

from data_pipelines.datasets.sources import SourceFile, resolve_source_files
from data_pipelines.filesystem.cache_directory import create_cache_directory
from data_pipelines.filesystem.hashing import hash_file, hash_source, hash_values
from data_pipelines.schema.records import Record, Span

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_SPAN_FIELDS = ("head", "tail")
_TEXT_FIELDS = ("id", "text", "label", "origin")


class RelationBuilder(tfds.core.GeneratorBasedBuilder):
    """A data set with train, dev and test splits.

    Its cache directory is named by a digest of its files and of the code that reads them, so a
    change to either invalidates the cache.
    """

    VERSION = tfds.core.Version("1.0.0")
    SOURCES: ClassVar[Mapping[str, SourceFile]] = {}

    def __init__(self, data_dir: Path | None = None) -> None:
        self.files = self.find_files(data_dir)
        self.checksums = {path.name: hash_file(path) for path in self.files.values()}
        source_digest = hash_source([_PACKAGE_DIRECTORY])
        cache_key = hash_values(self.checksums, source_digest)[:16]
        self._directory = create_cache_directory("relax-data") / cache_key
        super().__init__(data_dir=self._directory, file_format="array_record")

    def find_files(self, data_dir: Path | None) -> dict[str, Path]:
        """Returns the path of each source file. Raises `UserError` if one is unavailable."""
        return resolve_source_files(self.name, self.SOURCES, data_dir)

    @abc.abstractmethod
    def read_splits(self) -> dict[str, list[Record]]:
        """Returns the records of each split, read from `self.files`."""

    def load(self) -> dict[str, list[Record]]:
        """Returns the records of each split in file order, and prepares the cache if needed."""
        tfds.disable_progress_bar()
        # TFDS prints to standard output, which is reserved for results.
        with FileLock(f"{self._directory}.lock"), contextlib.redirect_stdout(io.StringIO()):
            self.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
        return {
            split: [
                _deserialize_record(row)
                for row in sorted(self.as_data_source(split), key=lambda row: row["index"])
            ]
            for split in ("train", "dev", "test")
        }

    def _info(self) -> Any:
        span = {"start": np.int32, "end": np.int32}
        texts = {name: tfds.features.Text() for name in _TEXT_FIELDS}
        features = {"index": np.int32, **texts, **dict.fromkeys(_SPAN_FIELDS, span)}
        return tfds.core.DatasetInfo(
            builder=self, description=self.__doc__, features=tfds.features.FeaturesDict(features)
        )

    def _split_generators(self, dl_manager: object) -> dict[str, Iterator[tuple[int, Any]]]:
        # TFDS wraps errors raised in a generator, so the files are read eagerly.
        splits = {
            split: [_serialize_record(index, record) for index, record in enumerate(records)]
            for split, records in self.read_splits().items()
        }
        return {split: self._generate_examples(rows) for split, rows in splits.items()}

    def _generate_examples(self, rows: list[dict[str, Any]]) -> Iterator[tuple[int, Any]]:
        yield from enumerate(rows)


def _serialize_record(index: int, record: Record) -> dict[str, Any]:
    return {
        "index": index,
        "id": str(record.id),
        "text": record.text,
        "label": record.get_gold_label(),
        "origin": Path(record.origin).name,
        "head": {"start": record.head.start, "end": record.head.end},
        "tail": {"start": record.tail.start, "end": record.tail.end},
    }


def _deserialize_record(row: Mapping[str, Any]) -> Record:
    head, tail = (Span(int(row[name]["start"]), int(row[name]["end"])) for name in _SPAN_FIELDS)
    record_id, text, label, origin = (row[name].decode() for name in _TEXT_FIELDS)
    return Record(record_id, text, head, tail, label, origin=origin)

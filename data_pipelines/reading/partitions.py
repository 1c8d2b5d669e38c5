"""Reads an input once, and stores each of its splits on disk for repeated iteration."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from data_pipelines.errors import UserError
from data_pipelines.filesystem.disk_list import DiskList
from data_pipelines.reading.options import normalize_split_name
from data_pipelines.schema.records import Record

log = logging.getLogger(__name__)

_CHUNK_SIZE = 1024  # the checksum, which runs store, depends on it
_MAX_SPLITS = 20


class RecordPartition:
    """The records of one split. `checksum` and iteration cover the records before `flush`."""

    def __init__(self) -> None:
        self._chunks = DiskList[list[Record]](())
        self._digest = hashlib.sha256()
        self._buffer: list[Record] = []

    def add(self, record: Record) -> None:
        """Appends `record` to the buffer, and flushes the buffer if it is full."""
        self._buffer.append(record)
        if len(self._buffer) == _CHUNK_SIZE:
            self.flush()

    def flush(self) -> None:
        """Writes the buffered records to disk, and adds them to the checksum."""
        if chunk := self._buffer:
            serialized = json.dumps([record.to_json() for record in chunk], default=str)
            self._digest.update(serialized.encode())
            self._chunks.append(chunk)
            self._buffer = []

    @property
    def checksum(self) -> str:
        """The SHA-256 digest of the records as JSON."""
        return self._digest.hexdigest()

    def __iter__(self) -> Iterator[Record]:
        return chain.from_iterable(self._chunks)


def read_partitions(records: Iterable[Record], name: str) -> dict[str, RecordPartition]:
    """Returns the `records` of the input `name` by their `split`, which defaults to `train`.

    Raises:
        UserError: there are no records, or too many distinct splits.
    """
    partitions: dict[str, RecordPartition] = defaultdict(RecordPartition)
    for record in records:
        split = record.extra.get("split") or "train"
        partitions[normalize_split_name(split) or str(split)].add(record)
        if len(partitions) > _MAX_SPLITS:
            raise UserError(f'{record.origin}: "split" has more than {_MAX_SPLITS} values.')
    if not partitions:
        raise UserError(f"There are no sentences with two entities in {name}.")
    for partition in partitions.values():
        partition.flush()
    return dict(partitions)


def select_partition(
    split: str, partitions: Mapping[str, RecordPartition], name: str
) -> RecordPartition:
    """Returns the only partition of the input `name`, or else the one for `split`.

    Raises:
        UserError: there are several partitions, and none is `split`.
    """
    if len(partitions) == 1:
        return next(iter(partitions.values()))
    if split not in partitions:
        raise UserError(f"{name} has the splits {', '.join(partitions)}, and none is {split}.")
    log.info("%s has several splits. Using its %s set.", name, split)
    return partitions[split]

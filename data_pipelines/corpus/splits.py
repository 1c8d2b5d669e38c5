"""Splits records by document into train and dev sets, or into cross-validation folds."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_pipelines.filesystem.hashing import hash_values
from data_pipelines.schema.labels import normalize_label
from data_pipelines.schema.records import Record

log = logging.getLogger(__name__)

_MIN_DOCUMENT_COUNT = 10


def _hash_to_uint64(value: object) -> int:
    return int(hash_values(value)[:16], 16)


def hash_text(text: str) -> int:
    """Returns a 64-bit hash of `text` that ignores differences in whitespace."""
    return _hash_to_uint64(text.split())


def hash_texts(records: Iterable[Record]) -> NDArray[np.uint64]:
    """Returns the sorted, distinct `hash_text` values of the records' texts."""
    texts = (text for text, _ in groupby(record.text for record in records))
    return np.unique(np.fromiter(map(hash_text, texts), np.uint64))


class RecordGroups(NamedTuple):
    """Arrays of shape `[records]`. A group is a `document`, or a text if there is none."""

    text_hashes: NDArray[np.uint64]
    group_hashes: NDArray[np.uint64]
    label_indices: NDArray[np.uint64]
    is_implicit_negative: NDArray[np.uint64]  # an unrelated pair that a reader generated
    index_by_label: dict[tuple[str, str], int]  # by normalized label

    @classmethod
    def from_records(cls, records: Iterable[Record]) -> RecordGroups:
        """Groups `records`, by text if they have few documents.

        Raises `UserError` if a record has no label.
        """
        index_by_label: dict[tuple[str, str], int] = {}

        def generate_rows() -> Iterator[tuple[int, int, int, bool]]:
            for text, text_records in groupby(records, key=lambda record: record.text):
                text_hash = hash_text(text)
                for record in text_records:
                    document = record.extra.get("document")
                    group_hash = text_hash if document in (None, "") else _hash_to_uint64(document)
                    label = normalize_label(record.get_gold_label())
                    label_index = index_by_label.setdefault(label, len(index_by_label))
                    yield text_hash, group_hash, label_index, record.is_implicit_negative

        rows = np.fromiter(generate_rows(), np.dtype((np.uint64, 4))).reshape(-1, 4)
        text_hashes, group_hashes, label_indices, is_implicit_negative = rows.T
        group_count = len(np.unique(group_hashes))
        if group_count < min(_MIN_DOCUMENT_COUNT, len(np.unique(text_hashes))):
            log.warning(
                "With only %d document(s), the data is split by sentence. Expect lower scores on "
                "new documents.",
                group_count,
            )
            group_hashes = text_hashes
        return cls(text_hashes, group_hashes, label_indices, is_implicit_negative, index_by_label)

    def select_held_out(self, one_in: int = 10) -> NDArray[np.bool_]:
        """Returns a deterministic mask of one group in `one_in`, stratified by label.

        The first group of each label is never held out, so that training has every label.
        """
        order = np.argsort(self.is_implicit_negative, kind="stable")
        unique_hashes, first_indices = np.unique(self.group_hashes[order], return_index=True)
        group_labels = self.label_indices[order[first_indices]]
        is_held_out = np.zeros(len(unique_hashes), np.bool_)
        cumulative_count = 0
        for _, label_index in sorted(self.index_by_label.items()):
            group_indices = np.flatnonzero(group_labels == label_index)
            cumulative_count += len(group_indices)
            # The remainder carries over to the next label, so that the total fraction is exact.
            quota = cumulative_count // one_in - is_held_out.sum()
            is_held_out[group_indices[1:][:quota]] = True
        return is_held_out[np.searchsorted(unique_hashes, self.group_hashes)]

    def assign_folds(self, fold_count: int) -> NDArray[np.intp]:
        """Returns each record's fold. Balances relation counts greedily, largest group first."""
        _, group_indices = np.unique(self.group_hashes, return_inverse=True)
        null_index = self.index_by_label.get(("", ""), len(self.index_by_label))
        # The constant distributes the groups that have no relation.
        sizes = np.bincount(group_indices, self.label_indices != null_index) + 1e-3
        fold_sizes = np.zeros(fold_count)
        group_folds = np.empty(len(sizes), np.intp)
        for group in np.argsort(-sizes, kind="stable"):
            group_folds[group] = fold_sizes.argmin()
            fold_sizes[group_folds[group]] += sizes[group]
        return group_folds[group_indices]

    def select_trainable(self, is_held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Returns a mask of the records whose text is not held out, in any document."""
        return ~np.isin(self.text_hashes, self.text_hashes[is_held_out])


def hold_out(records: Sequence[Record], one_in: int = 10) -> tuple[list[Record], list[Record]]:
    """Returns the training records and the held-out records, each in input order."""
    groups = RecordGroups.from_records(records)
    is_held_out = groups.select_held_out(one_in)
    is_trainable = groups.select_trainable(is_held_out)
    return list(compress(records, is_trainable)), list(compress(records, is_held_out))

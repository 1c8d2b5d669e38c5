"""Summarizes a data file, and reports its duplicates, conflicts and invalid rows."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.errors import RowError
from data_pipelines.reading import RecordReader
from data_pipelines.reading.relabelling import find_unmatched_options
from data_pipelines.schema.labels import (
    get_null_name,
    normalize_label,
    split_label,
    unescape_label,
)
from data_pipelines.schema.records import Record
from data_pipelines.text.words import split_words

_MIN_ONE_WAY_COUNT = 5  # of a relation's pairs, all in text order, to suggest `--symmetric`
_MAX_ORDINARY_ENTITY_COUNT = 30  # in one text, whose pair count is quadratic in it
_QUANTILES = {"shortest": 0, "median": 0.5, "95%": 0.95, "longest": 1}


def inspect_data(reader: RecordReader) -> dict[str, Any]:
    """Consumes `reader`, and returns the findings that `relax inspect --json` prints.

    Raises:
        UserError: the input cannot be read at all. Invalid rows are findings, not errors.
    """
    inspector = _Inspector()
    statistics = CorpusStatistics(inspector.scan_items(reader.read_items()))
    rule = statistics.build_label_set().rule
    counts = {
        "pairs": inspector.pair_count,
        "relations": statistics.relation_count,
        "unlabelled": inspector.pair_count - statistics.category_counts.total(),
        "texts": len(inspector.first_split_by_text),
        "documents": len(inspector.documents),
    }
    if statistics.is_document_level:
        counts["unrelated pairs that the rule proposes"] = statistics.count_unrelated(rule)
        counts["relations outside the rule"] = statistics.count_outside_rule(rule)
        counts["documents with entities but no relation"] = reader.unrelated_document_count
    problems = inspector.problems
    problems += [f"{origin}: an entity is empty." for origin in reader.empty_entity_origins]
    label_counts = inspector.count_labels()
    problems += _describe_numeric_labels(label_counts, reader)
    return {
        "format": reader.format,
        "offsets": reader.inferred_offsets,
        "counts": counts,
        "splits": dict(inspector.split_counts),
        "left_out": dict(reader.skipped_counts),
        "labels": label_counts,
        "entity_types": dict(inspector.type_counts.most_common()),
        "pair_rule": str(rule) if statistics.is_document_level else "",
        "words": _compute_quantiles(inspector.length_counts),
        "remarks": [
            *find_unmatched_options(reader.options, statistics.labels),
            *filter(None, (reader.label_resolver.conflict, reader.describe_unrelated_documents())),
            *inspector.generate_remarks(statistics.symmetric),
        ],
        "duplicates": inspector.duplicates,
        "conflicts": inspector.conflicts,
        "problems": problems,
    }


def _compute_quantiles(length_counts: Counter[int]) -> dict[str, int]:
    if not (lengths := sorted(length_counts.elements())):
        return {}
    return {name: lengths[round((len(lengths) - 1) * q)] for name, q in _QUANTILES.items()}


def _describe_numeric_labels(label_counts: dict[str, int], reader: RecordReader) -> Iterator[str]:
    """Yields one problem if any label is an integer, and `--label_names` is not set."""
    if reader.options.label_names:
        return
    if numbers := [label for label in label_counts if label.removeprefix("-").isdecimal()]:
        yield (
            f"{reader.name}: the label {numbers[0]} is a number, so relax cannot tell which one "
            "means no relation. Name them in order from 0, as in "
            "--label_names=no_relation,works_for. "
            f"Labels like it: {sum(label_counts[label] for label in numbers):,}."
        )


class _LabelKey(NamedTuple):
    """Equal for the spellings of one label. Unlike `normalize_label`, it keeps null names apart."""

    relation: str
    suffix: str
    null_name: str

    @classmethod
    def from_label(cls, label: str) -> _LabelKey:
        return cls(*normalize_label(label), get_null_name(split_label(label)[0]))


def _labels_conflict(first: str | None, second: str | None) -> bool:
    if first and second:
        return _LabelKey.from_label(first) != _LabelKey.from_label(second)
    return bool(normalize_label(first or second or "")[0])


class _Inspector:
    """Accumulates counts and findings over a stream of records."""

    def __init__(self) -> None:
        self.pair_count = 0
        self.documents: set[str] = set()
        self.split_counts = Counter[str]()
        self.type_counts = Counter[str]()
        self.length_counts = Counter[int]()
        self.first_split_by_text: dict[int, str] = {}  # by text hash
        self.problems: list[str] = []
        self.duplicates: list[str] = []
        self.conflicts: list[str] = []
        self._spelling_counts: dict[_LabelKey, Counter[str]] = defaultdict(Counter)
        self._order_counts = Counter[tuple[str, bool]]()  # by relation and `head_is_later`
        self._entity_count_remarks: list[str] = []
        self._multi_split_texts: set[int] = set()
        self._first_by_pair: dict[int, tuple[str, str | None]] = {}  # the origin and the label

    def scan_items(self, items: Iterator[Record | RowError]) -> Iterator[Record]:
        """Inspects each item, and yields the labelled records."""
        for text, group in groupby(self._collect_errors(items), key=lambda record: record.text):
            records = list(group)
            text_hash = hash(" ".join(text.split()))
            self._count_text(records, text_hash)
            for record in records:
                self._count_record(record, text_hash)
                self._check_repeated_pair(record)
                if record.label is not None:
                    yield record

    def count_labels(self) -> dict[str, int]:
        """Returns each label's count under its first spelling, most frequent first."""
        by_frequency = sorted(self._spelling_counts.values(), key=lambda counts: -counts.total())
        return {unescape_label(next(iter(counts))): counts.total() for counts in by_frequency}

    def generate_remarks(self, symmetric: set[str]) -> Iterator[str]:
        """Yields advice on the labels and texts. `symmetric` has normalized relations."""
        for (relation, _, _), counts in self._spelling_counts.items():
            spellings = list(map(unescape_label, counts))
            if len(spellings) > 1:
                yield f"These count as one label: {', '.join(map(repr, spellings))}."
            forward_count = self._order_counts[relation, False]
            backward_count = self._order_counts[relation, True]
            is_one_way = forward_count >= _MIN_ONE_WAY_COUNT and not backward_count
            if is_one_way and relation not in symmetric:
                yield (
                    f"{spellings[0]} only ever runs left to right ({forward_count} times). If it "
                    f"has no direction, give --symmetric={shlex.quote(spellings[0])}."
                )
        if self._spelling_counts and all(key.relation for key in self._spelling_counts):
            yield "None of the labels is a null label, so a model will relate any pair."
        yield from self._entity_count_remarks
        if self._multi_split_texts:
            yield f"Texts that occur in more than one split: {len(self._multi_split_texts):,}."

    def _collect_errors(self, items: Iterator[Record | RowError]) -> Iterator[Record]:
        for item in items:
            if isinstance(item, RowError):
                self.problems.append(item.message)
            else:
                yield item

    def _count_text(self, records: list[Record], text_hash: int) -> None:
        spans = {
            (span.start, span.end): span
            for record in records
            for span in (record.head, record.tail)
        }
        types = (span.extra.get("type") for span in spans.values())
        self.type_counts.update(map(str, filter(None, types)))
        if text_hash in self.first_split_by_text:
            return
        word_count = len(split_words(records[0].text).texts)
        self.length_counts[word_count] += 1
        if len(spans) > _MAX_ORDINARY_ENTITY_COUNT:
            self._entity_count_remarks.append(
                f"{records[0].origin}: a text of {word_count:,} words has {len(spans)} "
                f"entities and {len(records):,} pairs, which slows training. If it is a "
                "list or a table, remove or split it."
            )

    def _count_record(self, record: Record, text_hash: int) -> None:
        self.pair_count += 1
        if split := str(record.extra.get("split") or ""):
            self.split_counts[split] += 1
        if self.first_split_by_text.setdefault(text_hash, split) != split:
            self._multi_split_texts.add(text_hash)
        if "document" in record.extra:
            self.documents.add(str(record.extra["document"]))
        if record.label:
            key = _LabelKey.from_label(record.label)
            self._spelling_counts[key][record.label] += 1
            if key.relation and not key.suffix:
                self._order_counts[key.relation, record.head_is_later] += 1

    def _check_repeated_pair(self, record: Record) -> None:
        """Records a duplicate or a conflict with the first record of the same pair."""
        pair_hash = hash((record.text, record.offsets))
        if pair_hash not in self._first_by_pair:
            self._first_by_pair[pair_hash] = record.origin, record.label
            return
        first_origin, first_label = self._first_by_pair[pair_hash]
        names = " and ".join(repr(record.text[start:end]) for start, end in record.offsets)
        if _labels_conflict(record.label, first_label):
            new, old = (
                unescape_label(name or "unlabelled") for name in (record.label, first_label)
            )
            self.conflicts.append(
                f"{record.origin}: {names} are {new}, and {old} at {first_origin}."
            )
        elif not record.is_implicit_negative:
            self.duplicates.append(f"{record.origin}: {names} are also at {first_origin}.")

"""Converts parsed rows to records and documents, by resolving their offsets and labels."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

from data_pipelines.errors import RowError, UserError
from data_pipelines.formats.brat import BRAT
from data_pipelines.formats.fields import FieldError, make_row_error
from data_pipelines.formats.rows import Fields, ParsedRow, RelationAnnotation, SkippedRow
from data_pipelines.io.lines import find_invalid_character, format_excerpt
from data_pipelines.reading.blank_mentions import drop_blank_mentions
from data_pipelines.reading.conventions import Spans
from data_pipelines.reading.documents import Document, build_document
from data_pipelines.reading.offsets import OffsetResolver, resolve_row_spans
from data_pipelines.reading.options import ReadOptions, normalize_split_name
from data_pipelines.reading.relabelling import LabelResolver
from data_pipelines.reading.sources import ParseResult, RowReader
from data_pipelines.schema.labels import normalize_label
from data_pipelines.schema.records import SENTENCE_SPAN_FIELD, Record, Span, fill_empty_entities
from data_pipelines.text.language import ENGLISH, resolve_language

log = logging.getLogger(__name__)

_INNER_SENTENCE_END = re.compile(r"[.!?;:]\S*\s+\S")
_SAMPLE_ROW_COUNT = 500
_SAMPLE_CHARACTERS = 2_000_000
_KNOWN_FIELDS = {"document", "split", "symmetric", "prediction", "probability", SENTENCE_SPAN_FIELD}
_NO_LABEL_WARNING = "the row has no label. If another column has it, pass --columns=label=NAME."


class RowConverter:
    """Iterates once over `rows`. The attributes are complete at the end of the iteration.

    Attributes:
        label_resolver: Applies the label options.
        inferred_offsets: Describes the offset convention, if it is not the default one.
        skipped_counts: The number of valid rows that are not data, by reason.
        empty_entity_origins: The rows in which a placeholder word replaced an empty entity.
        symmetric_relations: The normalized relations that are symmetric in the documents.
    """

    def __init__(self, rows: RowReader, options: ReadOptions, needs_labels: bool) -> None:
        self.label_resolver = LabelResolver(options, needs_labels)
        self.inferred_offsets = ""
        self.skipped_counts = Counter[str]()
        self.empty_entity_origins: list[str] = []
        self.symmetric_relations: set[str] = set()
        self._rows = rows
        self._options = options
        self._needs_labels = needs_labels
        self._language_sample = ""
        self._warnings: dict[str, tuple[str, int]] = {}  # the first origin, and the row count

    def __iter__(self) -> Iterator[Record | Document | RowError]:
        rows = iter(self._rows)
        sample = _read_sample(rows)
        parsed_sample = [row for row in sample if isinstance(row, ParsedRow)]
        offset_resolver = OffsetResolver(parsed_sample, self._options.offsets)
        self._language_sample = " ".join(getattr(row, "text", "")[:100] for row in sample)
        split = self._options.split
        has_selected_row = False
        for number, row in enumerate(chain(sample, rows), start=1):
            if isinstance(row, SkippedRow):
                self.skipped_counts[row.reason] += 1
            elif isinstance(row, RowError):
                yield row
            elif not split or _is_same_split(row.extra.get("split"), split):
                has_selected_row = True
                item: Record | Document | RowError
                try:
                    item = self._convert_row(row, offset_resolver, number)
                except UserError as error:
                    item = make_row_error(error, row.id, row.origin)
                if self._needs_labels and (conflict := self.label_resolver.conflict):
                    raise UserError(f"{row.origin}: {conflict}")
                yield item
        if split and not has_selected_row:
            raise UserError(f"{self._rows.name} has no rows whose split is {split}.")
        self._report_findings(offset_resolver)

    def _report_findings(self, offset_resolver: OffsetResolver) -> None:
        """Logs or raises what only the complete input shows."""
        name = self._rows.name
        self.label_resolver.check_null_labels(name, self._rows.is_native_format)
        if self._needs_labels and (conflict := self.label_resolver.conflict):
            raise UserError(conflict)
        if offset_resolver.is_inferred and self._rows.format is not BRAT:
            self.inferred_offsets = str(offset_resolver.convention)
            log.info("The offsets in %s count %s.", name, self.inferred_offsets)
        for warning, (origin, row_count) in self._warnings.items():
            log.warning("%s: %s Affected rows: %d.", origin, warning, row_count)

    def _convert_row(
        self, row: ParsedRow | Record, offset_resolver: OffsetResolver, number: int
    ) -> Record | Document:
        if find_invalid_character(row.text):
            raise FieldError("the text contains a null or half of a surrogate pair.")
        extra = row.extra
        if group_by := self._options.group_by:
            group = _get_group_value({"id": row.id, "text": row.text, **extra}, group_by)
            extra = {**extra, "document": group}
        if isinstance(row, Record):
            relation = self.label_resolver.resolve(RelationAnnotation(0, 1, row.label))
            return self._finalize_record(replace(row, extra=extra) if group_by else row, relation)
        if self._rows.format is BRAT:  # each document is a separate file, with its own line endings
            spans = resolve_row_spans(row, self._options.offsets)
        else:
            spans = offset_resolver.resolve_spans(row)
        if row.is_document:
            return self._convert_document(row._replace(extra=extra), spans, number)
        return self._convert_pair(row, spans, extra)

    def _convert_document(self, row: ParsedRow, spans: Spans, number: int) -> Document:
        row, spans = drop_blank_mentions(row, spans)
        self._count_warnings(row.warnings, row.origin)
        if row.relations:
            relations = list(map(self.label_resolver.resolve, row.relations))
            self.symmetric_relations.update(
                normalize_label(str(relation.label))[0]
                for relation in relations
                if relation.symmetric
            )
            row = row._replace(relations=relations)
        return build_document(row, spans, number, self._get_language)

    def _convert_pair(self, row: ParsedRow, spans: Spans, extra: Fields) -> Record:
        (relation,) = row.relations or ()
        warnings = row.warnings
        if self._needs_labels and relation.label is None and row.extra.keys() - _KNOWN_FIELDS:
            warnings = (*warnings, _NO_LABEL_WARNING)
        if warnings:
            self._count_warnings(warnings, row.origin)
        relation = self.label_resolver.resolve(relation)
        head = Span(*spans[0], row.mentions[0].extra)
        tail = Span(*spans[1], row.mentions[1].extra)
        record = Record(row.id, row.text, head, tail, relation.label, extra, row.origin)  # type: ignore[arg-type]
        return self._finalize_record(record, relation)

    def _finalize_record(self, record: Record, relation: RelationAnnotation) -> Record:
        """Returns `record` with the label of the resolved `relation`, and no empty entity."""
        if relation.symmetric or relation.label is not record.label:
            extra = {**record.extra, "symmetric": True} if relation.symmetric else record.extra
            record = replace(record, label=str(relation.label), extra=extra)
        filled = fill_empty_entities(record)
        if filled is not record:
            self.empty_entity_origins.append(record.origin)
        return filled

    def _count_warnings(self, warnings: tuple[str, ...], origin: str) -> None:
        for warning in warnings:
            first_origin, row_count = self._warnings.get(warning, (origin, 0))
            self._warnings[warning] = first_origin, row_count + 1

    def _get_language(self, text: str) -> str:
        # Every language splits such a text alike, so it is not worth loading the classifier.
        if text.isascii() and not _INNER_SENTENCE_END.search(text):
            return ENGLISH
        return resolve_language(text, self._options.language, self._default_language)

    @cached_property
    def _default_language(self) -> str:
        return resolve_language(self._language_sample, self._options.language)


def _read_sample(rows: Iterator[ParseResult]) -> list[ParseResult]:
    """Consumes the first rows, from which the offset convention and the language are inferred."""
    sample = []
    character_count = 0
    for row in islice(rows, _SAMPLE_ROW_COUNT):
        sample.append(row)
        character_count += len(getattr(row, "text", ""))
        if character_count > _SAMPLE_CHARACTERS:
            break
    return sample


def _is_same_split(actual: object, expected: str) -> bool:
    actual_name = normalize_split_name(actual) or str(actual)
    return actual_name == (normalize_split_name(expected) or expected)


def _get_group_value(row: Fields, path: str) -> Any:
    """Returns the field at `path`, which may be nested, as in `meta.source`."""
    value: Any = row
    for name in [path] if path in row else path.split("."):
        children = value.items() if isinstance(value, Mapping) else ()
        value = {str(key).lower(): child for key, child in children}.get(name.lower())
        if value is None:
            raise FieldError(f"--group_by={path}: this row has only {format_excerpt(list(row))}.")
    return value

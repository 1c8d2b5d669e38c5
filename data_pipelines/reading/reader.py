"""The reader behind every command: it streams an input's records, and handles its row errors."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from data_pipelines.errors import RowError, UserError
from data_pipelines.filesystem.disk_list import DiskList
from data_pipelines.formats.registry import TAGGED
from data_pipelines.reading.conversion import RowConverter
from data_pipelines.reading.document_statistics import DocumentStatistics
from data_pipelines.reading.documents import Document
from data_pipelines.reading.error_report import build_error_report
from data_pipelines.reading.options import ReadOptions
from data_pipelines.reading.relabelling import LabelResolver
from data_pipelines.reading.sources import RowReader, Source
from data_pipelines.schema.records import PLACEHOLDER, Record

log = logging.getLogger(__name__)


class RecordReader:
    """Iterates once over the records of `source`. Its properties describe the rows read so far.

    Args:
        source: A file, a DataFrame, or tagged sentences, mappings and records.
        read_options: The options, or None for the defaults.
        max_sentence_span: The limit for the unannotated pairs of a document. The default is the
            largest span of a relation in `source`.
        needs_labels: Whether the caller uses the labels. If not, ambiguous labels are accepted.
        takes_answers: Whether to accept lines of an id and a label, each as one record.

    Raises:
        UserError: `read_options.input_format` is unknown.
    """

    def __init__(
        self,
        source: Source,
        read_options: ReadOptions | None = None,
        max_sentence_span: int | None = None,
        needs_labels: bool = True,
        takes_answers: bool = False,
    ) -> None:
        self.options = read_options or ReadOptions()
        self.is_document_level = False
        self.row_errors: list[RowError] = []  # those that `skip_bad_rows` skipped
        self._max_sentence_span = max_sentence_span
        self._needs_labels = needs_labels
        self._rows = RowReader(source, self.options, takes_answers, needs_labels)
        self._converter = RowConverter(self._rows, self.options, needs_labels)
        self._document_statistics = DocumentStatistics()

    @property
    def name(self) -> str:
        """The name of the source, for messages."""
        return self._rows.name

    @property
    def format(self) -> str:
        """The name of the detected format."""
        return self._rows.format.name if self._rows.format else TAGGED

    @property
    def inferred_offsets(self) -> str:
        """A description of the offset convention, or an empty string for the default one."""
        return self._converter.inferred_offsets

    @property
    def label_resolver(self) -> LabelResolver:
        """The resolver that the labels passed through."""
        return self._converter.label_resolver

    @property
    def skipped_counts(self) -> Counter[str]:
        """The number of valid rows that are not data, by reason."""
        return self._converter.skipped_counts

    @property
    def empty_entity_origins(self) -> list[str]:
        """The rows in which a placeholder word replaced an empty entity."""
        return self._converter.empty_entity_origins

    @property
    def unrelated_document_count(self) -> int:
        """The number of annotated documents that have two entities or more, and no relation."""
        return self._document_statistics.unrelated_count

    def describe_unrelated_documents(self) -> str:
        """Returns a warning if `unrelated_document_count` is positive, or else an empty string."""
        return self._document_statistics.describe_unrelated(self.name, self.format)

    def __iter__(self) -> Iterator[Record]:
        return (item for item in self.read_validated() if isinstance(item, Record))

    def read_validated(self) -> Iterator[Record | RowError]:
        """Yields the records, and with `skip_bad_rows` also the row errors. Logs a summary.

        Raises:
            UserError: the input is unreadable or ambiguous, or a row is invalid and not skipped.
        """
        items = self.read_items()
        has_records = False
        for item in items:
            if not isinstance(item, RowError):
                has_records = True
            elif self.options.skip_bad_rows:
                self.row_errors.append(item)
            else:
                raise UserError(build_error_report(item, items, self._rows.is_file, has_records))
            yield item
        self._log_summary()

    def read_items(self) -> Iterator[Record | RowError]:
        """Yields the records and the row errors, in input order.

        Raises:
            UserError: the input is unreadable or ambiguous.
        """
        items = iter(self._converter)
        for item in items:
            if isinstance(item, Document):
                self.is_document_level = True
                yield from self._expand_documents(chain([item], items))
                return
            yield item

    def _expand_documents(
        self, items: Iterable[Record | Document | RowError]
    ) -> Iterator[Record | RowError]:
        """Replaces each document with its records, which depend on statistics of all `items`."""
        stored_items = DiskList(map(self._update_statistics, items))
        statistics = self._document_statistics
        max_sentence_span = self._max_sentence_span or statistics.max_sentence_span
        null_label = statistics.null_label or self.label_resolver.null_label
        symmetric_relations = self._converter.symmetric_relations
        for item in stored_items:
            if isinstance(item, Document):
                yield from item.generate_records(max_sentence_span, null_label, symmetric_relations)
            else:
                yield item

    def _update_statistics(
        self, item: Record | Document | RowError
    ) -> Record | Document | RowError:
        if isinstance(item, Document):
            self._document_statistics.add_document(item)
        return item

    def _log_summary(self) -> None:
        if errors := self.row_errors:
            log.warning(
                "Invalid rows in %s: %d. The first is %s", self.name, len(errors), errors[0].message
            )
        for reason, row_count in self.skipped_counts.items():
            log.info("Rows of %s skipped as %s: %d", self.name, reason, row_count)
        if self._needs_labels and (warning := self.describe_unrelated_documents()):
            log.warning("%s", warning)
        if origins := self.empty_entity_origins:
            log.warning(
                "%s: an empty entity was given the placeholder word %r. Affected rows: %d.",
                origins[0],
                PLACEHOLDER,
                len(origins),
            )

"""The properties of a document-level input that are known only after its last row."""

from itertools import chain

from data_pipelines.reading.documents import Document
from data_pipelines.schema.labels import is_null


class DocumentStatistics:
    """Accumulates over the documents of one input.

    Attributes:
        annotated_count: The annotated documents that have at least two entities.
        unrelated_count: Those of them that have no relation.
        max_sentence_span: The largest `Document.max_sentence_span`.
        null_label: The first null label among the annotations, or an empty string.
    """

    def __init__(self) -> None:
        self.annotated_count = 0
        self.unrelated_count = 0
        self.max_sentence_span = 1
        self.null_label = ""

    def add_document(self, document: Document) -> None:
        """Updates the attributes with `document`."""
        if document.labels is not None and len(document.entities) > 1:
            self.annotated_count += 1
            self.unrelated_count += not document.labels
        if document.labels:
            self.max_sentence_span = max(self.max_sentence_span, document.max_sentence_span)
            null_labels = filter(is_null, chain(*document.labels.values()))
            self.null_label = self.null_label or next(null_labels, "")

    def describe_unrelated(self, input_name: str, format_name: str) -> str:
        """Returns a warning about the documents that have no relation, or an empty string."""
        if not self.unrelated_count:
            return ""
        message = (
            f"Documents in {input_name} with entities but no relation: {self.unrelated_count:,} of "
            f"{self.annotated_count:,}. Their pairs count as unrelated, so remove any that "
            "have not been reviewed."
        )
        if self.unrelated_count == self.annotated_count:
            message = f"{input_name} has no relation at all. {message}"
        if format_name == "doccano":
            message += ' In doccano, tick "Export only approved documents".'
        return message

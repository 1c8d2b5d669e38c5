"""Splits documents into passages of a few hundred sentences, so that a book needs little memory."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from data_pipelines.errors import UserError
from data_pipelines.formats.fields import FieldError
from data_pipelines.reading.documents import get_sentence_indices, validate_entity_count
from data_pipelines.reading.texts import TextDocument
from data_pipelines.schema.records import Span
from data_pipelines.text.language import ENGLISH, resolve_language
from data_pipelines.text.segmentation import find_sentence_bounds

SENTENCES_PER_BATCH = 512


class Passage(NamedTuple):
    """Consecutive sentences of one document, each as its start and end.

    A pair belongs to the passage if its first entity is in the first `core_sentence_count`
    sentences. The other sentences overlap the next passage, and hold only second entities.
    """

    document_index: int
    document: TextDocument
    sentences: list[tuple[int, int]]
    core_sentence_count: int
    # By index, the language of each sentence that the entity finder must not read.
    excluded_languages: Mapping[int, str] = MappingProxyType({})

    @property
    def core_end(self) -> int:
        """The document offset of the end of the last core sentence."""
        return self.sentences[self.core_sentence_count - 1][1]

    @property
    def texts(self) -> list[str]:
        """The text of each sentence."""
        return [self.document.text[start:end] for start, end in self.sentences]

    @property
    def given_entities(self) -> list[Span] | None:
        """The document's entities in these sentences, or None if it is not annotated."""
        if (entities := self.document.entities) is None:
            return None
        first = bisect_left(entities, self.sentences[0][0], key=lambda span: span.start)
        end = bisect_left(entities, self.sentences[-1][1], key=lambda span: span.start)
        return entities[first:end]


def batch_passages(
    documents: Iterable[TextDocument],
    max_sentence_span: int,
    language: str = "",
    default_language: str = ENGLISH,
    batch_size: int | None = None,
) -> Iterator[list[Passage]]:
    """Yields batches of about `batch_size` sentences, by default `SENTENCES_PER_BATCH`.

    `language` and `default_language` are the `override` and `default` of `resolve_language`.

    Raises:
        UserError: A sentence has too many given entities.
    """
    batch_size = batch_size or SENTENCES_PER_BATCH
    batch, sentence_count = [], 0
    for index, document in enumerate(documents):
        spans = [(entity.start, entity.end) for entity in document.entities or ()]
        text_language = resolve_language(document.text, language, default_language)
        bounds = find_sentence_bounds(document.text, spans, text_language)
        try:
            validate_entity_count(get_sentence_indices(document.entities or [], bounds))
        except FieldError as error:
            raise UserError(f"{document.origin}: {error}") from error
        for start in range(0, len(bounds), batch_size):
            sentences = bounds[start : start + batch_size + max_sentence_span - 1]
            batch.append(Passage(index, document, sentences, min(len(sentences), batch_size)))
            sentence_count += len(sentences)
            if sentence_count >= batch_size:
                yield batch
                batch, sentence_count = [], 0
    if batch:
        yield batch

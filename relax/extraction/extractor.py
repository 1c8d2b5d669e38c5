"""Extracts triples from passages: finds entities, selects pairs, and scores their relations."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path

from data_pipelines.errors import UserError
from data_pipelines.features.embedded import Vectors
from data_pipelines.reading.documents import MAX_ENTITIES
from data_pipelines.reading.texts import TextDocument
from data_pipelines.schema.records import Span
from data_pipelines.text.language import normalize_language
from relax.extraction.candidates import CandidatePair, select_pairs
from relax.extraction.entity_finders import NOUN_FINDER, EntityFinder, build_name_finder, read_names
from relax.extraction.entity_types import TypeMapper
from relax.extraction.language_check import (
    describe_language_mismatch,
    exclude_non_english,
    list_excluded_spans,
)
from relax.extraction.neural_finders import build_hub_finder, build_tagger_finder
from relax.extraction.passages import Passage, batch_passages
from relax.extraction.scored_pairs import ScoredPair, add_triples, make_entity
from relax.extraction.triples import Extraction, SkippedSpan, Triple
from relax.inference.predictor import Predictor

log = logging.getLogger(__name__)

DEFAULT_NER = "dslim/bert-base-NER"
_PAIRS_PER_BATCH = 2**14
_TYPE_CHECK_DOCUMENT_COUNT = 500  # this many documents without one known type are an error


class Extractor:
    """Runs the stages `find_entities`, `select_pairs`, `score_pairs` and `collect_triples`.

    Args:
        predictor: The model.
        entities: The entity source for documents without entities: a value of `--entities`, or a
            mapping from names to types.
        threshold: The minimum probability of a triple, by default the model's.
        type_map: Renames entity types.
        encoding: The encoding of a file of names.
        language: Overrides the language that is detected for each document.

    Raises:
        UserError: `threshold` or `language` is invalid.
    """

    def __init__(
        self,
        predictor: Predictor,
        entities: str | Mapping[str, str] | None = None,
        threshold: float | None = None,
        type_map: Mapping[str, str] | None = None,
        encoding: str = "",
        language: str = "",
    ) -> None:
        self._predictor = predictor
        self._label_set = predictor.label_set
        self._entity_source = entities or get_default_entity_source(predictor)
        self._threshold = predictor.calibration.threshold if threshold is None else threshold
        self._type_mapper = TypeMapper(self._label_set, type_map or {})
        self._encoding = encoding
        self._language = normalize_language(language)
        self._vectors_by_text: dict[str, Vectors] = {}
        self._logged_messages: set[str] = set()
        if not 0 <= self._threshold <= 1:
            raise UserError(f"threshold must be a probability, from 0 to 1, and is {threshold}.")
        if self._label_set.null_index is None:
            log.warning(
                "This model was trained without a null label, so it cannot abstain: it predicts a "
                "relation for any two entities."
            )

    def __call__(self, passages: Sequence[Passage]) -> Iterator[tuple[int, Triple]]:
        """Yields each triple with its document's index, in text order. Logs the skipped spans."""
        extractions = {passage.document_index: Extraction() for passage in passages}
        sentence_spans = self.find_entities(get_finder_texts(passages))
        candidates = self.select_pairs(passages, sentence_spans, extractions)
        batches = batched(candidates, _PAIRS_PER_BATCH, strict=False)
        scored_pairs = (pair for batch in batches for pair in self.score_pairs(batch))
        self.collect_triples(scored_pairs, extractions)
        origins = {passage.document_index: passage.document.origin for passage in passages}
        for index, extraction in extractions.items():
            for span in extraction.skipped:
                location = f"{origins[index]}, characters {span.start} to {span.end}"
                self._log_once(location, span.reason)
            for warning in extraction.warnings:
                self._log_once(origins[index], warning)
            yield from ((index, triple) for triple in extraction.triples)

    def batch_passages(
        self, documents: Iterable[TextDocument], batch_size: int | None = None
    ) -> Iterator[list[Passage]]:
        """Yields batches of about `batch_size` sentences, split by each document's language.

        Raises:
            UserError: A sentence has more than `MAX_ENTITIES` given entities.
        """
        max_sentence_span = self._label_set.rule.max_sentence_span
        for passages in batch_passages(
            documents, max_sentence_span, self._language, self._label_set.language, batch_size
        ):
            yield [
                exclude_non_english(passage, self._language)
                if self._entity_source == "nouns" and passage.document.entities is None
                else passage
                for passage in passages
            ]

    def validate_documents(self, documents: Iterable[TextDocument]) -> Iterator[TextDocument]:
        """Yields the documents, and raises `UserError` early if no given entity type is known."""
        types: set[str] = set()
        document_count = 0
        for document in documents:
            if document.entities:
                types.update(map(self._get_type, document.entities))
                document_count += 1
                if document_count == _TYPE_CHECK_DOCUMENT_COUNT:
                    source = f"the first {document_count} documents"
                    self._type_mapper.validate_types(types, source)
            yield document
        self._type_mapper.validate_types(types, "the documents")

    @cached_property
    def finder(self) -> EntityFinder:
        """The entity finder, loaded on first use. Raises `UserError` if it is unusable."""
        source, predictor = self._entity_source, self._predictor
        if isinstance(source, Mapping):
            finder = build_name_finder(source)
            source = "the list of names"
        elif source == "tagger":
            if not predictor.backend.has_tagger:
                raise UserError(
                    "--entities=tagger: this model has no tagger. Only training on annotated "
                    "documents creates one."
                )
            return build_tagger_finder(predictor, self._vectors_by_text)
        elif source == "nouns":
            finder = NOUN_FINDER
        elif Path(source).is_file():
            finder = build_name_finder(read_names(Path(source), self._encoding))
        else:
            finder = predictor.get_or_create(
                source, lambda: build_hub_finder(source, predictor.backend)
            )
        types = set(map(self._type_mapper.map_type, finder.types))
        self._type_mapper.validate_types(types, source)
        if missing := self._type_mapper.get_missing_types(types):
            log.warning(
                "%s finds no %s. --type_map=OLD=NEW renames a type.", source, ", ".join(missing)
            )
        return finder

    def find_entities(self, texts: Sequence[str]) -> list[list[Span]]:
        """Returns the entities of each sentence. With no `texts`, the finder is not loaded."""
        return self.finder.find_spans(texts) if texts else []

    def select_pairs(
        self,
        passages: Sequence[Passage],
        sentence_spans: Iterable[list[Span]],
        extractions: Mapping[int, Extraction],
    ) -> Iterator[CandidatePair]:
        """Yields the pairs to score, and adds all results except triples to `extractions`.

        Args:
            passages: One batch from `batch_passages`.
            sentence_spans: The result of `find_entities(get_finder_texts(passages))`.
            extractions: The results so far, by document index.
        """
        remaining_spans = iter(sentence_spans)
        label_set, tokenizer = self._label_set, self._predictor.backend.tokenizer
        for passage in passages:
            extraction = extractions[passage.document_index]
            self._check_language(passage, extraction)
            spans = passage.given_entities
            if spans is None:
                spans = _take_passage_spans(passage, remaining_spans, extraction.skipped)
            entities = self._collect_entities(passage, spans, extraction)
            yield from select_pairs(passage, entities, label_set, tokenizer, extraction.skipped)

    def score_pairs(self, candidates: Sequence[CandidatePair]) -> list[ScoredPair]:
        """Returns one result for each of `candidates`."""
        # `rank_labels` omits the pairs that are too long, so results are matched by identity.
        results = {id(pair.record): ScoredPair(pair, None, 0) for pair in candidates}
        for record, ranking in self._predictor.rank_labels(
            [pair.record for pair in candidates],
            len(self._label_set.names),
            dict(self._vectors_by_text),  # the tagger may refill the original from another thread
            lambda *_: None,
        ):
            pair = results[id(record)].candidate
            results[id(record)] = next(
                ScoredPair(pair, label, probability)
                for label, probability in ranking
                if pair.allows_relation(label, self._label_set)
            )
        return [results[id(pair.record)] for pair in candidates]

    def collect_triples(
        self,
        pairs: Iterable[ScoredPair],
        extractions: Mapping[int, Extraction],
        threshold: float | None = None,
    ) -> None:
        """Calls `add_triples` with `threshold`, which defaults to that of the extractor."""
        threshold = self._threshold if threshold is None else threshold
        add_triples(pairs, extractions, threshold, self._label_set.symmetric)

    def _check_language(self, passage: Passage, extraction: Extraction) -> None:
        """Adds the spans and the warning for text in another language to `extraction`."""
        extraction.skipped.extend(list_excluded_spans(passage))
        if not passage.excluded_languages and not extraction.warnings:
            text, model_language = passage.document.text, self._label_set.language
            if warning := describe_language_mismatch(text, self._language, model_language):
                extraction.warnings.append(warning)

    def _get_type(self, span: Span) -> str:
        return self._type_mapper.map_type(str(span.extra.get("type") or ""))

    def _collect_entities(
        self, passage: Passage, spans: list[Span], extraction: Extraction
    ) -> list[Span]:
        """Adds `spans` to `extraction`, and returns those of a known type, with mapped types."""
        entities = []
        for span in spans:
            entity_type = self._get_type(span)
            entity = Span(span.start, span.end, {"type": entity_type})
            is_core = entity.start < passage.core_end  # the next passage reports the others
            if is_core:
                extraction.entities.append(make_entity(entity, passage.document.text))
            if not self._type_mapper.is_unknown(entity_type):
                entities.append(entity)
            elif is_core:
                reason = self._type_mapper.describe_unknown_type(entity_type)
                extraction.skipped.append(SkippedSpan(entity.start, entity.end, reason))
        return entities

    def _log_once(self, location: str, message: str) -> None:
        """Logs `message` at its first occurrence only, since it may apply to every document."""
        if message not in self._logged_messages:
            self._logged_messages.add(message)
            log.warning("%s: %s", location, message)


def get_default_entity_source(predictor: Predictor) -> str:
    """Returns the value of `--entities` that suits the model."""
    if predictor.backend.has_tagger:
        return "tagger"
    return "nouns" if predictor.label_set.relates_nouns else DEFAULT_NER


def get_finder_texts(passages: Sequence[Passage]) -> list[str]:
    """Returns the sentences that the entity finder must read."""
    return [
        text
        for passage in passages
        if passage.document.entities is None
        for index, text in enumerate(passage.texts)
        if index not in passage.excluded_languages
    ]


def _take_passage_spans(
    passage: Passage, sentence_spans: Iterator[list[Span]], skipped: list[SkippedSpan]
) -> list[Span]:
    """Consumes the finder's results for `passage`, and returns them in document offsets."""
    result = []
    for index, (start, end) in enumerate(passage.sentences):
        spans = [] if index in passage.excluded_languages else next(sentence_spans)
        if len(spans) <= MAX_ENTITIES:
            result += [Span(start + span.start, start + span.end, span.extra) for span in spans]
        elif start < passage.core_end:
            reason = (
                f"This sentence was skipped: it has {len(spans):,} entities, and the limit is "
                f"{MAX_ENTITIES}."
            )
            skipped.append(SkippedSpan(start, end, reason))
    return result

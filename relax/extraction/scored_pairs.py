"""Converts scored pairs to triples in document offsets."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from data_pipelines.schema.labels import get_relation_name, normalize_label
from data_pipelines.schema.records import Span
from relax.extraction.candidates import CandidatePair
from relax.extraction.triples import Entity, Extraction, SkippedSpan, Triple


class ScoredPair(NamedTuple):
    """A pair with its most probable allowed relation.

    `label` is None if the entities exceed the encoder's input length.
    """

    candidate: CandidatePair
    label: str | None
    probability: float


def add_triples(
    pairs: Iterable[ScoredPair],
    extractions: Mapping[int, Extraction],
    threshold: float,
    symmetric_relations: Collection[str],
) -> None:
    """Adds the pairs that reach `threshold` to `extractions`, a symmetric relation once."""
    triples: dict[tuple[int, str, object], Triple] = {}
    for candidate, label, probability in pairs:
        index = candidate.document_index
        if label is None:
            extractions[index].skipped.append(_make_too_long_span(candidate))
        elif probability >= threshold:
            triple = _make_triple(candidate, label, probability)
            entities = triple.subject, triple.object
            is_symmetric = normalize_label(label)[0] in symmetric_relations
            key = index, triple.relation, frozenset(entities) if is_symmetric else entities
            if key not in triples or triples[key].probability < probability:
                triples[key] = triple
    for (index, *_), triple in triples.items():
        extractions[index].triples.append(triple)


def make_entity(span: Span, text: str, offset: int = 0) -> Entity:
    """Returns the entity for a span of `text`, which starts at `offset` in its document."""
    name = text[span.start : span.end]
    return Entity(offset + span.start, offset + span.end, name, span.extra["type"] or None)


def _make_triple(pair: CandidatePair, label: str, probability: float) -> Triple:
    text = pair.record.text
    subject_span, object_span = pair.record.get_subject_and_object(label)
    return Triple(
        pair.record.id,
        make_entity(subject_span, text, pair.text_start),
        get_relation_name(label),
        make_entity(object_span, text, pair.text_start),
        probability,
        text,
    )


def _make_too_long_span(pair: CandidatePair) -> SkippedSpan:
    starts, ends = zip(*pair.record.offsets, strict=True)
    reason = "This pair was skipped: its entities exceed the encoder's input length."
    return SkippedSpan(pair.text_start + min(starts), pair.text_start + max(ends), reason)

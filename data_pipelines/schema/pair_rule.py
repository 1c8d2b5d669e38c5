"""The rule that selects candidate pairs among the entities of a document."""

from dataclasses import dataclass

from data_pipelines.schema.labels import TypePair
from data_pipelines.schema.records import Record


@dataclass(frozen=True)
class PairRule:
    """Admits the pairs that have one of `types` and span at most `max_sentence_span` sentences.

    An empty `types` admits all entity types.
    """

    types: frozenset[TypePair] = frozenset()
    max_sentence_span: int = 1

    def admits_record(self, record: Record) -> bool:
        """Returns whether `record` is a candidate. A pair that the user listed always is."""
        return self.admits_types(record.types, record.sentences_spanned)

    def admits_types(self, types: TypePair, sentence_span: int) -> bool:
        """Returns whether such a pair is a candidate. `sentence_span` is 0 for a listed pair."""
        return not sentence_span or (
            sentence_span <= self.max_sentence_span and (not self.types or types in self.types)
        )

    def __str__(self) -> str:
        types = ", ".join(f"{head or '?'} > {tail or '?'}" for head, tail in sorted(self.types))
        unit = "sentences" if self.max_sentence_span > 1 else "sentence"
        return f"{types or 'any types'}, within {self.max_sentence_span} {unit}"

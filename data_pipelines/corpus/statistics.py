"""Counts labelled records in one pass, and derives a model's label set from the counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.labels import (
    NO_RELATION,
    TypePair,
    flip_direction,
    get_relation_signature,
    is_null,
    normalize_label,
)
from data_pipelines.schema.pair_rule import PairRule
from data_pipelines.schema.records import MAX_SENTENCE_SPAN, Record

_SAMPLE_SENTENCE_COUNT = 10
_SAMPLE_CHARACTER_COUNT = 100  # of each sentence


class PairCategory(NamedTuple):
    """The properties of a pair that a label set depends on."""

    label: str
    types: TypePair
    sentence_span: int  # 0 for a pair that the user listed

    def is_admitted(self, rule: PairRule) -> bool:
        """Returns whether `rule` admits the pairs of this category."""
        return rule.admits_types(self.types, self.sentence_span)


class CorpusStatistics:
    """Counts `records` by category. Raises `UserError` if a record has no label."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.category_counts = Counter[PairCategory]()
        self.sentence_count = 0
        self.symmetric: set[str] = set()
        self.text_sample = ""  # for language detection
        self._mirrored_count = 0  # symmetric relations that a reader also generated in reverse
        self._lowercase_head_count = 0
        self._type_names: dict[str, str] = {}
        previous_text = None
        for record in records:
            label = record.get_gold_label()
            self.category_counts[PairCategory(label, record.types, record.sentences_spanned)] += 1
            if record.text != previous_text:
                self.sentence_count += 1
                if self.sentence_count <= _SAMPLE_SENTENCE_COUNT:
                    self.text_sample += record.text[:_SAMPLE_CHARACTER_COUNT] + " "
            previous_text = record.text
            self._lowercase_head_count += record.text[record.head.start].islower()
            for span in (record.head, record.tail) if record.sentences_spanned else ():
                name = str(span.extra.get("type") or "")
                self._type_names.setdefault(name.lower(), name)
            if record.is_symmetric:
                self.symmetric.add(normalize_label(label)[0])
                self._mirrored_count += bool(record.sentences_spanned) and record.head_is_later

    @property
    def labels(self) -> list[str]:
        """The distinct spellings of the labels, in order of first occurrence."""
        return list(dict.fromkeys(category.label for category in self.category_counts))

    @property
    def is_document_level(self) -> bool:
        """Whether any pair was generated from a document."""
        return any(category.sentence_span for category in self.category_counts)

    @property
    def relation_count(self) -> int:
        """The number of non-null pairs. A symmetric relation counts once."""
        counts = self.category_counts.items()
        total = sum(count for category, count in counts if not is_null(category.label))
        return total - self._mirrored_count

    def count_unrelated(self, rule: PairRule) -> int:
        """Returns the number of null pairs that `rule` admits."""
        return sum(
            count
            for category, count in self.category_counts.items()
            if is_null(category.label) and category.is_admitted(rule)
        )

    def count_outside_rule(self, rule: PairRule) -> int:
        """Returns the number of non-null pairs that `rule` does not admit."""
        return sum(
            count
            for category, count in self.category_counts.items()
            if not (is_null(category.label) or category.is_admitted(rule))
        )

    def build_label_set(self, ignores_direction: bool = False, null_label: str = "") -> LabelSet:
        """Returns the label set, with its pair rule, of a model trained on the records."""
        # Pairs outside the rule are predicted as null, so documents need a null label.
        names = self.labels + [NO_RELATION] * self.is_document_level
        label_set = replace(LabelSet.from_labels(names, ignores_direction), null_label=null_label)
        categories = self.count_both_orders(label_set)
        related = [category for category in categories if not is_null(category.label)]
        spans = (category.sentence_span for category in related)
        max_sentence_span = max((span for span in spans if span <= MAX_SENTENCE_SPAN), default=1)
        types = frozenset(category.types for category in related)
        rule = PairRule(types if types != {("", "")} else frozenset(), max(max_sentence_span, 1))
        type_pairs = {category.types for category in categories if category.is_admitted(rule)}
        is_mostly_lowercase = 2 * self._lowercase_head_count > self.category_counts.total()
        signatures = (get_relation_signature(label, types) for label, types, _ in related)
        return replace(
            label_set,
            symmetric=tuple(sorted(self.symmetric)),
            type_pairs=tuple(sorted(type_pairs)) if len(type_pairs) > 1 else (),
            rule=rule,
            entity_types=tuple(sorted(self._type_names.values())),
            relates_nouns=not rule.types and is_mostly_lowercase,
            relation_types=frozenset(signatures if rule.types else ()),
        )

    def count_both_orders(self, label_set: LabelSet) -> Counter[PairCategory]:
        """Returns `category_counts` plus the reverse of each pair that the model may swap."""
        counts = self.category_counts.copy()
        for (label, (head, tail), sentence_span), count in self.category_counts.items():
            if label_set.in_text_order or normalize_label(label)[0] in self.symmetric:
                counts[PairCategory(flip_direction(label), (tail, head), sentence_span)] += count
        return counts

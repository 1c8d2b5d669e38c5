"""A model's labels, with the pair rule and the entity types that it was trained on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from data_pipelines.schema.labels import (
    TypePair,
    flip_direction,
    get_first_spelling,
    get_relation_signature,
    have_direction,
    is_null,
    normalize_label,
    unescape_label,
)
from data_pipelines.schema.pair_rule import PairRule
from data_pipelines.schema.records import Record
from data_pipelines.text.language import ENGLISH


@dataclass(frozen=True)
class LabelSet:
    """A model's labels, in the order of its scores.

    Attributes:
        ignores_direction: Each name covers both directions of its relation.
        null_label: The user's name for no relation, from `--null_label`.
    """

    names: tuple[str, ...]
    ignores_direction: bool = False
    null_label: str = ""
    symmetric: tuple[str, ...] = ()
    type_pairs: tuple[TypePair, ...] = ()  # those in training, if there are several
    rule: PairRule = field(default_factory=PairRule)
    entity_types: tuple[str, ...] = ()  # if the training texts have all entities annotated
    relates_nouns: bool = False  # most training entities are common nouns, not names
    language: str = ENGLISH  # of the training text
    # Each relation with the subject and object types that it has in training, if there are types.
    relation_types: frozenset[tuple[str, str, str]] = frozenset()

    def to_json(self) -> dict[str, Any]:
        """Returns the fields as a model's config.json stores them."""
        return {
            "labels": self.names,
            "ignores_direction": self.ignores_direction,
            "null_label": self.null_label,
            "symmetric": self.symmetric,
            "type_pairs": self.type_pairs,
            "pair_rule": {"types": sorted(self.rule.types), "reach": self.rule.max_sentence_span},
            "entity_types": self.entity_types,
            "relates_nouns": self.relates_nouns,
            # Omitted at their defaults: runs with a teacher store a fingerprint of its document.
            **({"language": self.language} if self.language != ENGLISH else {}),
            **({"relation_types": sorted(self.relation_types)} if self.relation_types else {}),
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> LabelSet:
        """Returns the label set that `to_json` serialized. Missing keys take their defaults."""
        rule = document.get("pair_rule", {"types": (), "reach": 1})
        return cls(
            tuple(document["labels"]),
            document.get("ignores_direction", False),
            document.get("null_label", ""),
            tuple(document.get("symmetric", ())),
            tuple(map(tuple, document.get("type_pairs", ()))),
            PairRule(frozenset(map(tuple, rule["types"])), rule["reach"]),
            tuple(document.get("entity_types", ())),
            document.get("relates_nouns", False),
            document.get("language", ENGLISH),
            frozenset(map(tuple, document.get("relation_types", ()))),
        )

    @classmethod
    def from_labels(cls, labels: Iterable[str], ignores_direction: bool = False) -> LabelSet:
        """Returns the distinct labels in their first spelling, with both directions of each."""
        spellings: dict[str, str] = {}
        names = set()
        for label in dict.fromkeys(labels):
            name = get_first_spelling(label, spellings)
            names |= {name, flip_direction(name)}
        return cls(tuple(sorted(names)), ignores_direction)

    @cached_property
    def in_text_order(self) -> bool:
        """Whether the head is always the earlier entity, as with direction suffixes."""
        return self.ignores_direction or have_direction(self.names)

    @property
    def null_index(self) -> int | None:
        """The index of the null label, or None if there is none."""
        return self._label_indices.get(("", ""))

    @cached_property
    def _label_indices(self) -> dict[tuple[str, str], int]:
        return {normalize_label(name): index for index, name in enumerate(self.names)}

    @cached_property
    def _type_pair_indices(self) -> dict[TypePair, int]:
        return {types: index for index, types in enumerate(self.type_pairs, start=1)}

    def get_type_pair_index(self, types: TypePair) -> int:
        """Returns 1 + the index of `types` in `type_pairs`, or 0 if it is not there."""
        return self._type_pair_indices.get(types, 0)

    def is_candidate(self, record: Record) -> bool:
        """Returns whether the model scores this pair, in this order."""
        return self.rule.admits_record(record) and not (self.in_text_order and record.head_is_later)

    def allows(self, label: str, record: Record) -> bool:
        """Returns whether `label` is null, or has the entity types of `record` in training."""
        if not self.relation_types or is_null(label):
            return True
        return get_relation_signature(label, record.types) in self.relation_types

    def format_label(self, label: str) -> str:
        """Returns `label` as the user spells it."""
        return self.null_label if self.null_label and is_null(label) else unescape_label(label)

    def get_index(self, label: str | None) -> int:
        """Returns the index of `label` in `names`, or -1 if it is None or unknown."""
        return -1 if label is None else self._label_indices.get(normalize_label(label), -1)

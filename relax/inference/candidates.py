"""Applies a model's pair rule to the records of a reader."""

from collections.abc import Iterator

from data_pipelines.errors import RowError, UserError
from data_pipelines.reading import RecordReader
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.labels import TypePair, is_null
from data_pipelines.schema.pair_rule import PairRule
from data_pipelines.schema.records import Record


def filter_candidate_pairs(
    reader: RecordReader, label_set: LabelSet, for_scoring: bool = False
) -> Iterator[Record | RowError]:
    """Yields the reader's items, except a document's unrelated pairs that are outside the rule.

    The rows that `relax convert` wrote from a document are filtered only if `for_scoring`.

    Raises:
        UserError: the documents and the rule have no entity type in common.
    """
    type_pairs: set[TypePair] = set()
    for item in reader.read_validated():
        if isinstance(item, Record) and item.sentences_spanned:
            type_pairs.add(item.types)
            is_optional = (reader.is_document_level or for_scoring) and is_null(
                item.label or "none"
            )
            if is_optional and not label_set.is_candidate(item):
                continue
        yield item
    rule_types = {name for pair in label_set.rule.types for name in pair}
    data_types = {name for pair in type_pairs for name in pair}
    if data_types and rule_types and rule_types.isdisjoint(data_types):
        raise UserError(
            f"None of the entity types in {reader.name} is one of the model's. The model relates "
            f"{label_set.rule}, and the data has {PairRule(frozenset(type_pairs))}."
        )

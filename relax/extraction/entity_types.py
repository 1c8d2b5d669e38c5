"""Maps entity types to those of a model, and detects types that the model does not have."""

from collections.abc import Collection, Mapping

from data_pipelines.errors import UserError
from data_pipelines.schema.label_set import LabelSet


class TypeMapper:
    """Applies `type_map`. Types are compared without regard to case."""

    def __init__(self, label_set: LabelSet, type_map: Mapping[str, str]) -> None:
        self._type_map = {old.lower(): new for old, new in type_map.items()}
        pairs = [*label_set.rule.types, *(types[1:] for types in label_set.relation_types)]
        self._related_types = {name for pair in pairs for name in pair}
        self._known_types = self._related_types.union(*label_set.type_pairs)
        self._known_types |= {name.lower() for name in label_set.entity_types}
        # Without a pair rule, entities that have no type are scored as they are.
        self._wildcard_types = set() if label_set.rule.types else {""}

    def map_type(self, entity_type: str) -> str:
        """Returns the model's name for `entity_type`."""
        return self._type_map.get(entity_type.lower(), entity_type)

    def is_unknown(self, mapped_type: str) -> bool:
        """Returns whether the model depends on types, and never saw `mapped_type` in training."""
        name = mapped_type.lower()
        is_known = name in self._known_types or name in self._wildcard_types
        return bool(self._related_types) and not is_known

    def describe_unknown_type(self, mapped_type: str) -> str:
        """Returns the message for entities that are ignored because of `mapped_type`."""
        entities = f"of type {mapped_type}" if mapped_type else "without a type"
        return (
            f"Entities {entities} are ignored: the model relates only "
            f"{_format_types(self._related_types)}. Rename types with --type_map=OLD=NEW,OLD=NEW."
        )

    def get_missing_types(self, mapped_types: Collection[str]) -> list[str]:
        """Returns the types that the model relates and that are not in `mapped_types`."""
        names = {name.lower() for name in mapped_types}
        return [] if names & self._wildcard_types else sorted(self._related_types - names)

    def validate_types(self, mapped_types: Collection[str], source: str) -> None:
        """Raises `UserError` if there are `mapped_types` and all of them are unknown."""
        if mapped_types and all(map(self.is_unknown, mapped_types)):
            raise UserError(
                f"None of the entity types from {source} ({_format_types(mapped_types)}) is one "
                f"of the model's ({_format_types(self._related_types)}). Rename them with "
                "--type_map=OLD=NEW,OLD=NEW."
            )


def _format_types(types: Collection[str]) -> str:
    return ", ".join(sorted(name or "no type" for name in types))

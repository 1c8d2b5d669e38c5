"""The result types of `extract`."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Entity:
    """`start` and `end` are Python string indices into the document."""

    start: int
    end: int
    text: str
    type: str | None = None

    def __str__(self) -> str:
        return self.text

    def to_json(self) -> dict[str, Any]:
        """Returns the fields, without `type` if it is None."""
        return asdict(self, dict_factory=_drop_null_fields)


@dataclass(frozen=True)
class Triple:
    """`id` is the document's. `sentence` is the text of the sentences that the pair spans."""

    id: str | int
    subject: Entity
    relation: str
    object: Entity
    probability: float
    sentence: str

    def to_json(self) -> dict[str, Any]:
        """Returns the fields, with `probability` rounded to six decimals."""
        fields = asdict(self, dict_factory=_drop_null_fields)
        return fields | {"probability": round(self.probability, 6)}


@dataclass(frozen=True)
class SkippedSpan:
    """A range of the document in which some or all pairs were not scored."""

    start: int
    end: int
    reason: str  # a full sentence for the user


@dataclass
class Extraction:
    """The result for one document."""

    triples: list[Triple] = field(default_factory=list)
    entities: list[Entity] = field(default_factory=list)
    skipped: list[SkippedSpan] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # about text that was scored


def _drop_null_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value is not None}

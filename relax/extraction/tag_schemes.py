"""Decodes a token classifier's tags into spans: IO, IOB1, IOB2, BIOES, BMES and BILOU."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from data_pipelines.errors import UserError
from data_pipelines.io.lines import format_excerpt

_OUTSIDE = ("o", "0", "outside")
_SPECIAL_TOKEN = re.compile(r"\[\w+\]|<.+>|PAD|X")
_PREFIXED = re.compile(r"(?P<position>[BIMELSU])(?:[-_](?P<type>.+))?", re.IGNORECASE)
_SUFFIXED = re.compile(r"(?P<type>.+)[-_](?P<position>[BIMELSU])", re.IGNORECASE)


class Tag(NamedTuple):
    """A tag within an entity. An empty `entity_type` means untyped."""

    entity_type: str
    starts_entity: bool
    ends_entity: bool


def parse_tags(labels: Sequence[str], model_name: str) -> list[Tag | None]:
    """Returns each label's tag, or None for a label that marks no entity.

    Raises:
        UserError: `labels` has no tag for the words outside entities.
    """
    if not any(label.lower() in _OUTSIDE for label in labels):
        raise UserError(
            f"{model_name} is not an entity tagger: id2label in its config.json has no O tag for "
            f"the words outside entities, only {format_excerpt(list(labels))}."
        )
    entity_labels = [
        label
        for label in labels
        if label.lower() not in _OUTSIDE and not _SPECIAL_TOKEN.fullmatch(label)
    ]
    tags = {label: Tag(label, False, False) for label in entity_labels}
    for pattern in (_PREFIXED, _SUFFIXED):
        matches = [match for label in entity_labels if (match := pattern.fullmatch(label))]
        # The majority decides, since a type such as E-MAIL only looks prefixed.
        if 2 * len(matches) > len(entity_labels):
            for match in matches:
                position = match["position"].upper()
                tags[match[0]] = Tag(match["type"] or "", position in "BSU", position in "ELSU")
            break
    return [tags.get(label) for label in labels]


def decode_spans(tags: Iterable[Tag | None]) -> Iterator[tuple[int, int, str]]:
    """Yields the first index, last index and type of each entity in a sentence's tags."""
    first = 0
    for index, (tag, next_tag) in enumerate(pairwise([*tags, None])):
        if (
            tag is None
            or next_tag is None
            or tag.ends_entity
            or next_tag.starts_entity
            or tag.entity_type != next_tag.entity_type
        ):
            if tag is not None:
                yield first, index, tag.entity_type
            first = index + 1

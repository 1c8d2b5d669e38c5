"""Parses a label into its relation and direction, and identifies null labels."""

import re
from collections.abc import Iterable
from functools import lru_cache

type TypePair = tuple[str, str]  # of the head and the tail, in lower case

FORWARD, BACKWARD = "(e1,e2)", "(e2,e1)"
NO_RELATION = "no_relation"
_SUFFIX = re.compile(r"\s*\(\s*e(1\s*,\s*e2|2\s*,\s*e1)\s*\)$", re.IGNORECASE)
# The usual null labels, normalized, each with the name that it is a spelling of.
_NULL_NAMES = {
    **dict.fromkeys(("norelation", "norel"), NO_RELATION),
    **dict.fromkeys(("na", "n/a"), "NA"),
    "other": "Other",
    "none": "None",
}
_ESCAPE = "\\"
_FINAL_PUNCTUATION = ".,;\N{IDEOGRAPHIC FULL STOP} "


@lru_cache(maxsize=4096)
def split_label(label: str) -> tuple[str, str]:
    """Returns the relation, and the direction suffix or an empty string."""
    label = label.strip()
    if match := _SUFFIX.search(label):
        return label[: match.start()], FORWARD if match[1].startswith("1") else BACKWARD
    return label, ""


def get_first_spelling(label: str, spellings: dict[str, str]) -> str:
    """Returns `label` as its relation was first spelled. Adds a new relation to `spellings`."""
    relation, suffix = normalize_label(label)
    return spellings.setdefault(relation, split_label(label)[0]) + suffix


def flip_direction(label: str) -> str:
    """Returns the label of the same pair with head and tail swapped."""
    relation, suffix = split_label(label)
    return relation + {FORWARD: BACKWARD, BACKWARD: FORWARD, "": ""}[suffix]


@lru_cache(maxsize=4096)
def get_null_name(label: str) -> str:
    """Returns the usual null label that `label` spells, or an empty string if there is none."""
    return _NULL_NAMES.get(re.sub(r"[\s_-]", "", label).casefold(), "")


def is_null(label: str) -> bool:
    """Returns whether `label` means no relation."""
    return bool(get_null_name(label))


def escape_label(label: str) -> str:
    """Marks a label such as `Other` as a relation, so that `is_null` is false for it."""
    return _ESCAPE + label.strip()


def unescape_label(label: str) -> str:
    """Returns the user's spelling of a label that `escape_label` may have marked."""
    is_escaped = label.startswith(_ESCAPE) and is_null(split_label(label[1:])[0])
    return label[1:] if is_escaped else label


def get_relation_name(label: str) -> str:
    """Returns the relation of `label` as the user spells it, without a direction suffix."""
    return unescape_label(split_label(label)[0])


@lru_cache(maxsize=4096)
def strip_final_punctuation(label: str) -> str:
    """Removes a full stop or comma that would hide a direction suffix or a null label."""
    stripped = label.rstrip(_FINAL_PUNCTUATION)
    is_recognized = is_null(stripped) or split_label(stripped)[1]
    return stripped if is_recognized and stripped != label else label


@lru_cache(maxsize=4096)
def normalize_label(label: str) -> tuple[str, str]:
    """Returns a `(relation, suffix)` key that is equal for all spellings of a label.

    The key of every null label is two empty strings.
    """
    relation, suffix = split_label(label)
    name = "".join(relation.casefold().split())
    return ("", "") if is_null(relation) else (name.rstrip(_FINAL_PUNCTUATION) or name, suffix)


def get_relation_signature(label: str, types: TypePair) -> tuple[str, str, str]:
    """Returns the normalized relation, the subject type and the object type of a labelled pair."""
    relation, suffix = normalize_label(label)
    return (relation, types[1], types[0]) if suffix == BACKWARD else (relation, *types)


def have_direction(labels: Iterable[str]) -> bool:
    """Returns whether any non-null label has a direction suffix."""
    return any(normalize_label(label)[1] for label in labels)

"""Detects entities that are items of one list, as in "apples, pears and cups"."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise

import regex

from data_pipelines.schema.records import Span
from data_pipelines.text.lexicon import load_lexicon
from data_pipelines.text.words import split_words

_QUOTE = regex.compile(r"[\"'\p{Pi}\p{Pf}]")
_SEPARATOR = regex.compile(
    r"\s*(?P<comma>[,;\N{IDEOGRAPHIC COMMA}\N{FULLWIDTH COMMA}])?"
    r"\s*(?P<conjunction>(?:and/or|and|or|nor|as well as)\b|&)?",
    regex.IGNORECASE,
)
_PREPOSITION = regex.compile(r"\s*(?:of|in|on|at|to|for|with|from|around|during)\b", regex.I)
_LIST_INTRODUCER = regex.compile(r"(?r)\b(?:includ(?:es?|ed|ing)|such as)\b|:", regex.IGNORECASE)
# Penn Treebank tags of the words that may precede an item, as in "and two red cups".
_MODIFIER_TAGS = frozenset({"DT", "PRP$", "CD", "JJ", "JJR", "JJS"})
_PREPOSITION_TAG = "IN"


class _Link(Enum):
    """The kind of text between two consecutive entities."""

    COMMA = auto()
    CONJUNCTION = auto()
    PREPOSITION = auto()
    OTHER = auto()


def find_lists(text: str, entities: Sequence[Span], are_nouns: bool) -> Iterator[list[range]]:
    """Yields each list in one sentence, as the entity indices of each of its items.

    Nouns form a list if a conjunction joins them, or if there are at least three. Names need three
    items of one type and a final conjunction: "Ann and Bob" or "Paris, France" may be related.
    An item has several entities if it has a preposition, as in "fever, loss of smell and fatigue".

    Args:
        text: The sentence.
        entities: Sorted by offset into `text`.
        are_nouns: Whether the entities are common nouns rather than names.
    """
    if not entities:
        return
    # `gaps[i]` and `links[i]` precede entity `i`. A last link ends the last list.
    gaps = [text[: entities[0].start]]
    links = [_Link.OTHER]
    for left, right in pairwise(entities):
        gaps.append(text[left.end : right.start])
        is_comparable = are_nouns or left.extra["type"] == right.extra["type"]
        links.append(_parse_link(gaps[-1]) if is_comparable else _Link.OTHER)
    links.append(_Link.OTHER)
    if links[1] is _Link.COMMA and _is_introductory_phrase(gaps[0]):
        links[1] = _Link.OTHER
    first = 0
    while first < len(entities):
        items = _parse_phrase_list(first, links, gaps) if are_nouns else []
        items = items or _parse_simple_list(first, links)
        has_three_items = len(items) >= 3
        ends_with_conjunction = len(items) > 1 and links[items[-1].start] is _Link.CONJUNCTION
        if (any if are_nouns else all)((has_three_items, ends_with_conjunction)):
            yield items
        first = items[-1].stop


def _parse_simple_list(first: int, links: list[_Link]) -> list[range]:
    """Returns entity `first` and those that commas and conjunctions join to it, one an item."""
    end = first + 1
    while links[end] in (_Link.COMMA, _Link.CONJUNCTION):
        end += 1
    return [range(index, index + 1) for index in range(first, end)]


def _parse_phrase_list(first: int, links: list[_Link], gaps: list[str]) -> list[range]:
    """Returns the items of "A, B of C and D" that starts at entity `first`, or an empty list.

    A preposition at either end may govern the entire list, as in "a box of apples, pears and cups
    on a shelf". There, it is part of an item only after an introducer such as "including", or if
    it is a final "of" without a determiner.
    """
    is_introduced = _ends_with_introducer(gaps[first])
    starts, end = [first], first + 1
    while links[end] is _Link.COMMA or (
        links[end] is _Link.PREPOSITION and (is_introduced or len(starts) > 1)
    ):
        if links[end] is _Link.COMMA:
            starts.append(end)
        end += 1
    if links[end] is not _Link.CONJUNCTION or len(starts) < 2:
        return []
    while links[end] in (_Link.COMMA, _Link.CONJUNCTION):
        starts.append(end)
        end += 1
    if links[end] is _Link.PREPOSITION and (is_introduced or gaps[end].split() == ["of"]):
        end += 1
    if links[starts[-1]] is not _Link.CONJUNCTION:
        return []
    return [range(*bounds) for bounds in pairwise([*starts, end])]


def _parse_link(gap: str) -> _Link:
    gap = _QUOTE.sub("", gap)
    if match := _PREPOSITION.match(gap):
        link = _Link.PREPOSITION
    elif (match := _SEPARATOR.match(gap)) and match.lastgroup:
        link = _Link[match.lastgroup.upper()]
    else:
        return _Link.OTHER
    return link if _has_only_modifiers(gap[match.end() :]) else _Link.OTHER


def _ends_with_introducer(gap: str) -> bool:
    match = _LIST_INTRODUCER.search(gap)
    return match is not None and _has_only_modifiers(gap[match.end() :])


def _has_only_modifiers(text: str) -> bool:
    return _MODIFIER_TAGS.issuperset(_tag_words(text))


def _is_introductory_phrase(prefix: str) -> bool:
    """Returns whether `prefix` is like "After the" in "After the storm, floods and fires came"."""
    tags = _tag_words(prefix)
    return _PREPOSITION_TAG in tags and _MODIFIER_TAGS.issuperset(set(tags) - {_PREPOSITION_TAG})


def _tag_words(text: str) -> list[str]:
    words = split_words(text.lower()).texts
    return ["CD" if word.isdigit() else load_lexicon().get(word, "") for word in words]

"""The entity finder interface, and the finders that need no network: nouns and listed names."""

import csv
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from data_pipelines.errors import UserError
from data_pipelines.io.lines import read_lines
from data_pipelines.schema.records import Span
from data_pipelines.text.nouns import find_noun_phrases
from data_pipelines.text.words import split_words

_HEADER_NAMES = ("name", "entity", "text")


class EntityFinder(NamedTuple):
    """`find_spans` returns each sentence's entities, in order. An empty type means untyped."""

    find_spans: Callable[[Sequence[str]], list[list[Span]]]
    types: Collection[str]


def make_span(start: int, end: int, entity_type: str) -> Span:
    """Returns a span, which has no `type` field if `entity_type` is empty."""
    return Span(start, end, {"type": entity_type} if entity_type else {})


def _find_noun_spans(texts: Sequence[str]) -> list[list[Span]]:
    return [[Span(start, end) for start, end in find_noun_phrases(text)] for text in texts]


NOUN_FINDER = EntityFinder(_find_noun_spans, [""])


def build_name_finder(types_by_name: Mapping[str, str]) -> EntityFinder:
    """Returns a finder that matches names at word boundaries, the longest name first.

    A name in lower case matches in any case.
    """
    types = {
        tuple(split_words(name).texts): entity_type for name, entity_type in types_by_name.items()
    }
    lengths = sorted({len(words) for words in types} - {0}, reverse=True)

    def match_names(text: str) -> list[Span]:
        words = split_words(text)
        spellings = words.texts, [word.lower() for word in words.texts]
        spans, index = [], 0
        while index < len(words.texts):
            ngrams = (
                tuple(spelling[index : index + length])
                for length in lengths
                for spelling in spellings
            )
            if name := next((ngram for ngram in ngrams if ngram in types), ()):
                end = words.ends[index + len(name) - 1]
                spans.append(make_span(words.starts[index], end, types[name]))
            index += len(name) or 1
        return spans

    return EntityFinder(lambda texts: list(map(match_names, texts)), set(types.values()))


def read_names(path: Path, encoding: str) -> dict[str, str]:
    """Returns the type of each name in a file with one name a line.

    An optional type follows the name, after a tab, a semicolon or a comma.

    Raises:
        UserError: A line has more than two cells, or the file has no names.
    """
    lines = read_lines(path, encoding)
    separator = next((s for s in "\t;," if all(s in line.text for line in lines)), "\t")
    types_by_name = {}
    for line in lines:
        line.validate()
        cells = [cell.strip() for cell in next(csv.reader([line.text], delimiter=separator))]
        if len(cells) > 2:
            raise UserError(
                f"{line.origin}: expected a name and a type, and found {len(cells)} cells."
            )
        is_header = line is lines[0] and cells[0].lower() in _HEADER_NAMES
        if cells[0] and not is_header:
            types_by_name[cells[0]] = "".join(cells[1:])
    if not types_by_name:
        raise UserError(f"--entities={path}: the file has no names.")
    return types_by_name

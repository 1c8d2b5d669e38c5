"""Entity markers made of punctuation that every vocabulary has (Zhou and Chen 2022).

plain:  The @ fire @ came from a # heater # .
typed:  The @ * event * fire @ came from a # ^ device ^ heater # .
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from data_pipelines.errors import UserError
from data_pipelines.schema.records import Record
from data_pipelines.text.words import Words


@dataclass(frozen=True)
class MarkerStrategy:
    """Decides which records share an example, and how its words are marked.

    Attributes:
        shares_encoding: One encoding of a text serves all its pairs, as it has no markers.
        needs_types: The markers contain the entity types.
    """

    shares_encoding: bool
    needs_types: bool = False

    def group_records(self, records: Iterable[Record]) -> Iterator[list[Record]]:
        """Yields the consecutive records of each example."""
        if not self.shares_encoding:
            return ([record] for record in records)
        return (list(group) for _, group in groupby(records, key=lambda record: record.text))

    def mark_words(self, words: Words, record: Record) -> Words:
        """Joins markers to each entity's first and last word, so that word indices are unchanged.

        Raises:
            UserError: `needs_types` is set, and an entity has no type.
        """
        if self.shares_encoding:
            return words
        texts = list(words.texts)
        entities = [(record.head, "@", "*"), (record.tail, "#", "^")]
        # The shorter entity is first, so that the markers of nested entities nest too.
        entities.sort(key=lambda entity: entity[0].end - entity[0].start)
        for span, marker, delimiter in entities:
            first, end = words.find_word_range(span.start, span.end)
            opening = marker
            if self.needs_types:
                if not span.extra.get("type"):
                    raise UserError(
                        f'{record.origin}: an entity has no "type", which '
                        "embedder.markers=typed requires."
                    )
                name = str(span.extra["type"]).replace("_", " ").lower()
                opening = " ".join([marker, delimiter, *name.split(), delimiter])
            texts[first] = f"{opening} {texts[first]}"
            texts[end - 1] = f"{texts[end - 1]} {marker}"
        return words._replace(texts=texts)


NO_MARKERS = MarkerStrategy(shares_encoding=True)
MARKER_STRATEGIES = {  # by the value of `embedder.markers`
    "none": NO_MARKERS,
    "plain": MarkerStrategy(shares_encoding=False),
    "typed": MarkerStrategy(shares_encoding=False, needs_types=True),
}

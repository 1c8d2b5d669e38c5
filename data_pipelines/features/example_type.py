"""The tokenized form of a text and its entity pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from data_pipelines.features.tokenizers import Tokenization
from data_pipelines.schema.records import Record


@dataclass(frozen=True, slots=True)
class Example:
    """One text. Pair `i` is that of `records[i]`, with head and tail swapped if `flipped[i]`."""

    text: str  # the embedder's input: the text of the records, or a window of it
    tokens: Tokenization
    may_be_key: NDArray[np.bool_]  # [words]: candidates for MALNet's key words
    entities: NDArray[np.int32]  # [entities, 2]: start word and exclusive end
    pairs: NDArray[np.int32]  # [pairs, 2]: indices into `entities`
    pair_types: NDArray[np.int32]  # [pairs]: 0 for a type pair that is not in the label set
    labels: NDArray[np.int32]  # [pairs]: -1 if unlabelled, unknown, or outside the pair rule
    soft_labels: list[tuple[tuple[int, float], ...]]  # [pairs]: a teacher's labels and weights
    flipped: NDArray[np.bool_]  # [pairs]
    records: list[Record]
    mentions: NDArray[np.int32]  # [mentions, 3], for the tagger: start word, end, and type
    input_shifts: Sequence[int] = ()  # [pairs], in a window: input index minus block index

    @property
    def length(self) -> int:
        """The token count or the word count, whichever is greater."""
        return max(len(self.tokens.ids), len(self.may_be_key))

    def split_pairs(self, max_pair_count: int) -> Iterator[Example]:
        """Yields copies with at most `max_pair_count` pairs, and only the entities of those.

        Only the first copy has the `mentions`.
        """
        if len(self.pairs) <= max_pair_count:
            yield self
            return
        for start in range(0, len(self.pairs), max_pair_count):
            pair_slice = slice(start, start + max_pair_count)
            entity_indices, pairs = np.unique(self.pairs[pair_slice], return_inverse=True)
            yield replace(
                self,
                entities=self.entities[entity_indices],
                pairs=pairs.reshape(-1, 2).astype(np.int32),
                pair_types=self.pair_types[pair_slice],
                labels=self.labels[pair_slice],
                soft_labels=self.soft_labels[pair_slice],
                flipped=self.flipped[pair_slice],
                records=self.records[pair_slice],
                mentions=self.mentions[: 0 if start else None],
            )

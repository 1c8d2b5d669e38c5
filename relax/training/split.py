"""A split's examples, stored on disk in blocks, and their frozen vectors."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import jax
import numpy as np
from numpy.typing import NDArray

from data_pipelines.batching.batch import get_example_sizes
from data_pipelines.features.embedded import EmbeddedBlock, EmbeddedExample
from data_pipelines.features.examples import Example, TooLongHandler, build_example_blocks
from data_pipelines.filesystem.disk_list import DiskList
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.records import Record
from relax.embedders.base import Embedder
from relax.embedders.cache import EmbeddingCache
from relax.progress import track_progress
from relax.runtime import distributed

# One sentence with hundreds of pairs would otherwise set the size of every batch in its bucket.
_MAX_PAIRS = 32


class Split:
    """Tokenizes `records` on construction. Every host must make the same calls in the same order.

    Attributes:
        example_sizes: For each block, `get_example_sizes` of the examples that training uses.
    """

    def __init__(
        self,
        name: str,
        records: Iterable[Record],
        label_set: LabelSet,
        embedder: Embedder,
        cache: EmbeddingCache,
        on_too_long: TooLongHandler | None = None,
    ) -> None:
        self.name, self.label_set, self._embedder, self._cache = name, label_set, embedder, cache
        self.example_sizes: list[NDArray[np.int64]] = []

        def measure_blocks() -> Iterator[list[Example]]:
            for block in build_example_blocks(records, embedder.tokenizer, label_set, on_too_long):
                parts = [part for example in block for part in example.split_pairs(_MAX_PAIRS)]
                self.example_sizes.append(get_example_sizes(parts))
                yield block

        self.blocks = DiskList(measure_blocks())
        self.pair_count = sum(int(sizes[:, -1].sum()) for sizes in self.example_sizes)

    def iterate_records(self) -> Iterator[Record]:
        """Yields the record of each pair, in the order of the scores."""
        return (record for block in self.blocks for example in block for record in example.records)

    def fill_cache(self) -> None:
        """Encodes the uncached blocks, until any host's embedding cache is full."""
        with track_progress(f"Encoding the {self.name} set, blocks", len(self.blocks)) as advance:
            for blocks in self.embed_blocks(range(len(self.blocks))):
                advance(len(blocks))
                if distributed.is_set_on_any_host(self._cache.is_full):
                    break

    def load_examples(self, indices: Sequence[int]) -> list[EmbeddedExample]:
        """Returns the training examples of the blocks at `indices`, ordered as `example_sizes`."""
        return [
            (part, vectors)
            for blocks in self.embed_blocks(indices)
            for block in blocks
            for example, vectors in block.split_by_example()
            for part in example.split_pairs(_MAX_PAIRS)
        ]

    def embed_blocks(self, indices: Sequence[int]) -> Iterator[list[EmbeddedBlock]]:
        """Yields the blocks at `indices` with their vectors, in lists of one block per host."""
        for chunk in batched(indices, jax.process_count(), strict=False):
            yield self._embed_across_hosts([self.blocks[index] for index in chunk])

    def _embed_across_hosts(self, blocks: list[list[Example]]) -> list[EmbeddedBlock]:
        cached = {i: v for i, b in enumerate(blocks) if (v := self._cache.get(b)) is not None}
        missing = [i for i in range(len(blocks)) if distributed.is_set_on_any_host(i not in cached)]

        def encode_block(index: int) -> NDArray[np.float16]:
            return cached[index] if index in cached else self._embedder.encode_frozen(blocks[index])

        encoded = distributed.map_across_hosts(encode_block, missing)
        for index, vectors in zip(missing, encoded, strict=True):
            if index not in cached:
                self._cache.put(blocks[index], vectors)
                cached[index] = vectors
        return [EmbeddedBlock(block, cached[index]) for index, block in enumerate(blocks)]

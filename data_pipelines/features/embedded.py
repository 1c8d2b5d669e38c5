"""Examples with the vectors that an embedder's frozen stage computed for them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_pipelines.features.example_type import Example

type Vectors = NDArray[np.float16]  # [tokens, width]
type EmbeddedExample = tuple[Example, Vectors]


class EmbeddedBlock(NamedTuple):
    """`vectors` concatenates the vectors of all `examples`."""

    examples: Sequence[Example]
    vectors: Vectors

    @classmethod
    def from_examples(
        cls,
        examples: Sequence[Example],
        embed: Callable[[Sequence[Example]], Vectors],
        vectors_by_text: Mapping[str, Vectors] | None = None,
    ) -> EmbeddedBlock:
        """Calls `embed` once, on the examples whose text is not in `vectors_by_text`."""
        if not examples:
            return cls(examples, np.zeros((0, 0), np.float16))
        if not vectors_by_text:
            return cls(examples, embed(examples))
        missing = [example for example in examples if example.text not in vectors_by_text]
        computed = (vectors for _, vectors in cls.from_examples(missing, embed).split_by_example())
        vectors = [
            vectors_by_text[example.text] if example.text in vectors_by_text else next(computed)
            for example in examples
        ]
        return cls(examples, np.concatenate(vectors))

    def split_by_example(self) -> list[EmbeddedExample]:
        """Returns each example with a view of its vectors."""
        ends = np.cumsum([len(example.tokens.ids) for example in self.examples])
        views = np.split(self.vectors, ends[:-1])
        return list(zip(self.examples, views, strict=bool(self.examples)))

"""The boundary between relax's logic and the network. NumPy arrays go in and come out."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from data_pipelines.features.embedded import EmbeddedExample, Vectors
from data_pipelines.features.examples import Example
from data_pipelines.features.tokenizers import Tokenizer
from relax.pretrained.transformer_files import EncoderFiles

# The head outputs that are additive parts of the scores, each with its name in an explanation.
SCORE_CHANNELS = {"sentence_scores": "sentence", "key_word_scores": "key_words"}


class Encoder(Protocol):
    """The frozen stage of an embedder."""

    @property
    def tokenizer(self) -> Tokenizer:
        """Builds the examples that `embed` takes."""

    def embed(self, examples: Sequence[Example]) -> Vectors:
        """Returns `[tokens, width]`: the concatenated vectors of one or more `examples`."""


class Backend(Encoder, Protocol):
    """A trained network. Results that are lists have one item for each example."""

    @property
    def has_tagger(self) -> bool:
        """Whether `score_spans` is available."""

    @property
    def explains_by_occlusion(self) -> bool:
        """Whether `compute_attributions` takes one forward pass for each word."""

    @property
    def weights_checksum(self) -> str:
        """A digest of the trained parameters."""

    def score_pairs(self, examples: Sequence[EmbeddedExample]) -> NDArray[np.float32]:
        """Returns `[pairs, labels]` scores, for the pairs of all `examples` in order."""

    def score_spans(self, examples: Sequence[EmbeddedExample]) -> list[NDArray[np.float32]]:
        """Returns `[start word, length - 1, 1 + entity types]` probabilities. Class 0 is none."""

    def compute_attributions(
        self, examples: Sequence[EmbeddedExample]
    ) -> list[dict[str, NDArray[Any]]]:
        """Explains each example's only pair: its label, or the predicted one if that is -1.

        A result has `attribution`, `[words]` with padding. If the head has them, it also has the
        scalar margin of each of `SCORE_CHANNELS`, and `filter_weights` and `key_words`, `[words]`.
        """

    def warm_up(self, max_length: int) -> None:
        """Prepares the methods above for sentences of up to `max_length` words or tokens."""

    def load_encoder(self, files: EncoderFiles) -> Encoder:
        """Returns another pretrained transformer, which outputs its last layer."""

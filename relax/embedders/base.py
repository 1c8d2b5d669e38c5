"""The interface of an embedder, for training, the cache and the backend."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import flax.linen as nn
import jax
from jax import Array

from data_pipelines.batching.batch import Features
from data_pipelines.errors import UserError
from data_pipelines.features.embedded import EmbeddedExample, Vectors
from data_pipelines.features.examples import Example
from data_pipelines.features.tokenizers import Tokenizer
from data_pipelines.filesystem.hashing import hash_source, hash_values
from relax import layers
from relax.layers.linear import contract_tensors
from relax.layers.masking import make_length_mask, make_uniform_weights
from relax.runtime.precision import Precision
from relax.settings import BUNDLED_ENCODER, EmbedderSettings
from relax.storage.parameters import Params


class Embedded(NamedTuple):
    """The outputs of a tuned stage."""

    words: Array  # [sentences, words, width]
    summary: Array  # [sentences, width]: one vector per sentence


class TunedStage(nn.Module):
    """Maps the frozen stage's token vectors of `input_width` to word vectors of `width`."""

    input_width: int
    width: int
    precision: Precision

    @property
    def runs_on_tokens(self) -> bool:
        """Whether its cost grows with the token count, so that batches are bucketed by it."""
        return False

    def __call__(self, features: Features) -> Embedded:
        """Returns the word vectors and the summary of each sentence."""
        raise NotImplementedError

    @nn.nowrap
    def cast_for_prediction(self, params: Params) -> Params:
        """Returns parameters that give the same outputs faster, and are unsuitable for training."""
        return params

    def add_mean_summary(self, words: Array, features: Features) -> Embedded:
        """Returns `words`, `[sentences, words, width]`, with their masked mean as the summary."""
        weights = make_uniform_weights(make_length_mask(features.word_counts, words.shape[1]))
        return Embedded(words, contract_tensors("sl,slw->sw", weights, words, self.precision))


class Embedder(ABC):
    """A tokenizer, a frozen stage (`encode_frozen`) and a tuned stage (`tuned`)."""

    tokenizer: Tokenizer
    tuned: TunedStage
    uses_cache = True  # False if `encode_frozen` is as fast as reading a cache entry

    def __init__(
        self, settings: EmbedderSettings, description: str, supported_fields: Sequence[str]
    ) -> None:
        """Raises `UserError` if a setting outside `supported_fields` differs from its default."""
        self.settings = settings
        for field in fields(settings):
            value = getattr(settings, field.name)
            if field.name not in ("name", "revision", *supported_fields) and value != field.default:
                raise UserError(
                    f"embedder.{field.name} does not apply to {description}, and is {value!r}. "
                    f"Set it to {field.default}."
                )

    @abstractmethod
    def encode_frozen(self, block: Sequence[Example]) -> Vectors:
        """Returns `[tokens, input_width]`: the concatenated vectors of the examples in `block`."""

    @abstractmethod
    def list_files(self) -> dict[str, Path | bytes]:
        """Returns the path or content of each of its files, by its name in a model directory."""

    @cached_property
    @abstractmethod
    def weights_fingerprint(self) -> str:
        """A digest of the pretrained weights. Runs store it, so its definition must not change."""

    def get_frozen_dependencies(self) -> tuple[object, list[Path]]:
        """Returns the settings and the source paths that `encode_frozen` depends on.

        An embedder with `uses_cache` must implement it. `relax.layers` need not be listed.
        """
        raise NotImplementedError

    def get_pinned_settings(self) -> EmbedderSettings:
        """Returns the settings with which a model directory locates exactly these weights."""
        return replace(self.settings, name=BUNDLED_ENCODER)

    def load_initial_params(self, sample: Sequence[EmbeddedExample]) -> Params:
        """Returns the tuned stage's parameters that are pretrained or estimated from `sample`."""
        return {}

    def get_frozen_shape(self, block: Sequence[Example]) -> tuple[int, int]:
        """Returns the shape `(token_count, input_width)` of `encode_frozen(block)`."""
        return sum(len(example.tokens.ids) for example in block), self.tuned.input_width

    @cached_property
    def frozen_fingerprint(self) -> str:
        """A digest of all that `encode_frozen` depends on, except for the token ids."""
        frozen_settings, source_paths = self.get_frozen_dependencies()
        return hash_values(
            self.weights_fingerprint,
            (frozen_settings, asdict(self.tuned.precision)),
            hash_source([*source_paths, Path(layers.__file__).parent]),
            # These affect the order of summation, and so the rounding.
            (jax.__version__, jax.local_devices()[0].device_kind, jax.local_device_count()),
        )

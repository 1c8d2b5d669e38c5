"""The ELMo embedder: a frozen language model, and a learned mix of its layers."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import override

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from data_pipelines.batching import lanes, packing
from data_pipelines.batching.batch import Features
from data_pipelines.features.embedded import Vectors
from data_pipelines.features.examples import Example
from data_pipelines.features.tokenizers import CharacterTokenizer
from data_pipelines.filesystem.hashing import hash_file, hash_values
from relax.embedders.base import Embedded, Embedder, TunedStage
from relax.embedders.elmo.frozen import Bilm
from relax.layers.masking import mean_over_ranges
from relax.pretrained import elmo_weights
from relax.pretrained.elmo_config import read_config
from relax.pretrained.elmo_files import OPTIONS_FILE, WEIGHTS_FILE, find_files
from relax.runtime.precision import Precision
from relax.settings import EmbedderSettings


class ScalarMix(TunedStage):
    """gamma * sum of softmax(s)_j h_j (Peters et al. 2018, eq. 1)."""

    @nn.compact
    def __call__(self, features: Features) -> Embedded:
        """Returns the mix for each word. h_0 is its context-independent vector, repeated twice."""
        x = features.vectors.astype(jnp.float32)
        word_vectors, *lstm_outputs = jnp.split(x, 2 * self.input_width // self.width, axis=-1)
        layers = jnp.dstack([word_vectors, word_vectors, *lstm_outputs])
        layers = layers.reshape(*x.shape[:2], -1, self.width)
        weights = nn.softmax(self.param("mix", nn.initializers.zeros, layers.shape[2:3]))
        gamma = self.param("gamma", nn.initializers.ones, (1,))
        mixed = gamma * (weights[:, None] * layers).sum(axis=2)
        words = mean_over_ranges(mixed, features.word_token_ranges, self.precision)
        return self.add_mean_summary(words, features)


class ElmoEmbedder(Embedder):
    """`settings.name` is a directory with the official files, or `elmo` to download them."""

    def __init__(self, settings: EmbedderSettings, precision: Precision) -> None:
        super().__init__(settings, "ELMo", supported_fields=())
        self._options_path, self._weights_path = find_files(settings.name)
        self._config = config = read_config(self._options_path)
        self.bilm = Bilm(self._weights_path, config, precision)
        self.tokenizer = CharacterTokenizer()
        input_width = (1 + 2 * config.layer_count) * config.width
        self.tuned = ScalarMix(input_width, 2 * config.width, precision)

    @override
    def encode_frozen(self, block: Sequence[Example]) -> Vectors:
        layers = self.bilm([example.tokens.ids for example in block])
        max_value = np.finfo(np.float16).max
        layers.clip(-max_value, max_value, out=layers)
        return layers.astype(np.float16).reshape(self.get_frozen_shape(block))

    @override
    def list_files(self) -> dict[str, Path | bytes]:
        return {OPTIONS_FILE: self._options_path, WEIGHTS_FILE: self._weights_path}

    @cached_property
    def weights_fingerprint(self) -> str:
        """A digest of the weights file and the hyperparameters."""
        return hash_values(hash_file(self._weights_path), self._config.to_json())

    @override
    def get_frozen_dependencies(self) -> tuple[object, list[Path]]:
        module_files = (elmo_weights.__file__, lanes.__file__, packing.__file__)
        return (), [Path(__file__).parent, *map(Path, module_files)]

"""The transformer embedder: a pretrained encoder, split into a frozen and a tuned stage."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import override

from tokenizers import Tokenizer

from data_pipelines.batching import packing
from data_pipelines.errors import UserError
from data_pipelines.features import wordpiece
from data_pipelines.features.embedded import EmbeddedExample, Vectors
from data_pipelines.features.examples import Example
from data_pipelines.features.markers import MARKER_STRATEGIES
from data_pipelines.features.tokenizers import SubwordTokenizer
from data_pipelines.filesystem.hashing import hash_file, hash_values
from relax.embedders.base import Embedder
from relax.embedders.transformer import architectures, encoder, frozen, weights
from relax.embedders.transformer.tuned import TunedLayers, compute_word_statistics
from relax.pretrained.transformer_config import TransformerConfig, read_config
from relax.pretrained.transformer_files import (
    CONFIG,
    VOCABULARY,
    WEIGHTS,
    EncoderFiles,
    find_files,
)
from relax.runtime.precision import Precision
from relax.settings import EmbedderSettings
from relax.storage.parameters import Params

_SUPPORTED_FIELDS = (
    "layers",
    "mean_layers",
    "tuned_layers",
    "dropout",
    "standardize",
    "markers",
    "context_words",
    "last_layer",
)


class TransformerEmbedder(Embedder):
    """`commit` is the hub commit of the files in `directory`, or None for a local directory."""

    def __init__(
        self, settings: EmbedderSettings, precision: Precision, files: EncoderFiles | None = None
    ) -> None:
        """`files` defaults to those that `settings.name` and `settings.revision` locate.

        Raises:
            UserError: A file is missing or invalid, or `settings` does not suit the encoder.
        """
        super().__init__(settings, "a transformer", _SUPPORTED_FIELDS)
        self._files = files = files or find_files(settings.name, settings.revision)
        self.directory, self.commit = files.directory, files.commit
        self._weights_path = self.directory / WEIGHTS
        self.config = config = read_config(self.directory / CONFIG)
        _validate_settings(settings, config.layer_count)
        self.tokenizer = _build_tokenizer(settings, files, config)
        layer_count = settings.layers or config.layer_count
        tuned_count = settings.tuned_layers
        frozen_count = layer_count - tuned_count
        # The last stage that has layers computes the mean, over at most its own layers.
        averaged_count = min(settings.mean_layers, tuned_count or layer_count)
        self._frozen = frozen.FrozenLayers(
            self._weights_path,
            config,
            layer_count=frozen_count,
            averaged_layer_count=1 if tuned_count else averaged_count,
            precision=precision,
        )
        self.tuned = TunedLayers(
            input_width=config.width,
            width=config.width,
            precision=precision,
            config=config,
            layer_count=tuned_count,
            averaged_layer_count=averaged_count if tuned_count else 1,
            dropout=settings.dropout,
            standardize=settings.standardize,
            ends_on_entities=settings.last_layer == "entities",
            first_layer=frozen_count,
        )

    @override
    def encode_frozen(self, block: Sequence[Example]) -> Vectors:
        return self._frozen([example.tokens.ids for example in block])

    @override
    def load_initial_params(self, sample: Sequence[EmbeddedExample]) -> Params:
        if self.settings.standardize:
            return compute_word_statistics(sample)
        first_index = self._frozen.layer_count
        layer_indices = range(first_index, first_index + self.settings.tuned_layers)
        layers = weights.read_layers(self._weights_path, self.config, layer_indices)
        return {f"layer_{index}": params for index, params in enumerate(layers)}

    @override
    def list_files(self) -> dict[str, Path | bytes]:
        return {path.name: path for path in self._files.paths}

    @override
    def get_pinned_settings(self) -> EmbedderSettings:
        if self.commit:
            return replace(self.settings, revision=self.commit)
        return super().get_pinned_settings()

    @cached_property
    def weights_fingerprint(self) -> str:
        """The commit or the weights' digest, hashed with any non-default vocab.txt settings."""
        fingerprint = self.commit or hash_file(self._weights_path)
        if paths := self._files.tokenizer_settings:
            tokenizer_settings = wordpiece.read_settings(self._files.tokenizer, paths)
            if tokenizer_settings != wordpiece.read_settings(self._files.tokenizer):
                return hash_values(fingerprint, asdict(tokenizer_settings))
        return fingerprint

    @override
    def get_frozen_dependencies(self) -> tuple[object, list[Path]]:
        layer_counts = (self._frozen.layer_count, self._frozen.averaged_layer_count)
        module_files = (encoder.__file__, frozen.__file__, weights.__file__, packing.__file__)
        source_paths = [Path(architectures.__file__).parent, *map(Path, module_files)]
        return (asdict(self.config), *layer_counts), source_paths


def _build_tokenizer(
    settings: EmbedderSettings, files: EncoderFiles, config: TransformerConfig
) -> SubwordTokenizer:
    source: Tokenizer | Path = files.tokenizer
    if files.tokenizer.name == VOCABULARY:
        options = wordpiece.read_settings(files.tokenizer, files.tokenizer_settings)
        source = wordpiece.build_tokenizer(files.tokenizer, options, config.vocabulary_size)
    markers = MARKER_STRATEGIES[settings.markers]
    return SubwordTokenizer(source, config.max_tokens, markers, settings.context_words)


def _validate_settings(settings: EmbedderSettings, layer_count: int) -> None:
    tuned_count = settings.tuned_layers
    for key, count in (("layers", settings.layers), ("tuned_layers", tuned_count)):
        if count > layer_count:
            raise UserError(
                f"embedder.{key} is {count}, and {settings.name} has {layer_count} layers."
            )
    if tuned_count > settings.layers > 0:
        raise UserError(
            f"embedder.tuned_layers is {tuned_count}, and must be at most embedder.layers "
            f"({settings.layers})."
        )
    if tuned_count and settings.standardize:
        raise UserError(
            f"embedder.tuned_layers is {tuned_count}, which requires embedder.standardize=False."
        )
    ends_on_entities = settings.last_layer == "entities"
    has_markers = not MARKER_STRATEGIES[settings.markers].shares_encoding
    if (settings.context_words or ends_on_entities) and not (tuned_count and has_markers):
        raise UserError(
            f"embedder.context_words={settings.context_words} and "
            f"embedder.last_layer={settings.last_layer} need markers and tuned layers, but "
            f"embedder.markers is {settings.markers} and embedder.tuned_layers is {tuned_count}."
        )
    if ends_on_entities and settings.mean_layers > 1:
        raise UserError(
            "embedder.last_layer=entities requires embedder.mean_layers=1, "
            f"not {settings.mean_layers}."
        )

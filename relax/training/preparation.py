"""Fetches and validates everything that a run needs. Writes nothing to the run directory."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax

from data_pipelines.errors import RowError
from data_pipelines.schema.records import Record
from relax.backends.jax.loading import LoadedModel
from relax.embedders.base import Embedder
from relax.embedders.cache import EmbeddingCache
from relax.embedders.registry import open_embedder
from relax.models.network import Network, build_network
from relax.runtime.hardware import resolve_precision
from relax.settings import Settings
from relax.storage.spec import ModelSpec
from relax.training.adaptation import adapt_settings
from relax.training.corpus import FOLD_COUNT, Corpus, DataSources, read_corpus
from relax.training.distillation import add_soft_labels
from relax.training.manifest import build_manifest
from relax.training.split import Split

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedRun:
    """The inputs of training. All but `settings` and `manifest` are the same for every seed."""

    settings: Settings
    manifest: Mapping[str, Any]
    corpus: Corpus
    embedder: Embedder
    network: Network
    spec: ModelSpec
    train: Split
    held_out: Mapping[str, Split]  # dev, unless it is cross-validated, and test if it is scored
    initial_model: LoadedModel | None

    @property
    def fold_count(self) -> int:
        """The number of cross-validation folds, or 0 with a dev set."""
        return 0 if "dev" in self.held_out else FOLD_COUNT

    @property
    def scored_splits(self) -> dict[str, Split]:
        """The splits that get a score. Cross-validation scores the train set as dev."""
        return {"dev": self.train, **self.held_out}

    def replace_seed(self, seed: int) -> PreparedRun:
        """Returns a copy with another seed."""
        manifest = {**self.manifest, "config": self.manifest["config"] | {"seed": seed}}
        return replace(self, settings=replace(self.settings, seed=seed), manifest=manifest)


def prepare_run(
    settings: Settings,
    sources: DataSources,
    initial_model: LoadedModel | None,
    fixed_keys: Collection[str],
) -> PreparedRun:
    """Reads and tokenizes the data, and builds the network. `fixed_keys` are not adapted.

    Raises:
        UserError: the data, the encoder or the settings are invalid.
    """
    corpus = read_corpus(settings.data, sources)
    settings = adapt_settings(settings, corpus, fixed_keys)
    precision = resolve_precision(settings.precision)
    read_train = corpus.splits["train"]
    embedder = open_embedder(settings.embedder, precision, lambda: (r.text for r in read_train()))
    if sources.teacher:
        corpus = add_soft_labels(corpus, sources.teacher, sources, settings.loss)
    label_set = corpus.label_set
    network = build_network(embedder, settings.head, label_set)
    spec = ModelSpec(label_set, embedder.get_pinned_settings(), settings.head, settings.precision)
    initial_checksum = initial_model.backend.weights_checksum if initial_model else None
    manifest = build_manifest(settings, spec, embedder, corpus.checksums, initial_checksum)

    def skip_row(_: Record, error: RowError) -> None:
        corpus.row_errors.append(error)

    cache = EmbeddingCache(embedder)
    on_too_long = skip_row if sources.read_options.skip_bad_rows else None
    splits = {
        name: Split(name, read_records(), label_set, embedder, cache, on_too_long)
        for name, read_records in corpus.splits.items()
    }
    log.info(
        "%s pairs; %d labels; %s on %d device(s) of %d host(s)",
        ", ".join(f"{split.pair_count:,} {name}" for name, split in splits.items()),
        *(len(label_set.names), precision.dtype, jax.device_count(), jax.process_count()),
    )
    train = splits.pop("train")
    return PreparedRun(
        settings, manifest, corpus, embedder, network, spec, train, splits, initial_model
    )

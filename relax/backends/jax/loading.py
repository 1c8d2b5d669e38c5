"""Loads a run directory or a model directory into the JAX backend."""

import weakref
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from data_pipelines.errors import UserError
from relax.backends.jax.backend import JaxBackend
from relax.embedders.base import Embedder
from relax.embedders.registry import open_embedder
from relax.embedders.transformer.embedder import TransformerEmbedder
from relax.inference.predictor import Predictor
from relax.models.network import build_network, get_param_shapes
from relax.pretrained.transformer_files import fetch_files
from relax.runtime.compilation_cache import use_compilation_cache
from relax.runtime.hardware import resolve_precision
from relax.runtime.loggers import preserve_root_logger
from relax.settings import BUNDLED_ENCODER
from relax.storage.encoder_directory import report_unlisted_files, verify_in_background
from relax.storage.json_files import read_versioned_json
from relax.storage.model_directory import read_encoder_checksums, read_weights
from relax.storage.remote import is_remote, open_local_copy
from relax.storage.resolve import resolve_model_directory
from relax.storage.run_directory import RunDirectory
from relax.storage.spec import ModelSpec


class LoadedModel(NamedTuple):
    """A stored model, with the parts that export and training need besides its predictor."""

    predictor: Predictor
    backend: JaxBackend  # the predictor's
    spec: ModelSpec
    directory: Path  # the model directory, also for a run


@use_compilation_cache()
@preserve_root_logger()
def load_model(name: str) -> LoadedModel:
    """Loads a path, a bucket URI, a built-in name or a hub id. A run loads its best checkpoint.

    Raises:
        UserError: `name` is no model, or one of its files is missing or corrupt.
    """
    if not is_remote(name):
        return _load_directory(resolve_model_directory(name))
    with ExitStack() as stack:
        directory = stack.enter_context(open_local_copy(name))
        if not RunDirectory(directory).config.is_file():
            raise UserError(f"{name} has no config.json. Expected a run or model directory.")
        loaded = _load_directory(directory)
        weakref.finalize(loaded.backend, stack.pop_all().close)  # the encoder is read on first use
    return loaded


def _load_directory(directory: Path) -> LoadedModel:
    run = RunDirectory(directory)
    document = read_versioned_json(run.config)
    is_run = "model" in document
    spec = ModelSpec.from_json(document.get("model", document), run.config)
    directory = run.model if is_run else directory
    with ExitStack() as stack:
        embedder = _open_stored_embedder(spec, directory, stack)
        network = build_network(embedder, spec.head, spec.label_set)
        shapes = get_param_shapes(network)
        if is_run:
            from relax.backends.jax.checkpoints import Checkpoints  # Orbax takes a second to import

            weights = Checkpoints(run.checkpoints).restore_best(shapes)
        else:
            weights = read_weights(directory, shapes, lambda: embedder.load_initial_params([]))
    backend = JaxBackend(embedder, network, weights.params)
    predictor = Predictor(spec.label_set, backend, weights.calibration)
    return LoadedModel(predictor, backend, spec, directory)


def _open_stored_embedder(spec: ModelSpec, model_directory: Path, stack: ExitStack) -> Embedder:
    """A bundled encoder is verified in the background, until `stack` closes."""
    settings = spec.embedder
    precision = resolve_precision(spec.precision)
    if settings.name != BUNDLED_ENCODER:  # `open_embedder` would prefer a local path of that name
        files = fetch_files(settings.name, settings.revision, spec.use_tokenizer_settings)
        return TransformerEmbedder(settings, precision, files)
    if not (directory := (model_directory / BUNDLED_ENCODER).absolute()).is_dir():
        raise UserError(f"{directory} is missing. The model requires its bundled encoder.")
    checksums = read_encoder_checksums(model_directory)
    stack.enter_context(verify_in_background(directory, checksums))
    with report_unlisted_files(directory, checksums):
        embedder = open_embedder(replace(settings, name=str(directory)), precision)
        if checksums and embedder.list_files().keys() != checksums.keys():
            raise UserError(f"{directory} loads as a different encoder than the model's.")
    return embedder

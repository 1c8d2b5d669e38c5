"""Builds a run's initial parameters: random, pretrained, or copied from a trained model."""

import logging
import math
from dataclasses import asdict
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.errors import UserError
from data_pipelines.schema.label_set import LabelSet
from relax.backends.jax.loading import LoadedModel
from relax.embedders.base import Embedder
from relax.models.network import Network, initialize_params
from relax.settings import flatten_keys
from relax.storage.parameters import Params
from relax.training.split import Split

log = logging.getLogger(__name__)

# The size of the sample from which `embedder.standardize` estimates its statistics.
_MAX_SAMPLE_BLOCKS = 4
_MAX_SAMPLE_EXAMPLES = 1024


def get_model_overrides(model: LoadedModel) -> dict[str, Any]:
    """Returns the embedder and head settings of `model`, by dotted key."""
    head = model.backend.network.head.settings
    return flatten_keys({"embedder": asdict(model.backend.embedder.settings), "head": asdict(head)})


def build_initial_params(
    network: Network,
    embedder: Embedder,
    train: Split,
    statistics: CorpusStatistics,
    seed: int,
    initial_model: LoadedModel | None,
) -> Params:
    """Returns parameters on the host. Labels that `initial_model` lacks get random weights.

    Raises:
        UserError: `initial_model` has other layer sizes or other tuned layers.
    """
    params = jax.tree.map(np.array, initialize_params(network, np.uint32(seed)))
    sample = []
    if embedder.settings.standardize:
        block_stride = math.ceil(len(train.blocks) / _MAX_SAMPLE_BLOCKS)
        sample = train.load_examples(range(0, len(train.blocks), block_stride))
        sample = sample[:: math.ceil(len(sample) / _MAX_SAMPLE_EXAMPLES)]
    if pretrained := embedder.load_initial_params(sample):
        params["embedder"] = pretrained
    if network.type_pair_count:
        params["types"] = _compute_type_prior(statistics, train.label_set)
    if initial_model is None:
        return params
    tuned_layer_count = initial_model.backend.embedder.settings.tuned_layers
    if tuned_layer_count not in (0, embedder.settings.tuned_layers):
        raise UserError(
            f"embedder.tuned_layers must be {tuned_layer_count}, as in the --init_from model, "
            f"and is {embedder.settings.tuned_layers}."
        )
    return _copy_trained_params(params, network, train.label_set, initial_model)


def _compute_type_prior(statistics: CorpusStatistics, label_set: LabelSet) -> np.ndarray:
    """Returns biases, `[1 + type pairs, labels]`, that penalize a label unseen for a type pair.

    The penalty grows with the logarithm of the type pair's count.
    """
    counts = np.zeros((1 + len(label_set.type_pairs), len(label_set.names)), np.float32)
    for category, count in statistics.count_both_orders(label_set).items():
        if row := label_set.get_type_pair_index(category.types):
            counts[row, label_set.get_index(category.label)] += count
    return np.where(counts, 0, -0.5 * np.log1p(counts.sum(axis=1, keepdims=True) / 2))


def _copy_trained_params(
    params: Params, network: Network, label_set: LabelSet, model: LoadedModel
) -> Params:
    leaves, trained_label_set = flatten_dict(params), model.predictor.label_set
    rows = np.array([trained_label_set.get_index(name) for name in label_set.names])
    is_trained = rows >= 0
    for path, trained in flatten_dict(jax.device_get(model.backend.params)).items():
        if path not in leaves or path == ("types",):  # disabled, or indexed by other type pairs
            continue
        if path[0] == "tagger" and trained_label_set.entity_types != label_set.entity_types:
            continue
        if path[1] in network.head.label_layers and trained.shape[1:] == leaves[path].shape[1:]:
            leaves[path][is_trained] = trained[rows[is_trained]]
        elif trained.shape == leaves[path].shape:
            leaves[path] = trained
        else:
            raise UserError(
                f"--init_from has {'/'.join(path)} of shape {trained.shape}, and these settings "
                f"require {leaves[path].shape}. Do not override the model's layer sizes."
            )
    log.info("The --init_from model has %d of the %d labels.", is_trained.sum(), len(rows))
    return unflatten_dict(leaves)

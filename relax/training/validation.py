"""Evaluates a network on a dev or test split. Each block is scored by exactly one host."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from data_pipelines.features.examples import Example
from relax.backends.jax.programs import score_pairs
from relax.evaluation.alignment import AlignedPrediction, align_predictions, score_aligned
from relax.evaluation.calibration import Calibration, fit_calibration
from relax.evaluation.scorer import Score
from relax.inference.ranking import MASKED_SCORE, apply_pair_rule, rank_labels
from relax.models.network import Network
from relax.runtime import distributed
from relax.runtime.sharding import Shardings
from relax.storage.parameters import Params
from relax.training.split import Split

_MAX_CALIBRATION_PAIRS = 30_000  # a calibration has only three parameters

type ScoredBlock = tuple[Sequence[Example], NDArray[np.float32]]


class EvaluationResult(NamedTuple):
    predictions: list[AlignedPrediction]
    score: Score
    calibration: Calibration  # fitted to this split
    scores: NDArray[np.float32]  # [records, labels]


def score_blocks(network: Network, params: Params, split: Split) -> Iterator[ScoredBlock]:
    """Yields each block's examples and their scores, `[pairs, labels]`, on every host."""
    params = jax.device_put(params, Shardings.from_local_devices().replicated)
    for blocks in split.embed_blocks(range(len(split.blocks))):
        examples = [block.split_by_example() for block in blocks]
        scores = distributed.map_across_hosts(partial(score_pairs, network, params), examples)
        yield from zip((block.examples for block in blocks), scores, strict=True)


def evaluate_split(network: Network, params: Params, split: Split) -> EvaluationResult:
    """Scores `split` with `params`, and returns the result of `evaluate_scores`."""
    return evaluate_scores(split, score_blocks(network, params, split))


def evaluate_scores(split: Split, blocks: Iterable[ScoredBlock]) -> EvaluationResult:
    """Applies the pair rule to `blocks`, which cover `split`, and scores the top labels."""
    label_set = split.label_set
    predicted_labels: list[str] = []
    block_scores, block_labels = [], []
    for examples, scores in blocks:
        records = [record for example in examples for record in example.records]
        scores = apply_pair_rule(scores, records, label_set)
        predicted_labels += [names[0] for names in rank_labels(scores, examples, label_set)[1]]
        labels = np.concatenate([example.labels for example in examples])
        block_scores.append(scores)
        block_labels.append(np.where(scores.min(axis=1) > MASKED_SCORE, labels, -1))
    scores, labels = np.concatenate(block_scores), np.concatenate(block_labels)
    sample = slice(None, None, math.ceil(len(labels) / _MAX_CALIBRATION_PAIRS))
    calibration = fit_calibration(scores[sample], labels[sample], label_set.null_index)
    labelled_records = zip(split.iterate_records(), predicted_labels, strict=True)
    predictions = list(align_predictions(labelled_records, label_set.symmetric))
    return EvaluationResult(predictions, score_aligned(predictions), calibration, scores)

"""Cross-validation by document: each pair is scored by a model that was not trained on its text.

A fold trains on the full set with its held-out labels masked, so all folds and the final model
share one embedding cache and one set of compiled programs.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_pipelines.batching.loader import BlockLoader
from data_pipelines.corpus.splits import RecordGroups
from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.features.embedded import EmbeddedExample
from data_pipelines.filesystem.atomic_write import write_atomically
from relax.inference.ranking import apply_pair_rule
from relax.models.network import Network
from relax.runtime import distributed
from relax.storage.parameters import Params
from relax.training.corpus import FOLD_COUNT
from relax.training.split import Split
from relax.training.validation import EvaluationResult, evaluate_scores, score_blocks

log = logging.getLogger(__name__)

# From the statistics of a fold's training pairs, and its block loader, to trained weights.
type FoldTrainer = Callable[[CorpusStatistics, BlockLoader], Params]


def cross_validate(
    network: Network, split: Split, train_fold: FoldTrainer, get_directory: Callable[[], Path]
) -> EvaluationResult:
    """Returns the evaluation of the out-of-fold scores of `split`.

    Each fold's scores are cached in `get_directory()`, which only the primary host calls.
    """
    records, label_set = list(split.iterate_records()), split.label_set
    groups = RecordGroups.from_records(records)
    fold_indices = groups.assign_folds(FOLD_COUNT)
    scores = np.empty((len(records), len(label_set.names)), "float32")

    def score_fold(held_out_mask: NDArray[np.bool_]) -> NDArray[np.float32]:
        train_mask = groups.select_trainable(held_out_mask)
        # The rule comes from the fold's training pairs only, as it would for a test set.
        statistics = CorpusStatistics(compress(records, train_mask))
        rule = statistics.build_label_set(label_set.ignores_direction).rule
        label_mask = train_mask & [rule.admits_record(record) for record in records]
        params = train_fold(statistics, partial(_load_masked_examples, split, label_mask))
        all_scores = np.concatenate([block for _, block in score_blocks(network, params, split)])
        return apply_pair_rule(all_scores, records, replace(label_set, rule=rule))[held_out_mask]

    for fold in range(FOLD_COUNT):
        fold_scores = distributed.run_on_primary_host(partial(_load_scores, get_directory, fold))
        if fold_scores is None:
            log.info("Cross-validation: fold %d of %d", fold + 1, FOLD_COUNT)
            fold_scores = score_fold(fold_indices == fold)
            distributed.run_on_primary_host(partial(_save_scores, get_directory, fold, fold_scores))
        scores[fold_indices == fold] = fold_scores
    examples = [example for block in split.blocks for example in block]
    return evaluate_scores(split, [(examples, scores)])


def _load_masked_examples(
    split: Split, label_mask: NDArray[np.bool_], block_indices: Sequence[int]
) -> list[EmbeddedExample]:
    """Returns the blocks' examples, with the label -1 where `label_mask`, `[pairs]`, is false."""
    block_ends = np.cumsum([sizes[:, -1].sum() for sizes in split.example_sizes])
    block_masks = np.split(label_mask, block_ends)
    examples = split.load_examples(block_indices)
    example_ends = np.cumsum([len(example.pairs) for example, _ in examples])
    masks = np.split(np.concatenate([block_masks[i] for i in block_indices]), example_ends[:-1])
    return [
        (replace(example, labels=np.where(mask, example.labels, -1)), vectors)
        for (example, vectors), mask in zip(examples, masks, strict=True)
    ]


def _load_scores(get_directory: Callable[[], Path], fold: int) -> NDArray[np.float32] | None:
    try:
        return np.load(get_directory() / f"{fold}.npy")
    except OSError, ValueError, EOFError:  # the file is missing or corrupt
        return None


def _save_scores(get_directory: Callable[[], Path], fold: int, scores: NDArray[np.float32]) -> None:
    with (
        write_atomically(get_directory() / f"{fold}.npy") as temporary_path,
        temporary_path.open("wb") as stream,
    ):
        np.save(stream, scores)

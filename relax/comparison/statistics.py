"""Summarizes groups of runs, and compares each two by a paired bootstrap test."""

import logging
from collections.abc import Sequence
from itertools import combinations, count
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import UserError
from relax.comparison.groups import RunGroup
from relax.evaluation.bootstrap import compute_interval, count_groups, resample_metrics

log = logging.getLogger(__name__)

_SAMPLE_COUNT = 10_000
_DATA_PROPERTIES = ("data", "data.direction")  # these determine the gold labels


def compare_groups(groups: Sequence[RunGroup], split: str | None, metric: str) -> dict[str, Any]:
    """Returns the comparison that `relax compare --json` prints.

    The default `split` is test if every run has a test score, and otherwise dev.

    Raises:
        UserError: `split` is test, and a run has no test score.
    """
    runs_without_test = [run for group in groups for run in group.runs if "test" not in run.metrics]
    if runs_without_test and split == "test":
        raise UserError(
            f"The run in {runs_without_test[0].path} has no test score. Try --split=dev."
        )
    split = split or ("dev" if runs_without_test else "test")
    summaries = [_summarize_group(group, split, metric) for group in groups]
    tests = []
    for (first, before), (second, after) in combinations(zip(groups, summaries, strict=True), 2):
        if gold_labels := _get_shared_gold_labels(first, second, split):
            names = {"group": second.name, "against": first.name}
            difference = {"difference": after["mean"] - before["mean"]}
            test = _run_paired_test(first, second, gold_labels, split, metric)
            tests.append(names | difference | test)
    return {"split": split, "metric": metric, "groups": summaries, "tests": tests}


def _summarize_group(group: RunGroup, split: str, metric: str) -> dict[str, Any]:
    scores = [run.metrics[split][metric] for run in group.runs]
    return {
        "name": group.name,
        "differences": group.differences,
        "runs": [run.path for run in group.runs],
        "seeds": [run.seed for run in group.runs],
        "scores": scores,
        "mean": fmean(scores),
        "standard_deviation": stdev(scores) if len(scores) > 1 else None,
    }


def _get_shared_gold_labels(first: RunGroup, second: RunGroup, split: str) -> list[str] | None:
    """Returns the gold labels if both groups were scored on the same rows, or logs a warning."""
    first_labels, second_labels = (
        next((run.gold_labels[split] for run in group.runs if split in run.gold_labels), None)
        for group in (first, second)
    )
    is_same_data = all(
        first.runs[0].properties[key] == second.runs[0].properties[key] for key in _DATA_PROPERTIES
    )
    row_counts = {len(run.predicted_labels[split]) for run in (*first.runs, *second.runs)}
    gold_labels = first_labels or second_labels
    if gold_labels and len(row_counts) == 1 and (is_same_data or first_labels == second_labels):
        return gold_labels
    cause = "they were scored on different labels"
    if not first_labels or not second_labels:
        cause = "a run has no keys/. Its train command, with --allow_source_change, adds them"
    log.warning("No test between %s and %s: %s.", first.name, second.name, cause)
    return None


def _run_paired_test(
    first: RunGroup, second: RunGroup, gold_labels: list[str], split: str, metric: str
) -> dict[str, Any]:
    """Returns the interval and two-sided p-value of the Multi-Bootstrap (Sellam et al. 2022).

    Each sample draws the same documents for both groups, and each group's seeds independently.
    """
    runs = (*first.runs, *second.runs)
    # If a pair has two gold labels, each run's key has the one that the run was scored against.
    systems = [
        list(zip(run.gold_labels.get(split, gold_labels), run.predicted_labels[split], strict=True))
        for run in runs
    ]
    group_keys = next((run.group_keys[split] for run in runs if split in run.group_keys), count())
    row_groups = count_groups(zip(group_keys, zip(*systems, strict=True), strict=False))
    samples = resample_metrics(row_groups, _SAMPLE_COUNT)
    scores = np.column_stack([run_samples[metric] for run_samples in samples])
    random = np.random.default_rng(1)
    before = _resample_seeds(scores[:, : len(first.runs)], random)
    after = _resample_seeds(scores[:, len(first.runs) :], random)
    tail_count = min((after <= before).sum(), (after >= before).sum())
    return {
        "interval": compute_interval(after - before),
        "p": min(1.0, 2 * (tail_count + 1) / (_SAMPLE_COUNT + 1)),
    }


def _resample_seeds(
    scores: NDArray[np.float64], random: np.random.Generator
) -> NDArray[np.float64]:
    """Returns the mean of each row of `scores` `[samples, seeds]`, drawn with replacement."""
    seed_indices = random.integers(scores.shape[1], size=scores.shape)
    return np.take_along_axis(scores, seed_indices, axis=1).mean(axis=1)

"""Metrics of resampled test sets (Efron 1979), for confidence intervals and paired tests."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from relax.evaluation.metrics import ConfusionCells, LabelPair

type Row = tuple[LabelPair, ...]  # one test row, with a label pair for each system
type Group = tuple[tuple[Row, int], ...]  # the distinct rows of a document, with their counts
type Samples = dict[str, NDArray[np.float64]]

_MIN_GROUP_COUNT = 10
_CHUNK_SIZE = 2_000_000  # elements of `weights`


def count_groups(rows: Iterable[tuple[Hashable, Row]]) -> Counter[Group]:
    """Groups `(group key, row)` items, in any order, and counts the groups with equal rows."""
    groups: dict[Hashable, list[Row]] = defaultdict(list)
    for key, row in rows:
        groups[key].append(row)
    return Counter(tuple(sorted(Counter(group).items(), key=repr)) for group in groups.values())


def resample_metrics(groups: Mapping[Group, int], sample_count: int) -> list[Samples]:
    """Returns each system's metrics on the same `sample_count` resampled test sets.

    It samples groups, or single rows if there are fewer than `_MIN_GROUP_COUNT` groups.
    """
    if sum(groups.values()) < _MIN_GROUP_COUNT:
        single_rows = Counter[Group]()
        for group, frequency in groups.items():
            single_rows.update({((row, 1),): count * frequency for row, count in group})
        groups = single_rows
    distinct = sorted(groups, key=repr)
    entries = [(index, *entry) for index, group in enumerate(distinct) for entry in group]
    group_indices, rows, counts = map(list, zip(*entries, strict=True))
    systems = [ConfusionCells(label_pairs) for label_pairs in zip(*rows, strict=True)]

    random = np.random.default_rng(0)
    group_count = sum(groups.values())
    probabilities = np.divide([groups[group] for group in distinct], group_count)
    samples_per_chunk = max(1, _CHUNK_SIZE // len(rows))
    chunks = []
    for start in range(0, sample_count, samples_per_chunk):
        draw_count = min(samples_per_chunk, sample_count - start)
        draws = random.multinomial(group_count, probabilities, draw_count)
        weights = (draws[:, group_indices] * counts).astype(np.float64)
        chunks.append([system.compute_metrics(weights) for system in systems])
    return [
        {name: np.concatenate([chunk[name] for chunk in system]) for name in system[0]}
        for system in zip(*chunks, strict=True)
    ]


def compute_interval(samples: NDArray[np.float64]) -> list[float]:
    """Returns the 2.5th and 97.5th percentiles."""
    return np.percentile(samples, [2.5, 97.5]).tolist()

"""The score of one system on one test set, as `evaluate` returns it."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from relax.evaluation.bootstrap import compute_interval, count_groups, resample_metrics
from relax.evaluation.metrics import ConfusionCells, LabelPair, RelationCounts

_BOOTSTRAP_SAMPLE_COUNT = 2000


class Score:
    """Takes each row's group key, such as its document, and its label pair, in any order.

    A prediction of None is a skipped row, and counts as a false negative.
    """

    def __init__(self, rows: Iterable[tuple[Hashable, LabelPair]]) -> None:
        self._groups = count_groups((key, (label_pair,)) for key, label_pair in rows)
        counts = Counter[LabelPair]()
        for group, frequency in self._groups.items():
            counts.update({label_pair: count * frequency for (label_pair,), count in group})
        self._cells, self._weights = (
            ConfusionCells(list(counts)),
            np.fromiter(counts.values(), float),
        )
        self.count = counts.total()
        self.skipped = sum(count for (_, predicted), count in counts.items() if predicted is None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Score) and self._groups == other._groups

    def __repr__(self) -> str:
        return f"Score({', '.join(f'{name}={value:g}' for name, value in self.metrics().items())})"

    @cached_property
    def relations(self) -> dict[str, RelationCounts[int]]:
        """The counts of each relation that is a gold label or a prediction."""
        counts = np.array(self._cells.count_relations(self._weights), int).T.tolist()
        return {n: RelationCounts(*c) for n, c in zip(self._cells.relations, counts, strict=True)}

    @property
    def micro(self) -> RelationCounts[int]:
        """The counts summed over the relations."""
        counts = np.array(self._cells.count_relations(self._weights), int)
        return RelationCounts(*counts.sum(axis=1).tolist())

    @cached_property
    def intervals(self) -> dict[str, list[float]]:
        """Each metric's 95% confidence interval, by the bootstrap over groups."""
        (samples,) = resample_metrics(self._groups, _BOOTSTRAP_SAMPLE_COUNT)
        return {name: compute_interval(values) for name, values in samples.items()}

    def metrics(self) -> dict[str, float]:
        """Returns the metrics from 0 to 100. `precision` and `recall` are macro averages."""
        metrics = self._cells.compute_metrics(self._weights)
        return {name: float(value) for name, value in metrics.items()} | {"count": self.count}

    def report(self) -> dict[str, Any]:
        """Returns the metrics with their `intervals`, as `--json` prints them."""
        return {**self.metrics(), "intervals": self.intervals}


def score(label_pairs: Iterable[LabelPair]) -> Score:
    """Scores rows that are independent of each other."""
    return Score(enumerate(label_pairs))

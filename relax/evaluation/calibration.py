"""Converts scores to probabilities by temperature scaling (Guo et al. 2017), with a power."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_THRESHOLDS = sorted(np.arange(1, 20) / 20, key=lambda value: abs(value - 0.5))
_LOG_TEMPERATURE_BOUNDS = (-4.0, 3.0)
_POWER_BOUNDS = (0.3, 1.0)
_BIN_COUNT = 15


class Calibration(NamedTuple):
    """A label's odds are exp(-(margin / temperature) ^ power), with margin = max(scores) - score.

    A power of 1 gives the softmax. A lower power suits a margin loss, under which a large margin is
    little more reliable than a moderate one. `threshold` is the default of `extract --threshold`.
    """

    temperature: float = 1.0
    power: float = 1.0
    threshold: float = 0.5

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Calibration:
        """Returns the calibration in a model's config.json. Missing keys take their defaults."""
        return cls(**{name: document[name] for name in cls._fields if name in document})

    def compute_probabilities(self, scores: NDArray[np.floating]) -> NDArray[np.float64]:
        """Returns probabilities with the shape of `scores`, `[..., labels]`."""
        margins = scores.max(axis=-1, keepdims=True) - scores.astype(np.float64)
        odds = np.exp(-((margins / self.temperature) ** self.power))
        return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Reliability:
    """A reliability diagram: the nonempty ones of 15 probability bins of equal width."""

    counts: list[int]
    mean_probabilities: list[float]
    accuracies: list[float]
    error: float  # the expected calibration error

    def to_json(self) -> dict[str, Any]:
        """Returns the fields under their keys in a run's findings.json."""
        return {
            "counts": self.counts,
            "chances": self.mean_probabilities,
            "accuracies": self.accuracies,
            "error": self.error,
        }


def compute_reliability(
    probabilities: NDArray[np.floating], is_correct: NDArray[Any]
) -> Reliability:
    """Returns the reliability of the top labels' `probabilities`. Both arrays are `[pairs]`."""
    bins = np.minimum(probabilities * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    _, bins = np.unique(bins, return_inverse=True)
    counts = np.bincount(bins)
    probability_sums = np.bincount(bins, probabilities)
    correct_counts = np.bincount(bins, is_correct)
    return Reliability(
        counts=counts.tolist(),
        mean_probabilities=(probability_sums / counts).tolist(),
        accuracies=(correct_counts / counts).tolist(),
        error=float(np.abs(probability_sums - correct_counts).sum() / max(len(probabilities), 1)),
    )


def fit_calibration(
    scores: NDArray[np.floating], labels: NDArray[np.integer], null_index: int | None
) -> Calibration:
    """Fits all three fields to `scores` `[pairs, labels]`. Ignores pairs whose label is -1."""
    scores, labels = scores[labels >= 0], labels[labels >= 0]
    calibration = _fit_confidence(scores, labels) if len(labels) else Calibration()
    threshold = fit_threshold(calibration.compute_probabilities(scores), labels, null_index)
    return calibration._replace(threshold=threshold)


def _fit_confidence(scores: NDArray[np.floating], labels: NDArray[np.integer]) -> Calibration:
    """Minimizes the binary cross-entropy between the top probability and its correctness.

    Platt's smoothed targets keep a small set with no errors from giving probabilities of 1. A weak
    prior on the power keeps such a set near the softmax.
    """
    from scipy.optimize import minimize  # slow to import, and only training needs it

    is_correct = scores.argmax(axis=1) == labels
    targets = np.where(is_correct, 1 - 1 / (is_correct.sum() + 2), 1 / ((~is_correct).sum() + 2))

    def compute_loss(parameters: NDArray[np.float64]) -> float:
        log_temperature, power = parameters
        top = Calibration(np.exp(log_temperature), power).compute_probabilities(scores).max(axis=1)
        log_likelihoods = targets * np.log(top) + (1 - targets) * np.log(1 + 1e-9 - top)
        return float(((1 - power) ** 2 - log_likelihoods.sum()) / len(labels))

    bounds = (_LOG_TEMPERATURE_BOUNDS, _POWER_BOUNDS)
    log_temperature, power = minimize(compute_loss, [1.0, 0.8], method="L-BFGS-B", bounds=bounds).x
    return Calibration(round(float(np.exp(log_temperature)), 3), round(float(power), 3))


def fit_threshold(
    probabilities: NDArray[np.float64], labels: NDArray[np.integer], null_index: int | None
) -> float:
    """Returns the threshold on the top non-null probability that maximizes micro F1.

    `probabilities` is `[pairs, labels]`. A tie goes to the threshold nearest to 0.5. Returns 0 if
    `null_index` is None.
    """
    if null_index is None:
        return 0.0
    probabilities = np.where(np.arange(probabilities.shape[1]) == null_index, 0, probabilities)
    top_probabilities = probabilities.max(axis=1)
    is_correct = probabilities.argmax(axis=1) == labels
    gold_count = (labels != null_index).sum()

    def compute_f1(threshold: float) -> float:
        is_predicted = top_probabilities >= threshold
        return 2 * (is_predicted & is_correct).sum() / max(is_predicted.sum() + gold_count, 1)

    return float(max(_THRESHOLDS, key=compute_f1))

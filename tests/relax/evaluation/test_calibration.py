import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from relax.evaluation.calibration import Calibration, compute_reliability, fit_calibration

SCORES = np.random.default_rng(0).normal(0, 4, (50, 6))


def test_power_of_one_equals_softmax():
    assert_allclose(Calibration(2.5).compute_probabilities(SCORES), softmax(SCORES / 2.5, axis=1))


def test_power_preserves_label_order():
    probabilities = Calibration(0.4, 0.3).compute_probabilities(SCORES)
    assert (probabilities.argsort(axis=1) == SCORES.argsort(axis=1)).all()


@pytest.mark.parametrize("calibration", [Calibration(2.5, 1), Calibration(0.5, 0.5)])
def test_fit_recovers_calibration_that_generated_labels(calibration):
    random = np.random.default_rng(0)
    scores = random.normal(0, 4, (40_000, 6))
    expected = calibration.compute_probabilities(scores)
    labels = (np.log(expected) + random.gumbel(size=scores.shape)).argmax(axis=1)
    actual = fit_calibration(scores, labels, 0).compute_probabilities(scores)
    assert np.abs(actual - expected).max() < 0.015


def test_small_set_without_errors_gives_moderate_probabilities():
    calibration = fit_calibration(np.eye(3), np.arange(3), 0)
    assert 0.5 < calibration.compute_probabilities(np.eye(3)).max() < 0.9


@pytest.fixture
def reliability():
    return compute_reliability(np.array([1, 0.96, 0.98, 0.5]), np.array([True, False, True, True]))


def test_reliability_omits_empty_bins(reliability):
    assert (reliability.counts, reliability.accuracies) == ([1, 3], [1, 2 / 3])


def test_calibration_error_weights_bins_by_count(reliability):
    assert reliability.error == pytest.approx((0.5 + 3 * (0.98 - 2 / 3)) / 4)

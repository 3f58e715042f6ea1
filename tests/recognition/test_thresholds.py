import numpy as np
import pytest
from scipy.stats import norm

from asmlip.recognition.thresholds import Calibration, far_per_speaker


@pytest.mark.parametrize("count", [12, 50, 1000])
@pytest.mark.parametrize("far", [0.1, 0.01, 1e-4])
def test_few_scores_give_a_threshold_that_is_safe_and_not_absurd(count, far):
    rng = np.random.default_rng(0)
    thresholds = [Calibration.fit(rng.normal(size=count)).threshold(far) for _ in range(200)]
    assert np.median(norm.sf(thresholds)) <= 1.1 * far
    assert np.median(thresholds) < norm.isf(far) + 1


def test_many_scores_of_any_shape_give_their_own_quantile():
    scores = np.random.default_rng(0).exponential(size=100_000)
    calibration = Calibration.fit(scores)
    for far in (0.3, 0.01, 0.001):
        assert 0.97 * far < np.mean(scores >= calibration.threshold(far)) <= far


def test_a_smaller_rate_never_lowers_the_threshold():
    calibration = Calibration.fit(np.random.default_rng(0).standard_t(2, 40))
    thresholds = [calibration.threshold(far) for far in np.geomspace(0.999, 1e-12, 500)]
    assert np.isfinite(thresholds).all() and (np.diff(thresholds) >= 0).all()


def test_equal_scores_are_all_rejected():
    assert Calibration.fit(np.ones(8)).threshold(0.01) > 1


def test_the_rate_per_speaker_adds_up_to_the_one_asked_for():
    assert 1 - (1 - far_per_speaker(0.01, 2000)) ** 2000 == pytest.approx(0.01)


def test_a_ceiling_lowers_no_threshold_that_is_under_it_and_keeps_their_order():
    fitted = Calibration.fit(np.random.default_rng(0).normal(size=500))
    held = fitted.held_to(2.0, far=0.001)
    assert held.threshold(0.001) == pytest.approx(2.0)
    assert held.threshold(0.1) == fitted.threshold(0.1) < 2
    thresholds = [held.threshold(far) for far in np.geomspace(0.9, 1e-9, 200)]
    assert (np.diff(thresholds) >= 0).all() and thresholds[-1] > 4


def test_few_people_may_tighten_a_shipped_threshold_but_hardly_loosen_it():
    scores = np.random.default_rng(0).normal(size=500)
    few, many = (Calibration.fit(scores, people) for people in (3, 500))
    fitted = few.threshold(0.01)
    assert few.blended(0.01, fitted - 5) == fitted
    assert few.blended(0.01, fitted + 5) > fitted + 4
    assert many.blended(0.01, fitted + 5) < fitted + 0.3

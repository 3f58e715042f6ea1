import numpy as np
import pytest
from scipy import stats

from asmlip.metrics.rates import Trials, sign_flip_test


def rate(errors):
    """The rate of a speakers × trials array."""
    speakers = np.repeat(np.arange(len(errors)), errors.shape[1])
    return Trials.of(speakers, speakers, len(errors)).rate(errors.ravel())


@pytest.mark.parametrize("count", [0, 3, 40])
def test_trials_that_name_nobody_get_the_exact_binomial_interval(count):
    nobody = np.zeros(40, int)
    found = Trials.of(nobody, nobody, 0).rate(np.arange(40) < count)
    assert (found.low, found.high) == pytest.approx(stats.binomtest(count, 40).proportion_ci())


def test_no_errors_is_not_certainty_however_often_the_same_people_are_tried():
    few, many = rate(np.zeros((10, 24), bool)), rate(np.zeros((10, 24_000), bool))
    assert few.low == 0 and few.high > many.high > 0.05
    assert rate(np.zeros((240, 1), bool)).high == pytest.approx(1 - 0.025 ** (1 / 240))


def test_errors_of_one_person_say_less_than_errors_spread_over_all():
    one, spread = np.zeros((2, 10, 10), bool)
    one[0], spread[:, 0] = True, True
    assert rate(one).value == rate(spread).value == 0.1
    assert rate(one).high == pytest.approx(stats.binomtest(1, 10).proportion_ci().high)
    assert rate(spread).high < 0.27


@pytest.mark.parametrize("truth", [0.02, 0.2])
@pytest.mark.parametrize("correlation", [0.01, 0.2, 0.4])
def test_intervals_cover_the_truth_when_people_differ(truth, correlation):
    random, size = np.random.default_rng(0), 1 / correlation - 1
    own = random.beta(truth * size, (1 - truth) * size, (300, 12, 1))
    found = map(rate, random.random((300, 12, 20)) < own)
    assert np.mean([r.low <= truth <= r.high for r in found]) >= 0.93


def test_false_accept_intervals_cover_when_some_people_are_easy_to_imitate():
    random = np.random.default_rng(0)
    speakers, claimed = np.repeat(np.nonzero(~np.eye(15, dtype=bool)), 6, axis=1)
    trials = Trials.of(speakers, claimed, 15)
    found = [
        trials.rate(random.random(len(claimed)) < random.beta(0.5, 4.5, 15)[claimed])
        for _ in range(200)
    ]
    assert np.mean([r.low <= 0.1 <= r.high for r in found]) >= 0.92


@pytest.mark.parametrize(("count", "tolerance"), [(8, 1e-12), (16, 0.01)])
def test_the_paired_test_agrees_with_scipy(count, tolerance):
    differences = np.random.default_rng(2).normal(0.4, size=count)
    expected = stats.permutation_test(
        [differences], np.sum, permutation_type="samples", n_resamples=np.inf
    )
    assert sign_flip_test(differences) == pytest.approx(expected.pvalue, abs=tolerance)
    assert sign_flip_test(np.zeros(count)) == 1

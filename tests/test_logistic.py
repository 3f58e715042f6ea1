import numpy as np
import pytest

from asmlip.logistic import fit_logistic


def test_the_weights_give_the_true_likelihood_ratio_whatever_the_prior():
    rng, true = np.random.default_rng(0), np.arange(200_000) < 20_000
    scores = rng.normal(size=len(true)) + 2 * true  # so the log ratio is 2 × score − 2
    weights = fit_logistic(np.c_[scores, np.ones(len(true))], true, 0)
    assert weights == pytest.approx([2, -2], abs=0.05)


def test_a_penalty_keeps_separable_trials_finite():
    [weight] = fit_logistic(np.array([[1.0], [-1.0]]), np.array([True, False]), 0.1)
    assert 0.1 * weight == pytest.approx(1 / (1 + np.exp(weight)))

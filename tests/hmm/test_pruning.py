"""Pruned scores against a plain log-domain recursion over every state and frame."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

import hmm
from hmm import kernels, pruning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

STATES, MIXTURES, DIMENSIONS = 6, 9, 12


def plain_score(model, frames, method):
    join = np.max if method == "viterbi" else np.logaddexp.reduce
    with np.errstate(divide="ignore"):
        start, steps, weights = map(np.log, (model.start, model.transitions, model.weights))
        end = np.log(model.end) if model.end.any() else 0
    squares = (frames[:, None, None] - model.means) ** 2 / model.variances
    emissions = logsumexp(weights - (squares + np.log(2 * np.pi * model.variances)).sum(-1) / 2, -1)
    alpha = start + emissions[0]
    for emission in emissions[1:]:
        alpha = join(alpha[:, None] + steps, axis=0) + emission
    return join(alpha + end)


def speakers(rng, topology, tied=True):
    """Four models whose even states are nearly one Gaussian, so that the bounds' slack is used."""
    means = rng.normal(0, 2, (STATES, MIXTURES, DIMENSIONS))
    means[::2] = means[::2, :1] + 0.01 * means[::2]
    weights = rng.dirichlet(np.full(MIXTURES - 1, 5), STATES)
    parent = hmm.HMM(
        **topology._asdict(),
        weights=np.column_stack([np.zeros(STATES), weights]),
        means=means,
        variances=rng.uniform(0.7, 1.4, DIMENSIONS if tied else means.shape),
    )
    return hmm.variants(parent, means=means + rng.normal(0, 0.1, (4, 1, 1, DIMENSIONS)))


def with_skips(exits):
    arcs = np.triu(np.ones((STATES + 1, STATES + 1)))[:-1, : STATES + exits]
    arcs /= arcs.sum(axis=1, keepdims=True)
    return hmm.Topology(np.full(STATES, 1 / STATES), arcs[:, :STATES], arcs[:, -1] * exits)


def utterance(rng, model, states):
    return rng.normal(model.means[states, rng.integers(1, MIXTURES, len(states))])


@pytest.fixture
def skipped(monkeypatch):
    """Collect the share of each pruned sequence's densities that were skipped."""
    shares, emissions = [], pruning.Pruner.emissions

    def watched(*arguments):
        found = emissions(*arguments)
        if found is not None:
            shares.append(np.mean(found == kernels.IMPOSSIBLE))
        return found

    monkeypatch.setattr(pruning.Pruner, "emissions", watched)
    return shares


@pytest.mark.parametrize("method", ["viterbi", "forward"])
@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("topology", [hmm.left_right(STATES), with_skips(1), with_skips(0)])
def test_pruned_scores_are_exact_and_each_row_stands_alone(topology, tied, method, skipped):
    rng = np.random.default_rng(0)
    models, in_order = speakers(rng, topology, tied), np.arange(STATES).repeat(22)
    paths = [in_order, in_order[::-1], rng.permutation(in_order), in_order[::9], in_order.repeat(3)]
    sequences = [utterance(rng, models[0], path) for path in paths]
    for size in (30, 1e6, 1e40):
        sequences.append(sequences[0].copy())
        sequences[-1][70, 0] = size
    scores = hmm.score(models, sequences, method)
    assert len(skipped) == 5 and skipped[0] > 0.7
    expected = [[plain_score(model, frames, method) for model in models] for frames in sequences]
    assert_allclose(scores, expected, rtol=1e-12)
    assert_array_equal(np.vstack([hmm.score(models, [one], method) for one in sequences]), scores)


@pytest.mark.parametrize("method", ["viterbi", "forward"])
def test_a_path_that_loses_on_its_greatest_gaussians_but_wins_on_their_sums_is_kept(
    method, skipped
):
    """State 0 is nine equal Gaussians, so its greatest is a ninth of its density."""
    means = 10.0 * np.arange(STATES)[:, None, None].repeat(MIXTURES, axis=1)
    weights = np.eye(MIXTURES)[np.zeros(STATES, int)]
    weights[0] = 1 / MIXTURES
    model = hmm.HMM(**hmm.left_right(STATES)._asdict(), weights=weights, means=means, variances=1)
    frames = np.r_[0, np.full(200, 4.9), 10, 20, 30, 40, 50][:, None]
    scores = hmm.score([model] * 3, [frames], method)
    assert skipped
    assert_allclose(scores, plain_score(model, frames, method), rtol=1e-12)


def test_models_that_go_back_or_whose_states_are_alike_are_not_pruned(skipped):
    rng = np.random.default_rng(1)
    ergodic, model = speakers(rng, hmm.ergodic(STATES)), speakers(rng, hmm.left_right(STATES))[0]
    alike = [dataclasses.replace(model, means=model.means / 100)] * 3
    frames = utterance(rng, model, np.arange(STATES).repeat(22))
    for models in (ergodic, alike):
        assert_allclose(
            hmm.score(models, [frames])[0, 0], plain_score(models[0], frames, "viterbi")
        )
    assert not skipped


def test_a_length_that_no_path_has_is_refused_also_when_pruning(skipped):
    rng, rigid = np.random.default_rng(2), np.eye(STATES + 1, k=1)
    models = speakers(rng, hmm.Topology(np.eye(STATES)[0], rigid[:-1, :-1], rigid[:-1, -1]))
    with pytest.raises(ValueError, match="no path through model"):
        hmm.score(models, [rng.normal(size=(130, DIMENSIONS))])
    assert skipped

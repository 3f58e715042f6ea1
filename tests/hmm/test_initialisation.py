import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmm

NOISE = np.random.default_rng(0).normal(size=(30, 3))
AWKWARD = {
    "one sequence of 6 frames": [NOISE[:6]],
    "a constant feature": [NOISE * [1, 0, 0] + [0, 0, 1234.1]],
    "identical frames": [np.ones((9, 3))],
    "repeated frames": [NOISE[:5].repeat(7, axis=0)],
    "fewer frames than mixtures": [NOISE[:4]],
    "a last state visited once": [np.vstack([NOISE, [[50, 50, 50]]])],
    "float32": [(NOISE + 1000).astype(np.float32)],
    "tiny and huge scales": [NOISE * [1e-12, 1, 1e12]],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("states", [4, hmm.ergodic(4)], ids=["left-right", "ergodic"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gives_a_finite_model_that_scores_any_length(case, states, tied):
    model = hmm.fit(AWKWARD[case], states=states, tied_variances=tied)
    assert all(np.isfinite(value).all() for value in model.to_arrays().values())
    assert model.tied_variances or not tied
    assert np.isfinite(hmm.score(model, [*AWKWARD[case], NOISE, NOISE[:4]])).all()


def test_the_first_segmentation_is_linear():
    ramp = np.arange(12.0)[:, None]
    model = hmm.initialise([ramp], states=3, mixtures=1, iterations=0)
    assert_allclose(model.means.ravel(), [1.5, 5.5, 9.5])
    assert_allclose([*np.diag(model.transitions), model.end[-1]], [0.75, 0.75, 0.75, 0.25])


def test_viterbi_alignment_moves_the_boundaries_and_k_means_finds_the_components():
    steps = np.r_[np.tile([0, 2], 12), np.tile([20, 23], 7)][:, None]
    model = hmm.initialise([steps], states=2, mixtures=2)
    assert_allclose(np.sort(model.means[..., 0]), [[0, 2], [20, 23]], atol=1e-9)


def test_fit_recovers_an_ergodic_source():
    truth = hmm.HMM(
        start=[0.5, 0.5],
        transitions=[[0.9, 0.1], [0.3, 0.7]],
        weights=[[1], [1]],
        means=[[[0]], [[4]]],
        variances=[[[1]], [[2]]],
    )
    frames = hmm.sample(truth, frames=3000, seed=0).frames
    model = hmm.fit([frames], states=hmm.ergodic(2), mixtures=1, iterations=20)
    order = model.means.ravel().argsort()
    assert_allclose(model.transitions[order][:, order], truth.transitions, atol=0.04)
    assert_allclose(model.means[order], truth.means, atol=0.15)
    assert_allclose(model.variances[order], truth.variances, rtol=0.15)


def test_a_topology_with_skips_takes_sequences_shorter_than_its_states():
    skips = hmm.Topology([1, 0, 0], [[0.4, 0.3, 0.3], [0, 0.5, 0.5], [0, 0, 0.5]], [0, 0, 0.5])
    model = hmm.fit([NOISE[:2], NOISE], states=skips)
    assert np.array_equal(model.transitions > 0, np.array(skips.transitions) > 0)


def test_the_same_seed_gives_the_same_model():
    assert hmm.fit([NOISE], seed=3) == hmm.fit([NOISE], seed=3) != hmm.fit([NOISE], seed=4)


def test_fit_keeps_to_the_floors_that_it_is_given():
    for iterations in (0, 3):
        model = hmm.fit(
            [NOISE], iterations=iterations, variance_floor=[5, 6, 7], probability_floor=0.3
        )
        assert_allclose(model.variances.min(axis=(0, 1)), [5, 6, 7])
        assert model.weights.min() == 0.3


@pytest.mark.parametrize("verb", [hmm.initialise, hmm.fit])
@pytest.mark.parametrize(
    ("name", "value"), [("variance_floor", 0), ("variance_floor", 1e81), ("probability_floor", 1)]
)
def test_an_impossible_floor_is_named(verb, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        verb([NOISE], **{name: value})


def test_a_bad_sequence_or_size_is_named():
    with pytest.raises(ValueError, match=r"Sequence 1 has 3 frames: it is too short .* at least 4"):
        hmm.fit([NOISE, NOISE[:3]])
    with pytest.raises(ValueError, match="mixtures must be at least 1, got 0"):
        hmm.fit([NOISE], mixtures=0)

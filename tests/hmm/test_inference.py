import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmm


@pytest.mark.parametrize("scale", [2, 100], ids=["near", "impostor"])
@pytest.mark.parametrize("seed", range(4))
def test_path_and_posteriors_equal_the_enumeration(random_model, all_paths, topology, scale, seed):
    model = random_model(seed, topology=topology)
    frames = np.random.default_rng(seed).normal(scale=scale, size=(3 + seed, 2))
    truth = all_paths(model, frames)
    path, found = hmm.decode(model, frames), hmm.posteriors(model, frames)
    assert_array_equal(path.states, truth.path)
    assert_allclose([path.log_likelihood, found.log_likelihood], [truth.viterbi, truth.forward])
    for name in ("states", "components", "transitions"):
        assert_allclose(getattr(found, name), getattr(truth, name), atol=1e-10)


@pytest.mark.parametrize("verb", [hmm.decode, hmm.posteriors])
def test_a_short_sequence_is_refused(random_model, verb):
    with pytest.raises(ValueError, match=r"has 1 frame: it is too short .* at least 3"):
        verb(random_model(0), np.zeros((1, 2)))


def test_samples_have_the_durations_and_moments_of_the_model():
    model = hmm.HMM(
        start=[1, 0],
        transitions=[[0.75, 0.25], [0, 0.5]],
        end=[0, 0.5],
        weights=[[0.2, 0.8], [1, 0]],
        means=[[[0], [5]], [[-3], [99]]],
        variances=4,
    )
    rng = np.random.default_rng(0)
    frames, states = map(
        np.concatenate, zip(*(hmm.sample(model, seed=rng) for _ in range(600)), strict=True)
    )
    assert_allclose(np.bincount(states) / 600, [4, 2], rtol=0.1)
    assert_allclose([frames[states == 0].mean(), frames[states == 1].mean()], [4, -3], atol=0.2)
    assert_allclose([frames[states == 0].var(), frames[states == 1].var()], [8, 4], rtol=0.12)


def test_a_sample_of_given_length_is_a_possible_path(random_model):
    model = random_model(0)
    assert hmm.sample(model, frames=3, seed=0).states.tolist() == [0, 1, 2]
    one, again = (hmm.sample(model, frames=50, seed=1) for _ in range(2))
    assert one.frames.shape == (50, 2) and one.states[-1] == 2 and np.diff(one.states).min() == 0
    assert_array_equal(one.frames, again.frames)
    with pytest.raises(ValueError, match="too short"):
        hmm.sample(model, frames=2)


def test_a_model_without_an_exit_asks_for_a_length(random_model):
    with pytest.raises(ValueError, match="Pass frames="):
        hmm.sample(random_model(0, topology="open"))

import itertools

import numpy as np
import pytest

import hmm


@pytest.mark.parametrize("seed", range(10))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    scores, start, steps = rng.normal(0, 3, (5, 3)), rng.random(3), rng.random((3, 3))
    steps[0, 2] = 0
    scores[2, 1] = -np.inf

    def total(path):
        with np.errstate(divide="ignore"):
            arcs = np.log(start[path[0]]) + np.log(steps[path[:-1], path[1:]]).sum()
        return arcs + scores[range(5), path].sum()

    best = max(itertools.product(range(3), repeat=5), key=total)
    found = hmm.viterbi(scores, start, steps)
    assert tuple(found.states) == best
    assert found.log_likelihood == pytest.approx(total(best))


@pytest.mark.parametrize(
    ("scores", "start", "steps", "cause"),
    [
        ([[np.nan]], [1], [[1]], "NaN"),
        ([0, 1], [1], [[1]], r"\(T, S\)"),
        ([[0, 0]], [1], [[1]], "for 2 states"),
        ([[0]], [-1], [[1]], "0 or more"),
        ([[0], [0]], [1], [[0]], "No path"),
    ],
)
def test_viterbi_refuses_what_it_cannot_decode(scores, start, steps, cause):
    with pytest.raises(ValueError, match=cause):
        hmm.viterbi(scores, start, steps)

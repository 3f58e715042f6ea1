"""Random models, and the slow, obvious twin of every kernel: a sum over all state paths."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp

import hmm


def _random_model(seed, states=3, mixtures=2, dimensions=2, topology="left-right", tied=False):
    rng = np.random.default_rng(seed)
    allowed = np.ones((states + 1, states + 1), bool)  # the last row starts, the last column ends
    if topology == "left-right":
        allowed = np.eye(states + 1, dtype=bool) | np.roll(np.eye(states + 1, dtype=bool), 1, 1)
    elif topology == "open":
        allowed[:, -1] = False
    elif topology == "sparse":
        allowed = rng.random(allowed.shape) < 0.4
        allowed[-1, 0] = allowed[0, 0] = allowed[0, -1] = allowed[1:-1, 0] = True
    allowed[-1, -1] = False
    arcs = allowed * rng.uniform(0.2, 1, allowed.shape)
    arcs /= arcs.sum(axis=1, keepdims=True)
    shape = (states, mixtures, dimensions)
    return hmm.HMM(
        start=arcs[-1, :-1],
        transitions=arcs[:-1, :-1],
        end=arcs[:-1, -1],
        weights=rng.dirichlet(np.full(mixtures, 3), states),
        means=rng.normal(scale=2, size=shape),
        variances=np.linspace(0.5, 2, dimensions) if tied else rng.uniform(0.5, 2, shape),
    )


def _all_paths(model, frames):
    with np.errstate(divide="ignore"):
        start, steps, weights = map(np.log, (model.start, model.transitions, model.weights))
        end = np.log(model.end) if model.end.any() else np.zeros(model.states)
    squares = (frames[:, None, None] - model.means) ** 2 / model.variances
    components = weights - (squares + np.log(2 * np.pi * model.variances)).sum(axis=-1) / 2
    emissions, times = logsumexp(components, axis=-1), np.arange(len(frames))
    paths = np.array(list(itertools.product(range(model.states), repeat=len(frames))))
    scores = start[paths[:, 0]] + steps[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    scores += emissions[times, paths].sum(axis=1) + end[paths[:, -1]]
    shares, visits = np.exp(scores - logsumexp(scores)), np.eye(model.states)[paths]
    states = np.einsum("p,pts->ts", shares, visits)
    return SimpleNamespace(
        forward=logsumexp(scores),
        viterbi=scores.max(),
        path=paths[scores.argmax()],
        states=states,
        components=states[..., None] * np.exp(components - emissions[..., None]),
        transitions=np.einsum("p,pti,ptj->ij", shares, visits[:, :-1], visits[:, 1:]),
    )


@pytest.fixture(scope="session")
def random_model():
    return _random_model


@pytest.fixture(scope="session")
def all_paths():
    return _all_paths


@pytest.fixture(params=["left-right", "ergodic", "open", "sparse"])
def topology(request):
    return request.param

"""One model and one sequence: the best path, posteriors and sampling."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm import distant, gaussians, kernels
from hmm.model import HMM, Array, exits
from hmm.sequences import as_sequences, joined, require_paths


class Alignment(NamedTuple):
    states: Array  # (T,) the most likely state path
    log_likelihood: float  # of the frames and that path


class Posteriors(NamedTuple):
    states: Array  # (T, S) the probability of each state at each frame
    components: Array  # (T, S, M) the same for each Gaussian
    transitions: Array  # (S, S) how often each transition is expected to be taken
    log_likelihood: float


class Sample(NamedTuple):
    frames: Array  # (T, D)
    states: Array  # (T,)


def decode(model: HMM, sequence: ArrayLike) -> Alignment:
    """Return the Viterbi path of a (T, D) sequence."""
    return align(model, *joined(as_sequences([sequence], model.dimensions)))


def align(model: HMM, frames: Array, bounds: Array) -> Alignment:
    """Return the Viterbi paths of `joined` sequences end to end, and the sum of their scores."""
    arcs = log2_arcs(model)
    densities, reference = _densities(model, arcs, frames, bounds)
    path, scores = kernels.best_paths(np.logaddexp2.reduce(densities, axis=1), bounds, arcs)
    require_paths(scores, bounds[1:] - bounds[:-1], model)
    return Alignment(path, float((reference + scores.sum()) * gaussians.LN2))


def posteriors(model: HMM, sequence: ArrayLike) -> Posteriors:
    """Return the occupancies of a (T, D) sequence, by the forward-backward algorithm."""
    frames, bounds = joined(as_sequences([sequence], model.dimensions))
    arcs = log2_arcs(model)
    occupancy, reference = _densities(model, arcs, frames, bounds)
    scores, counts = kernels.forward_backward(occupancy, bounds, arcs)
    require_paths(scores, bounds[1:], model)
    components = occupancy.transpose(2, 0, 1)
    log_likelihood = float((reference + scores[0]) * gaussians.LN2)
    return Posteriors(components.sum(axis=2), components, counts[:-1, :-1], log_likelihood)


def sample(
    model: HMM, *, frames: int | None = None, seed: int | np.random.Generator | None = None
) -> Sample:
    """Draw one sequence. It runs until the model exits, or is conditioned to have ``frames``."""
    rng = np.random.default_rng(seed)
    path = _path_until_exit(model, rng) if frames is None else _path_of_length(model, frames, rng)
    chosen = path, np.array([_draw(model.weights[state], rng) for state in path])
    return Sample(rng.normal(model.means[chosen], np.sqrt(model.variances[chosen])), path)


def arc_matrix(start: Array, transitions: Array, end: Array) -> Array:
    """Return (..., S + 1, S + 1) transitions, with ``start`` the last row, ``end`` last column."""
    arcs = np.zeros((*start.shape[:-1], *(start.shape[-1] + 1,) * 2))
    arcs[..., :-1, :-1], arcs[..., -1, :-1], arcs[..., :-1, -1] = transitions, start, end
    return arcs


def log2_arcs(model: HMM) -> Array:
    """Return the model's `arc_matrix` as the kernels take it."""
    return gaussians.log2(arc_matrix(model.start, model.transitions, exits(model.end)))


def log2_densities(
    weights: Array, means: Array, variances: Array, frames: Array, finder: distant.PathFinder
) -> tuple[Array, Array]:
    """Return log2(weight × density) as (..., T), and the reference (T,) taken from each frame's.

    weights: (...), means and variances: (..., D), with at least one axis before D.
    """
    centre = frames.mean(axis=0)
    offsets = means - centre
    if gaussians.too_far(kernels.extent(frames, centre), offsets[None], variances).any():
        return distant.relative_densities(weights, means, variances, frames, finder)
    rows = gaussians.coefficients(weights, offsets, variances, tied=False)
    expanded, _ = kernels.expand(frames, np.array([0, len(frames)]), centre, False)
    densities = rows.reshape(-1, rows.shape[-1]) @ expanded.T
    return densities.reshape(*weights.shape, -1), np.zeros(len(frames))


def _densities(model: HMM, arcs: Array, frames: Array, bounds: Array) -> tuple[Array, float]:
    """Return log2(weight × density) as (S, M, T), and what to add to every path's sum of them."""
    densities, reference = log2_densities(
        model.weights, model.means, model.variances, frames, distant.path_finder(arcs, bounds)
    )
    return densities, reference.sum()


def _draw(odds: Array, rng: np.random.Generator) -> int:
    return int(rng.choice(len(odds), p=odds / odds.sum()))


def _path_until_exit(model: HMM, rng: np.random.Generator) -> Array:
    can_exit = model.end > 0
    for _ in range(model.states):
        can_exit |= model.transitions[:, can_exit].any(axis=1)
    arcs = arc_matrix(model.start, model.transitions, model.end)
    path, state = [], model.states
    while (state := _draw(arcs[state], rng)) < model.states:
        if not can_exit[state]:
            raise ValueError(f"The model never exits from state {state}. Pass frames=.")
        path.append(state)
    return np.array(path)


def _path_of_length(model: HMM, frames: int, rng: np.random.Generator) -> Array:
    if frames < 1:
        raise ValueError(f"frames must be at least 1, got {frames}.")
    steps = gaussians.log2(model.transitions)
    ends_in_time = [gaussians.log2(exits(model.end))]
    while len(ends_in_time) < frames:
        ends_in_time.append(np.logaddexp2.reduce(steps + ends_in_time[-1], axis=1))
    path, step = [], gaussians.log2(model.start)
    require_paths((step + ends_in_time[-1]).max(keepdims=True), np.array([frames]), model)
    for ahead in reversed(ends_in_time):
        path.append(_draw(np.exp2(step + ahead - (step + ahead).max()), rng))
        step = steps[path[-1]]
    return np.array(path)

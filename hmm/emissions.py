"""Decoding with likelihoods that come from somewhere else, such as a classifier."""

import numpy as np
from numpy.typing import ArrayLike

from hmm import gaussians, kernels
from hmm.inference import Alignment, arc_matrix
from hmm.masks import unmasked


def viterbi(log_likelihoods: ArrayLike, start: ArrayLike, transitions: ArrayLike) -> Alignment:
    """Return the best path for (T, S) natural log-likelihoods. It may end in any state.

    ``start`` (S,) and ``transitions`` (S, S) are probabilities, or any weights of 0 or more.

    >>> viterbi([[0, -1], [-5, 0]], [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]).states
    array([1, 1])
    """
    scores = np.array(unmasked(log_likelihoods, "log_likelihoods"), float)
    first, steps = np.array(start, float), np.array(transitions, float)
    if scores.ndim != 2 or not scores.size or not (scores < np.inf).all():
        raise ValueError(f"log_likelihoods must be (T, S) with no NaN or +inf, got {scores.shape}.")
    states = scores.shape[1]
    if (first.shape, steps.shape) != ((states,), (states, states)):
        raise ValueError(
            f"start and transitions must be for {states} states, got {first.shape}, {steps.shape}."
        )
    arcs = arc_matrix(first, steps, np.ones(states))
    if not ((arcs >= 0) & (arcs < np.inf)).all():
        raise ValueError("start and transitions must be finite, and 0 or more.")
    emissions = np.ascontiguousarray(scores.T / gaussians.LN2)
    path, total = kernels.best_paths(emissions, np.array([0, len(scores)]), gaussians.log2(arcs))
    if total[0] < kernels.IMPOSSIBLE / 2:
        raise ValueError("No path has a probability above 0.")
    return Alignment(path, float(total[0] * gaussians.LN2))

"""The compiled recursions over a sparse graph of states. They trust their arguments.

A graph's nodes are its N emitting states, then its junctions, which emit nothing. An arc into a
state takes a frame. An arc into a junction takes none, and comes from a state or an earlier
junction. Paths run from the first junction to the last. Probabilities are base-2 logarithms.
"""

from typing import NamedTuple

import numpy as np

from hmm.compiling import kernel
from hmm.model import Array

_NEGLIGIBLE = -300.0  # smaller powers of two count as zero, which keeps out slow subnormal numbers

_kernel = kernel(error_model="numpy")


class Graph(NamedTuple):
    """A arcs, in the order of the nodes that they lead to."""

    columns: Array  # (N,) each state's column of the emissions; a repeated word's states share them
    bounds: Array  # (nodes + 1,) where the arcs into each node start in A, and where the last end
    sources: Array  # (A,) nodes
    weights: Array  # (A,)


@_kernel
def forward(graph: Graph, emissions: Array, best: bool, alpha: Array) -> Array:
    """Return (T + 1,) the score of the first t frames: of all paths, or of the ``best``.

    emissions: (T, columns).
    alpha: (T + 1, nodes) receives every node's score after t frames. Two rows do for scores alone.
    """
    columns, bounds, sources, weights = graph
    states, scores = len(columns), np.empty(len(emissions) + 1)
    alpha[0] = -np.inf
    alpha[0, states] = 0.0
    for t in range(len(scores)):
        now, before = t % len(alpha), (t - 1) % len(alpha)
        for node in range(0 if t else states + 1, len(bounds) - 1):
            row = before if node < states else now
            peak = -np.inf
            for arc in range(bounds[node], bounds[node + 1]):
                peak = max(peak, alpha[row, sources[arc]] + weights[arc])
            if not best and peak > -np.inf:
                total = 0.0
                for arc in range(bounds[node], bounds[node + 1]):
                    total += _fraction(alpha[row, sources[arc]] + weights[arc] - peak)
                peak += np.log2(total)
            alpha[now, node] = peak + emissions[t - 1, columns[node]] if node < states else peak
        scores[t] = alpha[now, -1]
    return scores


@_kernel
def trace_back(graph: Graph, alpha: Array) -> tuple[Array, Array, Array]:
    """Return the best path from Viterbi's ``alpha``, which must have reached the last junction.

    The arrays are (T,): each frame's state, the arc into it, and the arc by which the path then
    leaves for a junction, or -1 if it does not.
    """
    columns, bounds, sources, weights = graph
    t, node = len(alpha) - 1, alpha.shape[1] - 1
    path, arrivals, departures = np.empty(t, np.int64), np.empty(t, np.int64), np.full(t, -1)
    while t > 0:
        emits = node < len(columns)
        scores, chosen = alpha[t - 1 if emits else t], bounds[node]
        for arc in range(bounds[node] + 1, bounds[node + 1]):
            if scores[sources[arc]] + weights[arc] > scores[sources[chosen]] + weights[chosen]:
                chosen = arc
        if emits:
            t -= 1
            path[t], arrivals[t] = node, chosen
        else:
            departures[t - 1] = chosen
        node = sources[chosen]
    return path, arrivals, departures


@_kernel
def backward(graph: Graph, alpha: Array, occupancy: Array) -> Array:
    """Add state posteriors to ``occupancy`` (T, columns), and return the arcs' expected uses.

    As in `kernels.forward_backward`, a node's posterior is shared among the nodes that lead to it,
    as they contributed to its α. So a frame's posteriors sum to 1 whatever the rounding.
    """
    columns, bounds, sources, weights = graph
    states, nodes = len(columns), alpha.shape[1]
    counts, shares = np.zeros(len(sources)), np.empty(len(sources))
    posteriors = np.zeros((2, nodes))  # of this frame and the one before, by turns
    posteriors[(len(alpha) - 1) % 2, -1] = 1.0
    for t in range(len(alpha) - 1, 0, -1):
        for node in range(nodes - 1, -1, -1):
            posterior, posteriors[t % 2, node] = posteriors[t % 2, node], 0.0
            if posterior < 2.0**_NEGLIGIBLE:
                continue
            row = t
            if node < states:
                row = t - 1
                occupancy[row, columns[node]] += posterior
            peak, total = -np.inf, 0.0
            for arc in range(bounds[node], bounds[node + 1]):
                peak = max(peak, alpha[row, sources[arc]] + weights[arc])
            for arc in range(bounds[node], bounds[node + 1]):
                shares[arc] = _fraction(alpha[row, sources[arc]] + weights[arc] - peak)
                total += shares[arc]
            for arc in range(bounds[node], bounds[node + 1]):
                share = posterior * shares[arc] / total
                counts[arc] += share
                posteriors[row % 2, sources[arc]] += share
    return counts


@_kernel
def _fraction(gap: float) -> float:
    if gap == 0:
        return 1.0
    return np.exp2(gap) if gap > _NEGLIGIBLE else 0.0

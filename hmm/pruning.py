"""Scoring left-right models of many mixtures without the densities that provably do not matter.

A path through such a model is in each state for a short span of the frames. A product in single
precision, with no exponentials, gives each state's greatest Gaussian, and its density is at most
M times that. These bounds show in which frames a state can be on a path that counts, and only those
get exact densities. Unlike a beam search, this never loses a path that would change the score.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hmm import kernels
from hmm.compiling import kernel
from hmm.model import Array

_LEAST_FRAMES_A_STATE = 20
_LEAST_SEPARATION = 3.0  # of neighbouring states, as a multiple of the bounds' slack

_FRAMES_AT_ONCE = 320
_MOST_CELLS = 2**21  # frames × lanes, since a whole sequence's bounds are held
_LOST = 55  # all the paths that are left out sum to less than 2**-55 of the best
_LARGEST = 1e15  # so that single precision cannot overflow

_kernel = kernel(error_model="numpy", fastmath={"nnan", "ninf", "nsz"})


@dataclass(frozen=True)
class Pruner:
    """K models, whose states lie side by side in L = S·K lanes as for `kernels.advance`."""

    exact: Array  # (S, M·K, W) coefficients for expanded frames of width W
    coarse: Array  # (M, W, L) the same in single precision
    rounding: Array  # (W,) times a frame's absolute values, this bounds the coarse product's error
    steps: Array  # (B,) how many lanes each diagonal of the transitions leads on
    arcs: Array  # (2 + B, L) log2: the start, the exit, then those diagonals by target lane

    @classmethod
    def of(cls, coefficients: Array, means: Array, shifts: Array, arcs: Array) -> Self | None:
        """Return a pruner, or None for models that it would not suit.

        coefficients: (K, S, M, W), means: (S·M, W) the first model's as expanded frames.
        shifts, arcs: from `kernels.diagonals`.
        """
        models, states, mixtures, width = coefficients.shape
        lanes = models * states
        steps, log2_arcs = -shifts % lanes, np.log2(arcs[:, 0].clip(1)) + arcs[:, 1]
        if any(arcs[2 + b, 0, :step].any() for b, step in enumerate(steps)):
            return None  # a transition leads back
        peaks = (means @ coefficients[0].reshape(-1, width).T).reshape(states, mixtures, states, -1)
        peaks, first = peaks.max(axis=3), np.arange(states - 1)
        separation = np.median(peaks[first, :, first] - peaks[first, :, first + 1])
        if separation < _LEAST_SEPARATION * math.log2(mixtures):
            return None
        weighted = coefficients.min(axis=-1) > kernels.IMPOSSIBLE / 2
        largest = abs(coefficients[weighted]).max(axis=0)
        if largest.max() > _LARGEST:
            return None
        # A Gaussian of zero weight would overflow, so a copy of another takes its place.
        first_weighted = weighted.argmax(axis=2)[..., None, None]
        stand_in = np.take_along_axis(coefficients, first_weighted, axis=2)
        coarse = np.where(weighted[..., None], coefficients, stand_in)
        return cls(
            exact=np.ascontiguousarray(coefficients.transpose(1, 2, 0, 3)).reshape(
                states, -1, width
            ),
            coarse=coarse.transpose(2, 3, 1, 0)
            .astype(np.float32, order="C")
            .reshape(mixtures, width, -1),
            rounding=(width + 3) * 2.0**-24 * largest,
            steps=steps,
            arcs=log2_arcs,
        )

    def emissions(self, rows: Array, best: bool) -> Array | None:
        """Return (T, 1, L) log2 densities of one sequence's expanded frames, or None to decline.

        Those that cannot change Viterbi's score, if ``best``, or the total are `IMPOSSIBLE`.
        """
        frames, states, lanes = len(rows), len(self.exact), self.arcs.shape[1]
        if not _LEAST_FRAMES_A_STATE * states <= frames <= _MOST_CELLS // lanes:
            return None
        sizes = abs(rows)
        errors = sizes @ self.rounding
        if errors.max() > 1 or sizes.max() > _LARGEST:
            return None
        mixtures = len(self.coarse)
        peaks, single = np.empty((frames, lanes)), rows.astype(np.float32)
        for first in range(0, frames, _FRAMES_AT_ONCE):
            piece = slice(first, first + _FRAMES_AT_ONCE)
            peaks[piece] = (single[piece] @ self.coarse).max(axis=0)
        paths = math.comb(frames + states - 1, states - 1)
        margin = 1.0 if best else _LOST + math.log2(paths)
        slack = math.log2(mixtures) + 2 * errors
        spans = _spans(peaks, slack, self.steps, self.arcs, states, margin)

        emissions = np.full((frames, states, lanes // states), kernels.IMPOSSIBLE)
        for state, (first, last) in enumerate(spans.tolist()):
            if first < last:
                densities = (self.exact[state] @ rows[first:last].T).reshape(mixtures, -1)
                sums = kernels.log2_sums(densities)
                emissions[first:last, state] = sums.reshape(-1, last - first).T
        return emissions.reshape(frames, 1, lanes)


def may_pay(models: int, states: int, mixtures: int, frames: int) -> bool:
    """Whether the bounds can save more than they cost, for a sequence of ``frames``."""
    large = models >= 3 and states >= 6 and mixtures >= 8
    return large and frames >= _LEAST_FRAMES_A_STATE * states


@_kernel
def _spans(
    peaks: Array, slack: Array, steps: Array, arcs: Array, states: int, margin: float
) -> Array:
    """Return (S, 2): the range of frames in which each state may be within ``margin`` of the best.

    In any frame, the true densities differ from ``peaks`` (T, L) by amounts within ``slack`` (T,)
    of one another. So the peaks' best path is lowered by the slack, and whatever still cannot come
    within the margin of it is truly further behind.
    """
    frames, lanes = peaks.shape
    models, delta = lanes // states, np.empty((frames, lanes))
    least = np.empty(lanes)  # what a path of each lane's model must score
    _viterbi(peaks, steps, arcs, delta)
    for k in range(models):
        lane = k + models * np.argmax(delta[-1, k::models] + arcs[1, k::models])
        least[k::models] = delta[-1, lane] + arcs[1, lane] - slack.sum() - margin
        for t in range(frames - 1, 0, -1):
            peaks[t, lane] -= slack[t]
            source, score = lane, delta[t - 1, lane] + arcs[2, lane]
            for b in range(1, len(steps)):
                if steps[b] <= lane and delta[t - 1, lane - steps[b]] + arcs[2 + b, lane] > score:
                    source = lane - steps[b]
                    score = delta[t - 1, source] + arcs[2 + b, lane]
            lane = source
        peaks[0, lane] -= slack[0]
    _viterbi(peaks, steps, arcs, delta)

    firsts, lasts = np.full(lanes, frames), np.zeros(lanes, np.int64)
    # The best way to the end: after a frame, and from it.
    ahead, onward = arcs[1].copy(), np.empty(lanes)
    for t in range(frames - 1, -1, -1):
        for i in range(lanes):
            counts = delta[t, i] + ahead[i] >= least[i]
            firsts[i], lasts[i] = t if counts else firsts[i], max(lasts[i], (t + 1) * counts)
        for i in range(lanes):
            onward[i] = ahead[i] + peaks[t, i]
            ahead[i] = onward[i] + arcs[2, i]
        for b in range(1, len(steps)):
            targets, arc = onward[steps[b] :], arcs[2 + b, steps[b] :]
            for i in range(len(targets)):
                ahead[i] = max(ahead[i], targets[i] + arc[i])
    spans = np.empty((states, 2), np.int64)
    for j in range(states):
        state = slice(j * models, (j + 1) * models)
        spans[j, 0], spans[j, 1] = firsts[state].min(), lasts[state].max()
    return spans


@_kernel
def _viterbi(peaks: Array, steps: Array, arcs: Array, delta: Array) -> None:
    """Fill ``delta`` (T, L) with the best score of each lane at each frame."""
    frames, lanes = peaks.shape
    for i in range(lanes):
        delta[0, i] = arcs[0, i] + peaks[0, i]
    for t in range(1, frames):
        before, now = delta[t - 1], delta[t]
        for i in range(lanes):
            now[i] = before[i] + arcs[2, i]
        for b in range(1, len(steps)):
            targets, arc = now[steps[b] :], arcs[2 + b, steps[b] :]
            for i in range(len(targets)):
                targets[i] = max(targets[i], before[i] + arc[i])
        for i in range(lanes):
            now[i] += peaks[t, i]

"""Densities and moments where frames and Gaussians lie too far apart to share a centre.

The matrix product of `gaussians` is quicker, but its rounding grows with the squared distance from
the centre. Here every frame is subtracted from every mean before anything is squared.
"""

from collections.abc import Callable

import numpy as np

from hmm import gaussians, kernels
from hmm.compiling import kernel
from hmm.model import Array

_CLOSE_TO_REFERENCE = 1e4  # in log2: sums of such terms keep the digits that posteriors need
_MOST_PASSES = 16  # each settles some 15 of the 160 digits that a log-density can have

_kernel = kernel(error_model="numpy")

PathFinder = Callable[[Array], Array]
"""From log2 densities (..., T) to which of all the Gaussians each frame takes on the best path."""


def densities(weights: Array, means: Array, variances: Array, frames: Array) -> Array:
    """Return log2(weight × density) as (..., T), each right to its own leading digits."""
    means, variances = _one_row_each(means, variances)
    squares = _squared_distances(frames, means, variances)
    log_densities = gaussians.log2_peaks(variances)[:, None] - squares / (2 * gaussians.LN2)
    return _weighted(weights, log_densities)


def relative_densities(
    weights: Array, means: Array, variances: Array, frames: Array, best_gaussians: PathFinder
) -> tuple[Array, Array]:
    """Return `densities` less a reference for each frame, and the references (T,).

    An outlier's log-density would round away every other term of a path's sum. So a frame's
    reference is the Gaussian that it takes on the best path, which leaves only small terms on the
    paths that matter. Finding that path suffers from the same rounding, so the two alternate.
    """
    first_guess = densities(weights, means, variances, frames)
    means, variances = _one_row_each(means, variances)
    peaks, times = gaussians.log2_peaks(variances), np.arange(len(frames))
    best = best_gaussians(first_guess)
    for _ in range(_MOST_PASSES):
        reference = best
        excess = _excess_squared_distances(frames, means, variances, reference)
        gaps = peaks[:, None] - peaks[reference] - excess / (2 * gaussians.LN2)
        relative = _weighted(weights, gaps)
        best = best_gaussians(relative)
        if abs(gaps[best, times]).max() < _CLOSE_TO_REFERENCE:
            break
    squares = (frames - means[reference]) ** 2 / variances[reference]
    return relative, peaks[reference] - squares.sum(axis=1) / (2 * gaussians.LN2)


def path_finder(arcs: Array, bounds: Array) -> PathFinder:
    """Return the `PathFinder` of one model, with the arguments of `kernels.best_paths`."""

    def best_gaussians(log_densities: Array) -> Array:
        _, mixtures, frames = log_densities.shape
        states, _ = kernels.best_paths(log_densities.max(axis=1), bounds, arcs)
        return states * mixtures + log_densities[states, :, np.arange(frames)].argmax(axis=1)

    return best_gaussians


def moments(occupancy: Array, frames: Array) -> tuple[Array, Array]:
    """Return a centre (S, M, D) for each Gaussian, and its sums of [x, 1, x²] about that centre.

    The centre is the frame with the highest ``occupancy`` (S, M, T). It is within √T deviations
    of the Gaussian's new mean, however far away other Gaussians' frames are.
    """
    shape, rows = occupancy.shape[:2], occupancy.reshape(-1, len(frames))
    centres = frames[rows.argmax(axis=1)]
    return centres.reshape(*shape, -1), _moments_about(centres, rows, frames).reshape(*shape, -1)


def _one_row_each(means: Array, variances: Array) -> tuple[Array, Array]:
    """Return the G = S·M Gaussians' means and variances, both (G, D)."""
    shape = (-1, means.shape[-1])
    return means.reshape(shape).copy(), np.broadcast_to(variances, means.shape).reshape(
        shape
    ).copy()


def _weighted(weights: Array, log_densities: Array) -> Array:
    return gaussians.log2(weights)[..., None] + log_densities.reshape(*weights.shape, -1)


@_kernel
def _squared_distances(frames: Array, means: Array, variances: Array) -> Array:
    """Return the squared Mahalanobis distances, (G, T)."""
    squares = np.empty((len(means), len(frames)))
    for t in range(len(frames)):
        for g in range(len(means)):
            total = 0.0
            for d in range(frames.shape[1]):
                total += (frames[t, d] - means[g, d]) ** 2 / variances[g, d]
            squares[g, t] = total
    return squares


@_kernel
def _excess_squared_distances(
    frames: Array, means: Array, variances: Array, reference: Array
) -> Array:
    """Return `_squared_distances` less that of each frame's ``reference`` Gaussian.

    For deviations a and b and variances u ≥ v, a²/u − b²/v = (a − b)(a + b)/u + b²(v − u)/uv.
    The frame drops out of a − b, so what the two Gaussians have in common cancels exactly.
    """
    excess = np.empty((len(means), len(frames)))
    for t in range(len(frames)):
        r = reference[t]
        for g in range(len(means)):
            total = 0.0
            for d in range(frames.shape[1]):
                a, b = frames[t, d] - means[g, d], frames[t, d] - means[r, d]
                u, v = variances[g, d], variances[r, d]
                from_narrower = b if u >= v else a
                total += (means[r, d] - means[g, d]) * (a + b) / max(u, v)
                total += from_narrower**2 * (v - u) / (u * v)
            excess[g, t] = total
    return excess


@_kernel
def _moments_about(centres: Array, occupancy: Array, frames: Array) -> Array:
    size = frames.shape[1]
    sums = np.zeros((len(centres), 2 * size + 1))
    for g in range(len(centres)):
        for t in range(len(frames)):
            share = occupancy[g, t]
            if share > 0:
                sums[g, size] += share
                for d in range(size):
                    x = frames[t, d] - centres[g, d]
                    sums[g, d] += share * x
                    sums[g, size + 1 + d] += share * x * x
    return sums

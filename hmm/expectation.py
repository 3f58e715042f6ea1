"""From frames to occupancies and their statistics: the E step, for K models of one shape."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from hmm import distant, gaussians, kernels
from hmm.estimation import Stack, Statistics, default_variance_floor
from hmm.model import HMM, Array, exits
from hmm.sequences import as_sequences, joined, require_paths


class Corpus:
    """Each model's frames, expanded once about their mean for all iterations.

    ``tied`` says that every model keeps one variance vector, so no Gaussian needs its own squares.
    """

    def __init__(self, models: list[HMM], data: list[Iterable[ArrayLike]], *, tied: bool) -> None:
        self.models, self.tied = models, tied
        self.sequences, self.rows, self.bounds = [], [], []
        means, squares, extents = [], [], []
        for index, (model, sequences) in enumerate(zip(models, data, strict=True)):
            whose = f" of model {index}"
            arrays = as_sequences(sequences, model.dimensions, whose)
            frames, bounds = joined(arrays, whose=whose)
            mean = frames.mean(axis=0)
            rows, sequence_squares = kernels.expand(frames, bounds, mean, tied)
            self.sequences.append(arrays)
            self.rows.append(rows)
            self.bounds.append(bounds)
            means.append(mean)
            squares.append(sequence_squares.sum(axis=0))
            extents.append(kernels.extent(frames, mean))
        summaries = np.array([means, squares, extents])[:, :, None, None]
        self.means, self.squares, self.extents = summaries  # each (K, 1, 1, D)
        self.lengths = np.array([len(rows) for rows in self.rows]).reshape(-1, 1, 1, 1)

    def variance_floor(self, *, pooled: bool) -> Array:
        variances = self.squares / self.lengths
        if not pooled:
            return default_variance_floor(self.means, variances)
        shares = self.lengths / self.lengths.sum()
        mean = (shares * self.means).sum(axis=0)
        variance = (shares * (variances + (self.means - mean) ** 2)).sum(axis=0)
        return default_variance_floor(mean, variance)

    def too_far(self, stack: Stack) -> Array:
        """Return for each model whether the expanded frames are too coarse for its Gaussians."""
        return gaussians.too_far(self.extents, stack.means - self.means, stack.variances)

    def expect(self, stack: Stack, far: Array) -> tuple[Statistics, Array]:
        """Return the statistics and each model's log-likelihood, by `distant` where ``far``."""
        coefficients = gaussians.coefficients(
            stack.weights, stack.means - self.means, stack.variances, tied=self.tied
        )
        arcs = stack.arcs.copy()
        arcs[:, :-1, -1] = exits(arcs[:, :-1, -1])
        arcs = gaussians.log2(arcs)
        moments, counts = np.empty_like(coefficients), np.empty_like(arcs)
        centres = np.broadcast_to(self.means, stack.means.shape).copy() if far.any() else self.means
        squares, totals = self.squares.copy(), np.empty(len(arcs))
        dimensions, width = stack.means.shape[-1], coefficients.shape[-1]
        for k, rows in enumerate(self.rows):
            if far[k]:
                frames, bounds = joined(self.sequences[k])
                finder = distant.path_finder(arcs[k], bounds)
                occupancy, reference = distant.relative_densities(
                    stack.weights[k], stack.means[k], stack.variances[k], frames, finder
                )
                totals[k], counts[k] = self._forward_backward(k, occupancy, arcs[k])
                totals[k] += reference.sum() * gaussians.LN2
                centres[k], all_moments = distant.moments(occupancy, frames)
                moments[k] = all_moments[..., :width]
                squares[k] = all_moments[..., dimensions + 1 :].sum(axis=(0, 1))
            else:
                flat = coefficients[k].reshape(-1, width) @ rows.T
                occupancy = flat.reshape(*stack.weights.shape[1:], -1)
                totals[k], counts[k] = self._forward_backward(k, occupancy, arcs[k])
                moments[k] = (flat @ rows).reshape(moments.shape[1:])
        if not self.tied:
            return Statistics.of(centres, counts, moments), totals
        totals += np.where(far, 0, gaussians.tied_term(self.squares, stack.variances).ravel())
        return Statistics.of(centres, counts, moments, squares), totals

    def _forward_backward(self, k: int, densities: Array, arcs: Array) -> tuple[float, Array]:
        """Turn model k's densities into occupancies. Return their log-likelihood and arc counts."""
        scores, counts = kernels.forward_backward(densities, self.bounds[k], arcs)
        total = scores.sum()
        if total < kernels.IMPOSSIBLE / 2:
            require_paths(scores, np.diff(self.bounds[k]), self.models[k], f" of model {k}")
        return total * gaussians.LN2, counts

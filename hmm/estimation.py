"""From occupancies to parameters: the M step that every kind of training shares.

K models of one shape are handled at once, as arrays with K on the first axis.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hmm.inference import arc_matrix
from hmm.model import HMM, LARGEST, Array, variants

PARAMETERS = ("start", "transitions", "weights", "means", "variances")
"""What training can re-estimate. ``transitions`` includes ``end``."""

PROBABILITY_FLOOR = 1e-5
_LEAST_OCCUPANCY = 1e-3  # of a frame; a component or state with less keeps its values


@dataclass(frozen=True)
class Stack:
    """The parameters of K models."""

    arcs: Array  # (K, S + 1, S + 1), see `arc_matrix`
    weights: Array  # (K, S, M)
    means: Array  # (K, S, M, D)
    variances: Array  # (K, S, M, D), or (K, 1, 1, D) if each model has one vector

    @classmethod
    def of(cls, models: Sequence[HMM]) -> Self:
        kept = slice(1 if all(model.tied_variances for model in models) else None)
        return cls(
            np.array([arc_matrix(model.start, model.transitions, model.end) for model in models]),
            np.array([model.weights for model in models]),
            np.array([model.means for model in models]),
            np.array([model.variances[kept, kept] for model in models]),
        )

    def models(self, like: HMM) -> list[HMM]:
        return variants(
            like,
            start=self.arcs[:, -1, :-1],
            transitions=self.arcs[:, :-1, :-1],
            end=self.arcs[:, :-1, -1],
            weights=self.weights,
            means=self.means,
            variances=self.variances,
        )


@dataclass(frozen=True)
class Statistics:
    """Expected counts, and occupancy-weighted sums of the frames less ``centres``."""

    centres: Array  # (K, 1, 1, D)
    arcs: Array  # (K, S + 1, S + 1)
    choices: Array  # (K, S, M) how often each component is chosen
    occupancy: Array  # (K, S, M, 1) the same, unless a prior has been added
    sums: Array  # (K, S, M, D)
    squares: Array  # (K, S, M, D), or summed to (K, 1, 1, D) if no untied variance needs them

    @classmethod
    def of(cls, centres: Array, arcs: Array, moments: Array, squares: Array | None = None) -> Self:
        """Take apart ``moments``, the product of occupancies and `kernels.expand`'s rows."""
        dimensions = centres.shape[-1]
        sums, occupancy, own_squares = np.split(moments, [dimensions, dimensions + 1], axis=-1)
        squares = own_squares if squares is None else squares
        return cls(centres, arcs, occupancy[..., 0], occupancy, sums, squares)

    def with_prior(self, prior: Stack, relevance: float) -> Self:
        """Add ``relevance`` imagined frames from ``prior`` to every Gaussian and every choice."""
        offsets = prior.means - self.centres
        return replace(
            self,
            arcs=self.arcs + relevance * prior.arcs,
            choices=self.choices + relevance * prior.weights,
            occupancy=self.occupancy + relevance,
            sums=self.sums + relevance * offsets,
            squares=self.squares + relevance * (prior.variances + offsets**2),
        )


def parameter_names(given: str | Iterable[str]) -> frozenset[str]:
    names = frozenset([given] if isinstance(given, str) else given)
    if unknown := names.difference(PARAMETERS):
        raise ValueError(
            f"There is no parameter {min(unknown)!r}. Choose from {', '.join(PARAMETERS)}."
        )
    return names


def default_variance_floor(mean: Array, variance: Array) -> Array:
    """Return a hundredth of the data's variance, as is usual with HTK."""
    constant = variance <= np.maximum((1e-12 * mean) ** 2, 100 * LARGEST**-2)
    return np.where(constant, 1e-6 * np.maximum(mean**2, 1), variance / 100)


def maximise(
    old: Stack,
    statistics: Statistics,
    *,
    update: frozenset[str],
    tie: frozenset[str],
    variance_floor: Array,
    probability_floor: float,
) -> Stack:
    """Return the most likely parameters above the floors. Those in ``tie`` pool all models."""

    def pooled(name: str, counts: Array) -> Array:
        return counts.sum(axis=0, keepdims=True) if name in tie else counts

    arcs, weights, means, variances = old.arcs.copy(), old.weights, old.means, old.variances
    for name, rows in (("start", slice(-1, None)), ("transitions", slice(-1))):
        if name in update:
            counts = pooled(name, statistics.arcs[:, rows])
            arcs[:, rows] = _probabilities(counts, arcs[:, rows], probability_floor)
    if "weights" in update:
        weights = _probabilities(pooled("weights", statistics.choices), weights, probability_floor)
    if "means" in update:
        # Tied means weigh each model's frames by its precision, which cancels if they are not.
        precisions = variances.min(axis=0) / variances if "means" in tie else 1
        occupancy = pooled("means", statistics.occupancy * precisions)
        offsets = pooled("means", statistics.sums * precisions) / np.maximum(occupancy, 1e-300)
        has_data = pooled("means", statistics.occupancy) > _LEAST_OCCUPANCY
        means = np.where(has_data, statistics.centres + offsets, means)
    if "variances" in update:
        occupancy, offsets = statistics.occupancy, means - statistics.centres
        shift = offsets * (occupancy * offsets - 2 * statistics.sums)
        if "variances" in tie:
            scatter = statistics.squares.sum(axis=(0, 1, 2)) + shift.sum(axis=(0, 1, 2))
            variances = np.broadcast_to(scatter / occupancy.sum(), statistics.centres.shape)
        else:
            estimates = (statistics.squares + shift) / np.maximum(occupancy, _LEAST_OCCUPANCY)
            variances = np.where(occupancy > _LEAST_OCCUPANCY, estimates, variances)
        variances = np.maximum(variances, variance_floor)
    return Stack(arcs, weights, means, variances)


def _probabilities(counts: Array, old: Array, floor: float) -> Array:
    """Return the most likely rows in which nothing sinks below the floor and a zero stays zero.

    Flooring and then renormalising would not be the maximum, and could lower the likelihood.
    """
    counts, floors = counts * (old > 0), np.minimum(old, floor)
    has_data = counts.sum(axis=-1, keepdims=True) > _LEAST_OCCUPANCY
    counts = np.where(has_data, counts, old)
    floored = np.zeros(counts.shape, bool)
    while True:
        spare = 1 - (floors * floored).sum(axis=-1, keepdims=True)
        total = np.maximum((counts * ~floored).sum(axis=-1, keepdims=True), 1e-300)
        rows = np.where(floored, floors, counts / total * spare)
        if (rows >= floors).all():
            return np.where(has_data, rows, old)
        floored |= rows < floors

"""Baum-Welch re-estimation and MAP adaptation, of many models in one call."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm import gaussians, kernels
from hmm.estimation import (
    PARAMETERS,
    PROBABILITY_FLOOR,
    Stack,
    Statistics,
    default_variance_floor,
    maximise,
    parameter_names,
)
from hmm.model import FIELDS, HMM, Array, exits
from hmm.scoring import as_models
from hmm.sequences import as_sequences, joined, require_paths


class Training(NamedTuple):
    models: list[HMM]
    log_likelihoods: Array  # (iterations, K) of each model's data, before each update


def baum_welch(
    models: HMM | Iterable[HMM],
    data: Iterable[Iterable[ArrayLike]],
    *,
    update: str | Iterable[str] = PARAMETERS,
    tie: str | Iterable[str] = (),
    iterations: int = 10,
    relevance: float = 0.0,
    variance_floor: ArrayLike | None = None,
    probability_floor: float = PROBABILITY_FLOOR,
) -> Training:
    """Re-estimate K models of one shape, each on its own list of (T, D) sequences.

    models: one for each list in ``data``, or one parent that they all start from.
    update: the parameters to re-estimate. The rest keep their values, so those that come from one
        parent stay tied. So does a component that gets no data.
    tie: those of ``update`` to estimate once, from all models' data. Tied ``variances`` are one
        vector for every component of every model; the first step may cost likelihood if they
        start untied. Other tied parameters must start equal.
    relevance: above 0, the estimates are MAP, as in `adapt`.
    variance_floor: by default a hundredth of the data's variance, or the starting value if lower.
    probability_floor: no probability is lowered beyond it, and a zero stays zero.
    """
    update, tie, data = parameter_names(update), parameter_names(tie), list(data)
    models = as_models([models] * len(data) if isinstance(models, HMM) else models)
    if len(models) != len(data):
        raise ValueError(f"{len(models)} models need as many lists of sequences, got {len(data)}.")
    for name, value in (("iterations", iterations), ("relevance", relevance)):
        if not 0 <= value < np.inf:
            raise ValueError(f"{name} must be 0 or more, got {value}.")
    if not 0 <= probability_floor < 1:
        raise ValueError(f"probability_floor must be from 0 to below 1, got {probability_floor}.")
    if not models:
        return Training([], np.empty((iterations, 0)))
    _require_alike(models, update, tie)

    stack = prior = Stack.of(models)
    tied = stack.variances.shape[1:3] == (1, 1) and not (
        "variances" in update and ("variances" not in tie or relevance)
    )
    corpus = _Corpus(models, data, tied=tied, one_centre=bool(tie & {"means", "variances"}))
    if variance_floor is None:
        floor = np.minimum(corpus.variance_floor(pooled="variances" in tie), stack.variances)
        floor = floor.min(axis=(0, 1, 2)) if "variances" in tie else floor
    else:
        floor = checked_floor(variance_floor, models[0].dimensions)
    history = np.empty((iterations, len(models)))
    for iteration in range(iterations):
        statistics, history[iteration] = corpus.expect(stack)
        stack = maximise(
            stack,
            statistics.with_prior(prior, relevance) if relevance else statistics,
            update=update,
            tie=tie,
            variance_floor=floor,
            probability_floor=probability_floor,
        )
    return Training(stack.models(like=models[0]), history)


def adapt(
    parent: HMM,
    data: Iterable[Iterable[ArrayLike]],
    *,
    relevance: float = 16.0,
    update: str | Iterable[str] = "means",
    iterations: int = 1,
) -> list[HMM]:
    """Return a MAP adaptation of ``parent`` to each list of sequences in ``data``.

    The parent counts as ``relevance`` frames: a Gaussian that takes n frames with mean x moves to
    (n·x + relevance·mean) / (n + relevance).
    """
    return baum_welch(
        parent, data, update=update, iterations=iterations, relevance=relevance
    ).models


def checked_floor(variance_floor: ArrayLike, dimensions: int) -> Array:
    floor = np.asarray(variance_floor, dtype=np.float64)
    if floor.shape not in ((), (dimensions,)) or not (np.isfinite(floor) & (floor > 0)).all():
        raise ValueError(
            f"variance_floor must be a positive number, or {dimensions} of them, got {floor}."
        )
    return floor


def _require_alike(models: list[HMM], update: frozenset[str], tie: frozenset[str]) -> None:
    if tie - update:
        raise ValueError(f"{min(tie - update)} is in tie, so it must be in update too.")
    # Tied variances may start apart: one vector is the best for any occupancies.
    shared = [name for name in FIELDS[:-1] if name.replace("end", "transitions") in tie]
    for index, model in enumerate(models):
        if model.means.shape != models[0].means.shape:
            raise ValueError(f"Model {index} is {model}, unlike {models[0]}. Train them apart.")
        for name in shared:
            if not np.array_equal(getattr(model, name), getattr(models[0], name)):
                raise ValueError(f"To be tied, {name} must start equal, but model {index} differs.")


class _Corpus:
    """Each model's frames, expanded once for all iterations."""

    def __init__(
        self, models: list[HMM], data: list[Iterable[ArrayLike]], *, tied: bool, one_centre: bool
    ) -> None:
        self.models, self.tied = models, tied
        self.rows, self.bounds, means, variances = [], [], [], []
        for index, (model, own) in enumerate(zip(models, data, strict=True)):
            whose = f" of model {index}"
            frames, bounds = joined(as_sequences(own, model.dimensions, whose), whose=whose)
            means.append(frames.mean(axis=0))
            centre = means[0 if one_centre else -1]
            self.rows.append(kernels.expand(frames, bounds, centre, tied)[0])
            self.bounds.append(bounds)
            frames -= means[-1]
            variances.append(np.einsum("td,td->d", frames, frames) / len(frames))
        self.means, self.variances = np.array([means, variances])[:, :, None, None]
        self.centres = self.means[[0] * len(models)] if one_centre else self.means
        self.lengths = np.array([len(rows) for rows in self.rows]).reshape(-1, 1, 1, 1)
        self.squares = self.lengths * (self.variances + (self.means - self.centres) ** 2)

    def variance_floor(self, *, pooled: bool) -> Array:
        if not pooled:
            return default_variance_floor(self.means, self.variances)
        shares = self.lengths / self.lengths.sum()
        mean = (shares * self.means).sum(axis=0)
        variance = (shares * (self.variances + (self.means - mean) ** 2)).sum(axis=0)
        return default_variance_floor(mean, variance)

    def expect(self, stack: Stack) -> tuple[Statistics, Array]:
        """The E step: return the statistics, and each model's log-likelihood."""
        offsets = stack.means - self.centres
        coefficients = gaussians.coefficients(
            stack.weights, offsets, stack.variances, tied=self.tied
        )
        arcs = stack.arcs.copy()
        arcs[:, :-1, -1] = exits(arcs[:, :-1, -1])
        moments, counts = np.empty_like(coefficients), np.empty_like(arcs)
        totals = np.empty(len(arcs))
        for k, (rows, bounds) in enumerate(zip(self.rows, self.bounds, strict=True)):
            flat = coefficients[k].reshape(-1, rows.shape[1]) @ rows.T
            occupancy = flat.reshape(*stack.weights.shape[1:], -1)
            scores, counts[k] = kernels.forward_backward(occupancy, bounds, arcs[k])
            totals[k] = scores.sum() * gaussians.LN2
            if totals[k] < kernels.IMPOSSIBLE / 2:
                require_paths(scores, np.diff(bounds), self.models[k], f" of model {k}")
            moments[k] = (flat @ rows).reshape(moments.shape[1:])
        if not self.tied:
            return Statistics.of(self.centres, counts, moments), totals
        totals += gaussians.tied_term(self.squares, stack.variances).ravel()
        return Statistics.of(self.centres, counts, moments, self.squares), totals

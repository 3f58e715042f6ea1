"""Baum-Welch re-estimation and MAP adaptation, of many models in one call."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm.estimation import PARAMETERS, PROBABILITY_FLOOR, Stack, maximise, parameter_names
from hmm.expectation import Corpus
from hmm.masks import unmasked
from hmm.model import FIELDS, HMM, LARGEST, Array
from hmm.scoring import as_models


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
    check_options(iterations, relevance, probability_floor)
    if not models:
        return Training([], np.empty((iterations, 0)))
    require_tiable(dict(enumerate(models)), update, tie, same_shape=True)

    stack = prior = Stack.of(models)
    tied = stack.variances.shape[1:3] == (1, 1) and not (
        "variances" in update and ("variances" not in tie or relevance)
    )
    corpus = Corpus(models, data, tied=tied)
    if variance_floor is None:
        floor = starting_floor(corpus.variance_floor(pooled="variances" in tie), stack, tie)
    else:
        floor = checked_floor(variance_floor, models[0].dimensions)

    def step(old: Stack, far: Array) -> tuple[Stack, Array]:
        statistics, log_likelihoods = corpus.expect(old, far)
        new = maximise(
            old,
            statistics.with_prior(prior, relevance) if relevance else statistics,
            update=update,
            tie=tie,
            variance_floor=floor,
            probability_floor=probability_floor,
        )
        return new, log_likelihoods

    history, far = np.empty((iterations, len(models))), corpus.too_far(stack)
    for iteration in range(iterations):
        new, history[iteration] = step(stack, far)
        far_after = corpus.too_far(new)
        if (far_after & ~far).any():  # a variance has shrunk to where the sums' rounding shows
            new, history[iteration] = step(stack, far | far_after)
        stack, far = new, far_after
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


def check_options(iterations: int, relevance: float, probability_floor: float) -> None:
    for name, value in (("iterations", iterations), ("relevance", relevance)):
        if not 0 <= value < np.inf:
            raise ValueError(f"{name} must be 0 or more, got {value}.")
    if relevance > LARGEST:
        raise ValueError(f"relevance must be at most {LARGEST:g}, got {relevance}.")
    check_probability_floor(probability_floor)


def starting_floor(default: Array, start: Stack, tie: frozenset[str]) -> Array:
    """Return the ``default`` variance floor, lowered to any variance that starts below it."""
    floor = np.minimum(default, start.variances)
    return floor.min(axis=(0, 1, 2)) if "variances" in tie else floor


def checked_floor(variance_floor: ArrayLike, dimensions: int) -> Array:
    floor = np.asarray(unmasked(variance_floor, "variance_floor"), dtype=np.float64)
    if floor.shape not in ((), (dimensions,)) or not ((floor > 0) & (floor <= LARGEST**2)).all():
        raise ValueError(
            f"variance_floor must be a positive number up to {LARGEST**2:g}, "
            f"or {dimensions} of them, got {floor}."
        )
    return floor


def check_probability_floor(probability_floor: float) -> None:
    if not 0 <= probability_floor < 1:
        raise ValueError(f"probability_floor must be from 0 to below 1, got {probability_floor}.")


def require_tiable(
    models: Mapping[Any, HMM], update: frozenset[str], tie: frozenset[str], *, same_shape: bool
) -> None:
    """Raise unless the models can share ``tie``. The keys name them in the error."""
    if tie - update:
        raise ValueError(f"{min(tie - update)} is in tie, so it must be in update too.")
    # Tied variances may start apart: one vector is the best for any occupancies.
    shared = [name for name in FIELDS[:-1] if name.replace("end", "transitions") in tie]
    first = next(iter(models.values()))
    for key, model in models.items():
        if same_shape and model.means.shape != first.means.shape:
            raise ValueError(f"Model {key!r} is {model}, unlike {first}. Train them apart.")
        for name in shared:
            if not np.array_equal(getattr(model, name), getattr(first, name)):
                raise ValueError(f"To be tied, {name} must start equal, but model {key!r} differs.")

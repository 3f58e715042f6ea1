"""All sequences against all models."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hmm import gaussians, kernels
from hmm.model import HMM, Array, exits
from hmm.sequences import as_sequences, joined, require_paths

# Work goes in pieces that stay in the processor's cache, whatever the size of the call.
_GAUSSIANS_AT_ONCE = 640
_FRAMES_AT_ONCE = 80
_VALUES_AT_ONCE = 2**17


def score(
    models: HMM | Iterable[HMM],
    sequences: Iterable[ArrayLike],
    method: Literal["viterbi", "forward"] = "viterbi",
) -> Array:
    """Return sequences × models log-likelihoods: of the best state path, or of all paths.

    Each sequence is (T, D), with its own T. Models may differ in size and topology. A row is the
    same, to the last bit, whichever other sequences are in the call.
    """
    if method not in ("viterbi", "forward"):
        raise ValueError(f"method must be 'viterbi' or 'forward', got {method!r}.")
    models = as_models(models)
    arrays = as_sequences(sequences, models[0].dimensions if models else None)
    scores = np.empty((len(arrays), len(models)))
    if not scores.size:
        return scores
    lengths = np.array([len(array) for array in arrays])
    batch_of = np.cumsum(lengths) * models[0].dimensions // _VALUES_AT_ONCE
    batches = [0, *(np.flatnonzero(batch_of[1:] != batch_of[:-1]) + 1), len(arrays)]
    for columns, bank in _banks(models):
        for first, last in pairwise(batches):
            frames, bounds = joined(arrays[first:last], first)
            scores[first:last, columns] = _score(bank, frames, bounds, method == "viterbi")
    worst = int(scores.min(axis=0).argmin())
    require_paths(scores[:, worst], lengths, models[worst], name=f"model {worst}")
    return scores


def as_models(models: HMM | Iterable[HMM]) -> list[HMM]:
    """Return a list of models that all take the same features."""
    listed = [models] if isinstance(models, HMM) else list(models)
    for index, model in enumerate(listed):
        if not isinstance(model, HMM):
            raise TypeError(f"Model {index} must be an HMM, got {type(model).__name__}.")
        if model.dimensions != listed[0].dimensions:
            raise ValueError(
                f"Model {index} has {model.dimensions} dimensions, "
                f"but model 0 has {listed[0].dimensions}."
            )
    return listed


@dataclass(frozen=True)
class _Bank:
    """K models of one shape, side by side as `kernels.advance` takes them."""

    models: int
    centre: Array  # (D,)
    tied_variances: Array | None  # (D,)
    coefficients: Array  # (D + 1 or 2D + 1, M·S·K)
    shifts: Array
    arcs: Array


def _banks(models: Sequence[HMM]) -> Iterator[tuple[list[int], _Bank]]:
    """Yield stacks of models, each with its columns in the result."""
    by_shape: dict[tuple[int, ...], list[int]] = {}
    for index, model in enumerate(models):
        by_shape.setdefault(model.means.shape, []).append(index)
    pending = []
    for (states, mixtures, _), columns in by_shape.items():
        size = max(_GAUSSIANS_AT_ONCE // (states * mixtures), 4)
        pending += [columns[first : first + size] for first in range(0, len(columns), size)]
    while pending:
        columns = pending.pop()
        if bank := _stack([models[column] for column in columns]):
            yield columns, bank
        else:
            pending += [columns[::2], columns[1::2]]


def _stack(models: Sequence[HMM]) -> _Bank | None:
    """Stack models, unless they lie so far apart that a common centre would cost precision."""
    count, (states, _, dimensions) = len(models), models[0].means.shape
    variances = np.array([model.variances[0, 0] for model in models])
    tied = all(model.tied_variances for model in models) and (variances == variances[0]).all()
    variances = variances[0] if tied else np.array([model.variances for model in models])
    weights = np.array([model.weights for model in models])
    offsets = np.array([model.means for model in models])
    centre = weights[0].ravel() @ offsets[0].reshape(-1, dimensions) / states
    offsets -= centre
    rows = gaussians.coefficients(weights, offsets, variances, tied=bool(tied))
    if count > 1 and rows[..., dimensions].min(where=weights > 0, initial=0) < -1e7:
        return None

    transitions = np.array([model.transitions for model in models])
    targets = np.arange(states)
    sources = (targets + targets[:, None]) % states
    diagonals = transitions[:, sources, targets]
    used = diagonals.any(axis=(0, 2))
    used[0] = True
    ends = np.array([(model.start, model.end) for model in models])
    ends[:, 1] = exits(ends[:, 1])
    arcs = np.concatenate([diagonals[:, used], ends], axis=1).transpose(1, 2, 0)
    return _Bank(
        models=count,
        centre=centre,
        tied_variances=variances if tied else None,
        coefficients=np.ascontiguousarray(rows.T).reshape(rows.shape[-1], -1),
        shifts=targets[used] * count,
        arcs=kernels.widen(arcs.reshape(len(arcs), -1)),
    )


def _score(bank: _Bank, frames: Array, bounds: Array, best: bool) -> Array:
    rows = gaussians.expand(frames, bank.centre, tied=bank.tied_variances is not None)
    lanes, count = bank.arcs.shape[-1], len(bounds) - 1
    owners = np.repeat(np.arange(-1, count + 1), [1, *(bounds[1:] - bounds[:-1]), 1])
    scores, alpha = np.empty((count, bank.models)), np.empty((2, 2 * lanes))
    densities = np.empty((_FRAMES_AT_ONCE, bank.coefficients.shape[1]))

    # BLAS rounds a row according to its place in the product, so no product spans two sequences.
    cuts = [cut for a, b in pairwise(bounds.tolist()) for cut in range(a, b, _FRAMES_AT_ONCE)]
    done = 0
    for first, last, following in zip(
        cuts, [*cuts[1:], len(rows)], [*cuts[2:], len(rows), np.inf][-len(cuts) :], strict=True
    ):
        np.dot(rows[first:last], bank.coefficients, out=densities[first - done : last - done])
        if following - done > _FRAMES_AT_ONCE:
            ready = densities[: last - done].reshape(last - done, -1, lanes)
            kernels.advance(ready, owners[done:], bank.shifts, bank.arcs, best, alpha, scores)
            done = last
    scores *= gaussians.LN2
    if bank.tied_variances is not None:
        squares = np.add.reduceat(np.square(rows, out=rows), bounds[:-1])[:, :-1]
        scores += gaussians.tied_term(squares, bank.tied_variances)[:, None]
    return scores

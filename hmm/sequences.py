"""Checking sequences, with errors that say which one is at fault and why."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from hmm.kernels import IMPOSSIBLE
from hmm.masks import unmasked
from hmm.model import HMM, LARGEST, Array, exits


def as_sequences(
    sequences: Iterable[ArrayLike], dimensions: int | None = None, whose: str = ""
) -> list[Array]:
    """Return real (T, D) arrays, where D is ``dimensions`` or the first sequence's."""
    arrays = [
        np.asarray(unmasked(sequence, f"Sequence {index}{whose}"))
        for index, sequence in enumerate(sequences)
    ]
    for index, array in enumerate(arrays):
        if array.ndim != 2 or 0 in array.shape or array.dtype.kind not in "fiub":
            raise ValueError(
                f"Sequence {index}{whose} must be real numbers of shape (frames, dimensions), "
                f"with at least one frame, got {array.dtype} of shape {array.shape}."
                + (" Put a single sequence in a list." if array.ndim == 1 else "")
            )
        dimensions = dimensions or array.shape[1]
        if array.shape[1] != dimensions:
            raise ValueError(
                f"Sequence {index}{whose} has {array.shape[1]} dimensions, not {dimensions}."
            )
    return arrays


def joined(sequences: Sequence[Array], first: int = 0, whose: str = "") -> tuple[Array, Array]:
    """Return finite frames end to end in float64, and the N + 1 bounds between sequences."""
    if not sequences:
        raise ValueError(f"There are no sequences{whose} to train on.")
    frames = np.ascontiguousarray(np.concatenate(sequences, dtype=np.float64))
    bounds = np.array([0, *accumulate(map(len, sequences))])
    if not -LARGEST <= frames.min() <= frames.max() <= LARGEST:
        row, column = np.argwhere(~(abs(frames) <= LARGEST))[0]
        index, value = np.searchsorted(bounds, row, side="right") - 1, frames[row, column]
        raise ValueError(
            f"Sequence {first + index}{whose} holds {'NaN' if np.isnan(value) else value} at "
            f"frame {row - bounds[index]}, dimension {column}. "
            f"Values must be finite, within ±{LARGEST:g}."
        )
    return frames, bounds


def require_paths(
    scores: Array, lengths: Sequence[int] | Array, model: HMM, whose: str = "", name: str = ""
) -> None:
    """Raise if any of the kernels' ``scores`` says that no path has its sequence's length."""
    if scores.min() > IMPOSSIBLE / 2:
        return
    index = int(np.argmax(scores <= IMPOSSIBLE / 2))
    reached, shortest = model.start > 0, 0
    for length in range(1, model.states + 1):
        if exits(model.end)[reached].any():
            shortest = length
            break
        reached = reached @ model.transitions > 0
    raise no_path(f"Sequence {index}{whose}", int(lengths[index]), shortest, name or "the model")


def no_path(sequence: str, frames: int, shortest: int, name: str) -> ValueError:
    """Return the error for a sequence that ``name`` cannot produce."""
    reason = f"no path through {name} has that length"
    if frames < shortest:
        reason = f"it is too short for {name}, which needs at least {shortest}"
    return ValueError(f"{sequence} has {frames} frame{'s' * (frames != 1)}: {reason}.")

"""Array type names, two small operations on arrays, and named arrays as bytes without pickle."""

import io
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]


def to_bytes(arrays: Arrays) -> bytes:
    """Return the content of an ``.npz`` file that holds ``arrays``."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def from_bytes(content: bytes) -> dict[str, Array]:
    """Undo `to_bytes`. Damaged content raises ValueError."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            return dict(archive)
    except Exception as error:  # zipfile, zlib and numpy each fail in ways of their own
        raise ValueError("it is damaged, or not an .npz archive") from error


def windows(values: Array, reach: int) -> Array:
    """Return each row with ``reach`` rows on each side, along a last axis. The ends repeat."""
    padded = values[np.arange(-reach, len(values) + reach).clip(0, len(values) - 1)]
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0)


def unit_length(vectors: Array) -> Array:
    """Scale vectors along the last axis to length 1. One that is nil but for rounding is nil."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 1e-9, lengths, np.inf)

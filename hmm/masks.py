"""Refusing masked values, which NumPy's conversions would read as data."""

import numpy as np
from numpy.typing import ArrayLike


def unmasked(values: ArrayLike, name: str) -> ArrayLike:
    """Return ``values``, unless a mask hides any of them. ``name`` starts the error message."""
    if _hides_values(values):
        raise ValueError(f"{name} has masked values. Fill them in, or leave them out.")
    return values


def _hides_values(values: object) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_hides_values, values))
    return isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))

"""Noticing a cut in the film, also where the next face is in the same place."""

from collections import deque

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.sampling import warp

_CELLS, _SAMPLES = 10, 3  # along each side of the face, and of a cell
_SIDE = 3.0  # mouth widths
_LEAST_CHANGE = 0.12
_SUDDEN = 3.5  # times the largest of the changes just before
_FOLLOWED = 0.9  # of the limit, for the change that is left when the part moves with the mouth
_SIZE = (_CELLS * _SAMPLES,) * 2
_POOL = np.eye(_CELLS, dtype=np.float32).repeat(_SAMPLES, axis=1)


class CutDetector:
    """Compares a coarse picture of a face with the same part of the next frame."""

    def __init__(self) -> None:
        self._centre, self._width = 0j, 0.0  # of the mouth, when the part was chosen
        self._mouth = 0j  # its centre in the last frame
        self._before: Array | None = None
        self._changes = deque([_LEAST_CHANGE / 2], maxlen=4)

    def add(self, image: Array, centre: complex, width: float, steps: int) -> bool:
        """Take a frame ``steps`` after the last, and return whether a cut comes between them."""
        is_cut, cells, shift = False, None, centre - self._mouth
        if self._before is not None:
            cells, limit = self._cells(image), max(_LEAST_CHANGE, _SUDDEN * max(self._changes))
            self._changes.append((1 - float(self._before @ cells)) / steps)
            if self._changes[-1] > limit:  # unless the face has only jerked to one side
                followed = (1 - float(self._before @ self._cells(image, shift))) / steps
                is_cut = followed > _FOLLOWED * limit
        if cells is None or abs(centre - self._centre) + abs(width - self._width) > 0.3 * width:
            self._centre, self._width = centre, width
            cells = self._cells(image)
        self._before, self._mouth = cells, centre
        return is_cut

    def _cells(self, image: Array, shift: complex = 0j) -> Array:
        """Return the part's grey levels, less their mean and of unit length."""
        step = _SIDE * self._width / _SIZE[0]
        levels = warp(image, self._centre + shift - 0.6j * self._width, step, _SIZE)
        cells = (_POOL @ levels @ _POOL.T).ravel()
        cells -= cells.sum() / len(cells)
        return cells / (cells @ cells + 1) ** 0.5

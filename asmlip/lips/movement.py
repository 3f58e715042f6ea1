"""Telling a speaking mouth from a still one, or from a photograph."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asmlip.arrays import Array
from asmlip.lips.mouth import Mouth
from asmlip.lips.shape import as_complex, normalise

_CHUNK = 500
_REACH = 10  # frames on each side in which movement counts
_LEAST_SHAPE_CHANGE = 0.02  # mouth widths
_LEAST_PICTURE_CHANGE = 0.14  # of the contrast round the lips
_CELLS, _LIPS, _ROUND_THE_LIPS = (16, 24), np.s_[:, 5:12, 5:19], np.s_[:, 2:14, 3:21]
_MISFIT = 0.3  # the share of a flat picture's movement that its linear model may miss


def moving_frames(mouth: Mouth) -> Array:
    """Return, for each frame, whether the lips move within 0.4 s of it.

    Noise shakes the contour and a waved photograph changes the picture, so both must change.
    """
    shape, picture = _changes(mouth)
    return (shape > _LEAST_SHAPE_CHANGE) & (picture > _LEAST_PICTURE_CHANGE)


def _changes(mouth: Mouth) -> tuple[Array, Array]:
    """Return how much the lips' shape and their picture change round each frame."""
    shape = normalise(as_complex(mouth.contours)).imag
    heights = shape[:, [14, 15, 16, 34, 35, 36]] - shape[:, [6, 5, 4, 26, 25, 24]]
    heights = heights.reshape(-1, 2, 3).mean(axis=2)  # of the outer and the inner contour
    heights = np.median(_windows(heights, 1), axis=-1)
    spread = np.ptp(_windows(heights, _REACH), axis=-1).max(axis=1)
    return spread, _windows(_deformation(mouth.video), _REACH - 2).max(axis=-1)


def _windows(values: Array, reach: int) -> Array:
    padded = values[np.arange(-reach, len(values) + reach).clip(0, len(values) - 1)]
    return sliding_window_view(padded, 2 * reach + 1, axis=0)


def _deformation(video: Array) -> Array:
    """Return the change of the lips over 4 frames that moving, blurring or light cannot explain."""
    rows, columns = map(_pooling, video.shape[1:], _CELLS)
    parts = len(video) // _CHUNK + 1
    small = np.concatenate([rows @ part @ columns.T for part in np.array_split(video, parts)])
    pairs = np.array_split(_windows(small, 2), parts)
    return np.concatenate([_unexplained(pair[..., 0], pair[..., -1]) for pair in pairs])


def _unexplained(before: Array, after: Array) -> Array:
    mean = (before + after) / 2
    mean -= mean.mean(axis=(1, 2), keepdims=True)
    dy, dx = np.gradient(mean, axis=(1, 2))
    blur = np.gradient(dy, axis=1) + np.gradient(dx, axis=2)
    y, x = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype=np.float32) for n in mean.shape[1:]), indexing="ij"
    )
    moves = [slope * w for slope in (dx, dy) for w in (1, x, y)]
    tilts = [(dx * x + dy * y) * w for w in (x, y)]
    lights = [image * w for image in (mean, np.ones_like(mean)) for w in (1, x, y)]
    causes = [*moves, *tilts, *lights, blur]
    basis = np.stack(causes, axis=1).reshape(len(mean), len(causes), -1)
    change = (after - before).reshape(len(mean), -1, 1)
    gram = basis @ basis.transpose(0, 2, 1) + np.eye(len(causes), dtype=np.float32)
    amounts = np.linalg.solve(gram, basis @ change).transpose(0, 2, 1)
    rest = after - before - (amounts @ basis).reshape(mean.shape)
    moved = amounts[..., : len(moves)] @ basis[:, : len(moves)]
    variance = np.mean(rest[_LIPS] ** 2, axis=(1, 2)) - _MISFIT**2 * moved.var(axis=(1, 2))
    return np.sqrt(variance.clip(0)) / (mean[_ROUND_THE_LIPS].std(axis=(1, 2)) + 1)


def _pooling(size: int, cells: int) -> Array:
    """Return (cells, size) Gaussian weights over the middle of a window's rows or columns."""
    centres = (size - 1) / 2 + 3.5 * (np.arange(cells) - (cells - 1) / 2)
    weights = np.exp(-0.5 * np.minimum(((np.arange(size) - centres[:, None]) / 2.2) ** 2, 50))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

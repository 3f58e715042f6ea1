"""How much the picture of a mouth changes, apart from what happens to a flat picture too."""

from functools import cache
from typing import NamedTuple

import numpy as np

from asmlip.arrays import Array

_CHUNK = 500
_CELLS, _LIPS, _MOUTH = (16, 24), np.s_[:, 5:12, 5:19], np.s_[:, 2:14, 3:21]


class Changes(NamedTuple):
    """(N,) root mean squares, as shares of the mouth's contrast."""

    lips: Array
    round_the_lips: Array
    moved: Array  # the change that moving does explain


def pooled(video: Array) -> Array:
    """Return the middles of (T, 72, 96) windows as smooth (T, 16, 24) pictures."""
    rows, columns = map(_pooling, video.shape[1:], _CELLS)
    parts = np.array_split(video, len(video) // _CHUNK + 1)
    return np.concatenate([rows @ part @ columns.T for part in parts])


def picture_changes(before: Array, after: Array) -> Changes:
    """Return how pairs of `pooled` pictures differ, beyond moving, blurring and light."""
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
    contrast = mean[_MOUTH].std(axis=(1, 2)) + 1
    inside, whole = (np.sum(part**2, axis=(1, 2)) for part in (rest[_LIPS], rest))
    cells = rest[:1][_LIPS].size
    variances = inside / cells, (whole - inside) / (rest[0].size - cells), moved.var(axis=(1, 2))
    return Changes(*(np.sqrt(variance.clip(0)) / contrast for variance in variances))


@cache
def _pooling(size: int, cells: int) -> Array:
    """Return (cells, size) Gaussian weights over the middle of a window's rows or columns."""
    centres = (size - 1) / 2 + 3.5 * (np.arange(cells) - (cells - 1) / 2)
    weights = np.exp(-0.5 * np.minimum(((np.arange(size) - centres[:, None]) / 2.2) ** 2, 50))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

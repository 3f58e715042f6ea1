"""Shape and profiles in a form that light and cameras change little."""

import numba
import numpy as np

from asmlip.arrays import Array
from asmlip.lips.mouth import Mouth
from asmlip.lips.profiles import normals
from asmlip.lips.sampling import bilinear
from asmlip.lips.shape import INNER, as_complex, as_rows, pose
from asmlip.lips.tracker.edges import describe

_F = np.float32
_LOG = np.log(np.arange(256, dtype=_F) + 8)  # light multiplies, so in the logarithm it adds
_FINE, _COARSE = (np.exp(-0.5 * (np.arange(-4, 5) / sigma) ** 2).astype(_F) for sigma in (0.7, 2.2))
_FINE, _COARSE = _FINE / _FINE.sum(), _COARSE / _COARSE.sum()

# Outer profiles reach a third of a mouth width onto the skin. They stand at each point of the
# contour, and half-way between points where those are far apart.
_BETWEEN = np.r_[2:8, 12:18]
_FROM, _TO = np.r_[0:20, _BETWEEN], np.r_[0:20, _BETWEEN + 1]
_OUTER_STEPS = np.linspace(-0.12, 0.33, 16, dtype=_F)
_INNER_STEPS = np.linspace(-0.06, 0.06, 5, dtype=_F)
_EDGE_POINTS = np.r_[0, 2:9, 10, 12:19]
_EDGE_STEPS = np.linspace(-0.07, 0.14, 4, dtype=_F)
_EDGE_INSIDE = np.r_[22:29, 32:39]

SHAPE, PROFILES, EDGES = slice(0, 80), slice(80, 692), slice(692, 1394)
"""The parts of a frame's description."""


def appearance(mouth: Mouth) -> Array:
    """Return (T, 1394) float32 rows: the shape, profiles of local contrast, and edge directions.

    The factors weigh the parts against each other.
    """
    points = as_complex(mouth.contours)
    centre, axis = pose(points)
    shape = (points - centre) / axis
    across = normals(shape)
    places = shape[:, _EDGE_POINTS, None] + across[:, _EDGE_POINTS, None] * _EDGE_STEPS
    places = np.hstack([places.reshape(len(shape), -1), shape[:, _EDGE_INSIDE]])
    video = np.require(mouth.video, np.uint8, ["C", "W"])
    edges = describe(
        video, np.arange(len(video)), centre[:, 0], axis[:, 0], places, cell=0.06, size=(20, 25)
    )
    contrast = _contrast_profiles(video, points, across * axis)
    return np.hstack([as_rows(shape) * _F(2.5), contrast * _F(0.1), edges * _F(0.5)])


def _contrast_profiles(video: Array, points: Array, across: Array) -> Array:
    feet, outward = ((v[:, _FROM, None] + v[:, _TO, None]) / 2 for v in (points, across))
    outer = feet + outward * _OUTER_STEPS
    inner = points[:, INNER, None] + across[:, INNER, None] * _INNER_STEPS
    places = np.hstack([part.reshape(len(points), -1) for part in (outer, inner)])
    detail = np.empty(places.shape, _F)
    _sample_detail(video, np.ascontiguousarray(places, np.complex64), detail)
    local = (detail * detail) @ _POOL @ _SPREAD
    return np.tanh(1.5 * detail / np.sqrt(local + _F(1e-5)))


def _neighbourhoods() -> tuple[Array, Array]:
    """Return matrices that average over nearby samples, through a few places on a typical mouth."""
    angles = np.pi * (1 + (_FROM + _TO) / 20)
    ring = 0.5 * np.cos(angles) + 0.2j * np.sin(angles)
    outer = ring[:, None] + np.exp(1j * angles)[:, None] * _OUTER_STEPS
    inner = (0.85 * ring.real + 0.2j * ring.imag)[:20, None] + 1j * _INNER_STEPS
    places = np.concatenate([outer.ravel(), inner.ravel()])
    near = np.exp(-0.5 * np.abs(places[:, None] - places[::19]) ** 2 / 0.13**2) + 0.01
    return (near / near.sum(axis=0)).astype(_F), (near.T / near.sum(axis=1)).astype(_F)


_POOL, _SPREAD = _neighbourhoods()


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sample_detail(video: Array, places: Array, out: Array) -> None:
    """Sample the difference between a fine and a coarse blur of the log image."""
    height, width = video.shape[1:]
    row = np.empty(width + 8, _F)
    fine, coarse = np.empty((height + 8) * width, _F), np.empty((height + 8) * width, _F)
    detail = np.empty((height, width), _F)
    for t in range(len(video)):
        for i in range(height + 8):
            line = video[t, min(max(i - 4, 0), height - 1)]
            for j in range(width):
                row[j + 4] = _LOG[line[j]]
            row[:4], row[-4:] = row[4], row[-5]
            _filter(row, 1, _FINE, fine[i * width : (i + 1) * width])
            _filter(row, 1, _COARSE, coarse[i * width : (i + 1) * width])
        _filter(fine, width, _FINE, detail.reshape(-1))
        _filter(coarse, width, _COARSE, fine[: height * width])
        for i in range(height):
            blurred = fine[i * width :]
            for j in range(width):
                detail[i, j] -= blurred[j]
        for k in range(places.shape[1]):
            out[t, k] = bilinear(detail, places[t, k].real, places[t, k].imag)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _filter(values: Array, stride: int, taps: Array, out: Array) -> None:
    """Apply nine taps, ``stride`` apart. Three at a time is what the compiler vectorises."""
    out[:] = 0
    for k in range(0, 9, 3):
        a, b, c = values[k * stride :], values[(k + 1) * stride :], values[(k + 2) * stride :]
        u, v, w = taps[k], taps[k + 1], taps[k + 2]
        for j in range(len(out)):
            out[j] += u * a[j] + v * b[j] + w * c[j]

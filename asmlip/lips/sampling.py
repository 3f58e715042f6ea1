"""Grey levels between pixels. Outside an image, its border is repeated."""

from collections.abc import Sequence

import numba
import numpy as np

from asmlip.arrays import Array
from hmm.compiling import kernel

_F = np.float32


@numba.njit(inline="always", fastmath=True)
def bilinear(image: Array, x: float, y: float) -> float:
    """Return the grey level at a place in an image of at least 2×2 pixels."""
    height, width = image.shape
    across = min(max(_F(x), _F(0)), _F(width - 1.001))
    down = min(max(_F(y), _F(0)), _F(height - 1.001))
    # Unsigned indices spare numba its test for negative ones.
    left, top = np.uint32(np.int32(across)), np.uint32(np.int32(down))
    right, bottom = np.uint32(left + 1), np.uint32(top + 1)
    across -= _F(left)
    down -= _F(top)
    upper, lower = _F(image[top, left]), _F(image[bottom, left])
    upper += across * (_F(image[top, right]) - upper)
    lower += across * (_F(image[bottom, right]) - lower)
    return upper + down * (lower - upper)  # type: ignore[return-value]


@kernel(fastmath=True)
def _sample(images: Array, points: Array, levels: Array) -> None:
    for index in range(len(points)):
        image = images[index]
        for k in range(points.shape[1]):
            levels[index, k] = bilinear(image, points[index, k].real, points[index, k].imag)


def sample(images: Array, points: Array) -> Array:
    """Return float32 grey levels of (T, H, W) uint8 images at (T, ...) complex points."""
    flat = np.ascontiguousarray(points, np.complex64).reshape(len(points), -1)
    levels = np.empty(flat.shape, np.float32)
    _sample(np.require(images, np.uint8, ["C", "W"]), flat, levels)
    return levels.reshape(points.shape)


@kernel(fastmath=True)
def _sample_grid(image: Array, origin: complex, step: complex, out: Array) -> None:
    """Fill float32 ``out`` as `bilinear` would from a turned grid, in passes that vectorise."""
    (height, width), (rows, columns) = image.shape, out.shape
    pixels, below = image.reshape(-1), image.reshape(-1)[width:]
    along = np.arange(columns).astype(_F)
    at, corners = np.empty(columns, np.uint32), np.empty(columns, np.uint32)
    across, down = np.empty(columns, _F), np.empty(columns, _F)
    dx, dy, right, bottom = _F(step.real), _F(step.imag), _F(width - 1.001), _F(height - 1.001)
    for i in range(rows):
        x0, y0 = _F(origin.real - i * step.imag), _F(origin.imag + i * step.real)
        for j in range(columns):
            x = min(max(x0 + along[j] * dx, _F(0)), right)
            y = min(max(y0 + along[j] * dy, _F(0)), bottom)
            left, top = np.int32(x), np.int32(y)
            at[j] = top * np.int32(width) + left
            across[j], down[j] = x - _F(left), y - _F(top)
        for j in range(columns):
            k, after = at[j], np.uint32(at[j] + 1)
            corners[j] = pixels[k] | pixels[after] << 8 | below[k] << 16 | below[after] << 24
        line = out[i]
        for j in range(columns):
            four = corners[j]
            a, b = _F(np.int32(four & 255)), _F(np.int32(four >> 8 & 255))
            c, d = _F(np.int32(four >> 16 & 255)), _F(np.int32(four >> 24))
            upper, lower = a + across[j] * (b - a), c + across[j] * (d - c)
            line[j] = upper + down[j] * (lower - upper)


@kernel()
def _sample_grids(images: Array, which: Array, origins: Array, steps: Array, out: Array) -> None:
    for n in range(len(which)):
        _sample_grid(images[which[n]], origins[n], steps[n], out[n])


def sample_grids(
    images: Array, which: Array, origins: Array, steps: Array, size: tuple[int, int]
) -> Array:
    """Return (N, *size) float32 patches of ``images[which]``, by first pixel and column step."""
    out = np.empty((len(which), *size), _F)
    images = np.require(images, np.uint8, ["C", "W"])
    _sample_grids(images, which.astype(np.int64), origins, steps, out)
    return out


def sample_each(
    images: Sequence[Array], origins: Array, steps: Array, size: tuple[int, int]
) -> Array:
    """As `sample_grids`, with one patch from each of some separate images."""
    out = np.empty((len(images), *size), _F)
    for image, origin, step, patch in zip(
        images, origins.tolist(), steps.tolist(), out, strict=True
    ):
        _sample_grid(for_kernel(image), origin, step, patch)
    return out


def for_kernel(image: Array) -> Array:
    """Return an image in the one layout that the kernels are compiled for."""
    return image if image.flags.c_contiguous and image.flags.writeable else image.copy()


def warp(image: Array, centre: complex, step: complex, size: tuple[int, int]) -> Array:
    """Return a uint8 window of ``size`` round ``centre``; ``step`` leads to its next column."""
    out = np.empty(size, _F)
    origin = complex(centre - step * middle(size))
    _sample_grid(np.require(image, np.uint8, ["C", "W"]), origin, complex(step), out)
    out += _F(0.5)
    return out.astype(np.uint8)


def middle(size: tuple[int, int]) -> complex:
    """Return the point in the middle of a window of (height, width) pixels."""
    return complex(size[1] - 1, size[0] - 1) / 2


def grid(height: int, width: int) -> Array:
    """Return the (height, width) pixel positions of a window, measured from its middle."""
    places = np.arange(width) + 1j * np.arange(height)[:, None]
    return (places - middle((height, width))).astype(np.complex64)


def to_8_bits(levels: Array) -> Array:
    """Round grey levels to uint8."""
    return (np.clip(levels, 0, 255) + _F(0.5)).astype(np.uint8)

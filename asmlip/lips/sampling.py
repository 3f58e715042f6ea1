"""Grey levels between pixels. Outside an image, its border is repeated."""

import numba
import numpy as np

from asmlip.arrays import Array


@numba.njit(inline="always", fastmath=True)
def bilinear(image: Array, x: float, y: float) -> float:
    """Return the grey level at a place in an image of at least 2×2 pixels."""
    height, width = image.shape
    across = min(max(np.float32(x), np.float32(0)), np.float32(width - 1.001))
    down = min(max(np.float32(y), np.float32(0)), np.float32(height - 1.001))
    # Unsigned indices spare numba its test for negative ones.
    left, top = np.uint32(np.int32(across)), np.uint32(np.int32(down))
    right, bottom = np.uint32(left + 1), np.uint32(top + 1)
    across -= np.float32(left)
    down -= np.float32(top)
    upper, lower = np.float32(image[top, left]), np.float32(image[bottom, left])
    upper += across * (np.float32(image[top, right]) - upper)
    lower += across * (np.float32(image[bottom, right]) - lower)
    return upper + down * (lower - upper)  # type: ignore[return-value]


@numba.njit(cache=True, nogil=True, fastmath=True)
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


@numba.njit(cache=True, nogil=True, fastmath=True)
def _warp(image: Array, origin: complex, step: complex, out: Array) -> None:
    across, down = np.float32(step.real), np.float32(step.imag)
    for i in range(out.shape[0]):
        x, y = np.float32(origin.real - i * step.imag), np.float32(origin.imag + i * step.real)
        for j in range(out.shape[1]):
            level = bilinear(image, x + np.float32(j) * across, y + np.float32(j) * down)
            out[i, j] = np.int32(level + np.float32(0.5))


def warp(image: Array, centre: complex, step: complex, size: tuple[int, int]) -> Array:
    """Return a uint8 window of ``size`` round ``centre``; ``step`` leads to its next column."""
    out = np.empty(size, np.uint8)
    origin = complex(centre - step * middle(size))
    _warp(np.require(image, np.uint8, ["C", "W"]), origin, complex(step), out)
    return out


def middle(size: tuple[int, int]) -> complex:
    """Return the point in the middle of a window of (height, width) pixels."""
    return complex(size[1] - 1, size[0] - 1) / 2


def grid(height: int, width: int) -> Array:
    """Return the (height, width) pixel positions of a window, measured from its middle."""
    places = np.arange(width) + 1j * np.arange(height)[:, None]
    return (places - middle((height, width))).astype(np.complex64)


def to_grey(levels: Array) -> Array:
    """Round grey levels to uint8."""
    return (np.clip(levels, 0, 255) + np.float32(0.5)).astype(np.uint8)

"""LOCP (Chan's equation 1) and LBP codes on three orthogonal planes."""

import math

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from hmm.compiling import kernel

MAX_POINTS = 12  # a histogram has 2**P bins

# The four bilinear weights of a ring point are integers with this sum, so that equal grey levels
# tie exactly. They fit an int16, which vector units multiply fastest.
_UNIT = 2**14


def check_operator(code: str, points: int, radius: float, size: tuple[int, ...]) -> None:
    """Refuse an operator that cannot run on frames of ``size``, (height, width)."""
    if code not in ("locp", "lbp"):
        raise InputError(f"code must be 'locp' or 'lbp', not {code!r}.")
    if not isinstance(points, int | np.integer) or not 2 <= points <= MAX_POINTS:
        raise InputError(f"points must be a whole number from 2 to {MAX_POINTS}, not {points}.")
    largest = (min(size) - 1) // 2
    if not 1 <= radius <= largest:
        raise InputError(
            f"radius must be at least 1, and at most {largest} "
            f"in frames of {size[1]}×{size[0]}, not {radius:g}."
        )


def top_codes(volume: Array, *, code: str = "locp", points: int = 8, radius: float = 3) -> Array:
    """Return the XY, XT and YT codes of a (T, H, W) uint8 volume, as (T, 3, H - 2m, W - 2m).

    The margin m is ``radius`` rounded up. Every frame gets codes, because the first and last
    are repeated in time. In each plane the ring starts along the plane's first axis (X, X, Y)
    and turns towards smaller values of the second, as in scikit-image.
    """
    volume = np.asarray(volume)
    if volume.ndim != 3 or volume.dtype != np.uint8 or not volume.size:
        raise InputError(
            f"A volume is a (frames, height, width) uint8 array with at least one frame, "
            f"not {volume.shape} {volume.dtype}."
        )
    check_operator(code, points, radius, volume.shape[1:])
    frames, height, width = volume.shape
    margin = math.ceil(radius)
    padded = volume[np.clip(np.arange(-margin, frames + margin), 0, frames - 1)]
    offsets, weights = _ring(points, radius, height, width)
    codes = np.empty((frames, 3, height - 2 * margin, width - 2 * margin), np.uint16)
    _encode(padded.ravel(), offsets, weights, margin, code == "locp", codes)
    return codes


def _ring(points: int, radius: float, height: int, width: int) -> tuple[Array, Array]:
    """Return the flat offsets (3, P, 4) and weights (P, 4) of each ring point's four pixels."""
    angles = 2 * np.pi * np.arange(points) / points
    low, fraction = np.divmod(np.round(radius * np.array([-np.sin(angles), np.cos(angles)]), 9), 1)
    rows, columns = np.stack([low, low + (fraction > 0)], axis=-1).astype(np.int64)
    strides = ((width, 1), (height * width, 1), (height * width, width))
    offsets = [rows[:, :, None] * down + columns[:, None, :] * along for down, along in strides]
    row_weights, column_weights = np.stack([1 - fraction, fraction], axis=-1)
    weights = np.rint(_UNIT * row_weights[:, :, None] * column_weights[:, None, :]).reshape(-1, 4)
    weights[np.arange(points), weights.argmax(axis=1)] += _UNIT - weights.sum(axis=1)
    return np.reshape(offsets, (3, points, 4)), weights.astype(np.int16)


@kernel()
def _encode(
    pixels: Array, offsets: Array, weights: Array, margin: int, chained: bool, codes: Array
) -> None:
    # A frame is one run of pixels, side margins included, and each bit is a short loop over that
    # run. These vectorise well with few registers, which one loop over the whole ring does not.
    frames, planes, rows, columns = codes.shape
    width = columns + 2 * margin
    area = (rows + 2 * margin) * width
    run = (rows - 1) * width + columns
    # A bit is 1 when its grey level exceeds `to_beat`. Where a tie should give 1, that is one less
    # than the level compared with: always in LBP, and after a 1 in the chain of equation 1.
    to_beat = np.empty(run, np.int32)
    pattern = np.empty(run, np.uint16)
    for frame in range(frames):
        centre = (frame + margin) * area + margin * width + margin
        middle = pixels[centre:]
        for plane in range(planes):
            for i in range(run):
                to_beat[i] = middle[i] * _UNIT - (not chained)
                pattern[i] = 0
            for point in range(len(weights)):
                taps = offsets[plane, point]
                a, b = pixels[centre + taps[0] :], pixels[centre + taps[1] :]
                c, d = pixels[centre + taps[2] :], pixels[centre + taps[3] :]
                wa, wb, wc, wd = weights[point]
                bit = np.int32(1 << point)
                if wa == _UNIT:
                    for i in range(run):
                        _compare(np.int32(a[i] * _UNIT), chained, bit, to_beat, pattern, i)
                else:
                    for i in range(run):
                        grey = np.int32(a[i] * wa + b[i] * wb + c[i] * wc + d[i] * wd)
                        _compare(grey, chained, bit, to_beat, pattern, i)
            for row in range(rows):
                source, target = pattern[row * width :], codes[frame, plane, row]
                for column in range(columns):
                    target[column] = source[column]


@kernel()
def _compare(
    grey: np.int32, chained: bool, bit: np.int32, to_beat: Array, pattern: Array, i: int
) -> None:
    brighter = grey > to_beat[i]
    pattern[i] |= bit * brighter
    if chained:
        to_beat[i] = grey - brighter

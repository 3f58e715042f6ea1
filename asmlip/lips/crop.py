"""The part of a frame round a mouth, shrunk if need be so that sampling it does not alias."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from asmlip.arrays import Array
from asmlip.lips.sampling import warp

WIDEST = 56.0  # pixels; a wider mouth is shrunk to this
_HALF = 0.5 + 0.5j  # from a pixel's corner to its centre


@dataclass(frozen=True)
class Crop:
    images: Array  # (N, H, W) uint8
    corner: complex  # in the frame
    scale: float  # frame pixels for each of the crop's

    def inward(self, points: Array) -> Array:
        """Turn points in the frame into points in the crop."""
        return (points + (_HALF - self.corner)) / self.scale - _HALF

    def outward(self, points: Array) -> Array:
        """Turn points in the crop into points in the frame."""
        return (points + _HALF) * self.scale + (self.corner - _HALF)

    def window(self, centre: Array, step: complex, size: tuple[int, int]) -> Array:
        """Return a window of the first image, placed in the frame's pixels as for `warp`."""
        return warp(self.images[0], self.inward(centre).item(), step / self.scale, size)


def cut(images: Sequence[Array], box: tuple[float, float, float, float], scale: float) -> Crop:
    """Return the ``box`` (left, top, right, bottom) of equal frames, shrunk by ``scale``."""
    height, width = images[0].shape
    left, top = int(min(max(box[0], 0), width - 2)), int(min(max(box[1], 0), height - 2))
    right, bottom = int(min(max(box[2], left + 2), width)), int(min(max(box[3], top + 2), height))
    parts = [image[top:bottom, left:right] for image in images]
    scale = min(scale, (right - left) / 2.01, (bottom - top) / 2.01)
    if scale <= 1:
        return Crop(np.array(parts), complex(left, top), 1.0)
    size = int((right - left) / scale), int((bottom - top) / scale)
    whole = (0, 0, min(size[0] * scale, right - left), min(size[1] * scale, bottom - top))
    small = [Image.fromarray(p).resize(size, Image.Resampling.HAMMING, whole, 1.0) for p in parts]
    return Crop(np.array([np.asarray(image) for image in small]), complex(left, top), scale)


def around(images: Sequence[Array], centre: complex, width: float) -> Crop:
    """Return what the search and the steady window can need round a mouth of this width."""
    x, y, reach = centre.real, centre.imag, 1.7 * width
    return cut(images, (x - reach, y - reach, x + reach, y + reach), width / WIDEST)


def shrink(image: Array, scale: float) -> Crop:
    """Return a whole frame, shrunk by ``scale``."""
    return cut([image], (0, 0, image.shape[1], image.shape[0]), scale)

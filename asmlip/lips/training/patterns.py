"""Synthetic grey pictures that show nobody: noise, lattices, lettering and clutter."""

from functools import cache

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from asmlip.arrays import Array
from asmlip.lips.sampling import grid

_NOISE_SCALES: dict[str, float | tuple[float, float]] = {
    "grain": 0,
    "hair": (1.6, 0.7),
    "blotch": 4,
    "shade": 14,
}
_TEXTURE = 512


def ramp(values: Array) -> Array:
    """Clip to between 0 and 1."""
    return np.minimum(np.maximum(values, 0), 1)


def blur(levels: Array, sigma: float | tuple[float, float]) -> Array:
    from scipy import ndimage

    return ndimage.gaussian_filter(levels, sigma, truncate=3)


def noise(kind: str, size: tuple[int, ...], rng: Generator) -> Array:
    """Return noise of unit variance: "grain", "hair", "blotch" or "shade", from fine to coarse."""
    top, left = rng.integers(_TEXTURE - max(size), size=2)
    return _texture(kind)[top : top + size[0], left : left + size[1]]


@cache
def _texture(kind: str) -> Array:
    white = np.random.default_rng(0).standard_normal((_TEXTURE, _TEXTURE), np.float32)
    smooth = blur(white, _NOISE_SCALES[kind])
    return smooth / smooth.std()


def pattern(size: tuple[int, int], rng: Generator) -> Array:
    """Return grey levels of a texture, perhaps with bars, a lattice, lettering or clutter."""
    levels = np.sum([noise(kind, size, rng) * rng.random() ** 4 for kind in _NOISE_SCALES], axis=0)
    levels *= rng.random() / levels.std()
    levels += _clutter(size, rng) if rng.random() < 0.5 else _lattice(size, rng)
    if rng.random() < 0.3:
        levels = np.tanh(levels * rng.uniform(1, 10))
    return 128 + (levels - levels.mean()) * (rng.uniform(2, 60) / (levels.std() + 1e-6))


def clouds(size: tuple[int, int], rng: Generator) -> Array:
    """Return smooth noise, mostly drawn out sideways as lips and their shadows are."""
    sigma = rng.uniform(1, 7)
    levels = blur(rng.standard_normal(size, np.float32), (sigma, sigma * rng.uniform(1, 3)))
    return 128 + levels * (rng.uniform(5, 50) / levels.std())


def _lattice(size: tuple[int, int], rng: Generator) -> Array:
    angle = rng.choice([rng.normal(0, 0.1), rng.uniform(0, np.pi)])
    places = grid(*size) * complex(np.exp(1j * angle))
    places += rng.uniform(0, 3) * noise("shade", size, rng)
    across = np.sin(places.real * rng.uniform(0.03, 0.4))
    down = np.sin(places.imag * rng.uniform(0.03, 0.6))
    nothing, mesh = np.zeros_like(down), -(np.maximum(across, down).clip(0) ** 8)
    return [nothing, nothing, down, across * down, mesh][rng.integers(5)]


def _clutter(size: tuple[int, int], rng: Generator) -> Array:
    canvas = Image.new("L", (2 * size[1], 2 * size[0]), int(rng.integers(256)))
    pen, extent = ImageDraw.Draw(canvas), rng.uniform(15, 90)
    for _ in range(rng.choice([2, 6, 25])):
        corner = rng.uniform(-20, 2 * min(size), 2)
        box = [*corner, *(corner + extent * rng.lognormal([0, -0.5], 0.5))]
        grey, width, kind = int(rng.integers(256)), int(rng.integers(1, 9)), rng.integers(5)
        if kind == 0:
            letters = "".join(map(chr, rng.integers(48, 123, 8)))
            pen.text(tuple(corner), letters, grey, font_size=extent)
        elif kind == 1:
            pen.arc(box, rng.uniform(0, 360), rng.uniform(0, 360), grey, width)
        elif kind == 2:
            pen.line([*box[:2], *(corner + rng.normal(0, [90, 40]))], grey, width)
        else:
            (pen.ellipse if kind == 3 else pen.rectangle)(box, grey)
    return np.asarray(canvas.reduce(2), np.float32) / 15

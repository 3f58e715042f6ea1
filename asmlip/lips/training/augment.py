"""Many different mouths from few: other lips, views, light, facial hair and cameras."""

from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from asmlip.arrays import Array
from asmlip.lips.sampling import grid, middle, sample, to_grey
from asmlip.lips.shape import MIRRORED

SOURCE_SIZE, SOURCE_WIDTH = (144, 176), 56.0
"""The level crop that a labelled mouth is kept in, and the mouth's width there."""

SIZE = (88, 104)
_PIXELS = grid(*SIZE)
_COLUMNS = np.linspace(-0.6, 0.6, 121)
_CURVES = (np.r_[0:11], np.r_[20:31], np.r_[20, 39:29:-1], np.r_[0, 19:9:-1])  # top to bottom
_NOISE_SCALES = {"grain": 0, "hair": (1.6, 0.7), "blotch": 4, "shade": 14}


def vary(source: Array, shape: Array, rng: Generator) -> tuple[Array, Array]:
    """Return a random variant of a source crop with its normalised ``shape``, and its contour."""
    if rng.random() < 0.5:
        source, shape = source[:, ::-1], -shape[MIRRORED].conj()
    curves = np.array([np.interp(_COLUMNS, np.sort(shape[c].real), shape[c].imag) for c in _CURVES])
    curves = np.maximum.accumulate(curves).astype(np.float32)
    restyled = _restyle(curves, rng)
    view = _View(rng)

    seen = view.backward(_PIXELS)
    x, y = seen.real, seen.imag
    here = restyled[:, _column(x)]
    nose, chin, cheek = rng.lognormal([0.05, 0.05, 0.05], [0.2, 0.15, 0.2]).tolist()
    down = _restack(y, here, curves[:, _column(x)])
    down += (nose - 1) * np.minimum(y - here[0], 0) + (chin - 1) * np.maximum(y - here[3], 0)
    place = x + (cheek - 1) * (x - x.clip(-0.5, 0.5)) + 1j * down
    levels = sample(source[None], (place * SOURCE_WIDTH + middle(SOURCE_SIZE))[None])[0]
    levels = _paint(levels, x, y, here, rng)

    at = _column(shape.real)
    contour = view.forward(shape.real + 1j * _restack(shape.imag, curves[:, at], restyled[:, at]))
    contour = (contour + middle(SIZE)).astype(np.complex64)
    return _frame(photograph(levels, rng), contour, rng), contour


def _column(x: Array) -> Array:
    return np.clip((x * 100 + 60.5).astype(np.intp), 0, 120)


def _restyle(curves: Array, rng: Generator) -> Array:
    """Make each lip thinner or fuller, and the mouth more or less open."""
    factors = np.exp(rng.normal([-0.2, 0.12, -0.08], [0.33, 0.42, 0.17]))
    factors[[0, 2]] *= rng.lognormal(0, 0.17)
    sizes = np.diff(curves, axis=0)
    factors = np.minimum(factors, np.array([0.26, 0.6, 0.34]) / (sizes.max(axis=1) + 1e-6))
    upper, gap, lower = sizes * factors[:, None]
    top = (curves[1] + curves[2] - gap) / 2
    return np.array([top - upper, top, top + gap, top + gap + lower], np.float32)


def _restack(y: Array, old: Array, new: Array) -> Array:
    """Move heights so that the four curves ``old`` land on ``new``."""
    moved = new[0] + np.minimum(y - old[0], 0) + np.maximum(y - old[3], 0)
    for k in range(3):
        moved += _ramp((y - old[k]) / (old[k + 1] - old[k] + 1e-4)) * (new[k + 1] - new[k])
    return moved


def _ramp(values: Array) -> Array:
    return np.minimum(np.maximum(values, 0), 1)


class _View:
    """A smooth map between pixels and mouth widths: a turned head, a smile, a lopsided mouth."""

    def __init__(self, rng: Generator) -> None:
        strength = rng.choice([0.4, 0.7, 1.0, 1.5])
        self.axis = complex(rng.uniform(36, 54) * np.exp(1j * rng.normal(0, 0.1)))
        self.stretch = float(np.exp(rng.normal(-0.02, 0.1)))
        self.shear, self.yaw, self.smile, self.smirk, self.taper, self.round = (
            strength * rng.normal([0, 0, -0.01, 0, 0, 0], [0.06, 0.07, 0.05, 0.06, 0.2, 0.12])
        ).tolist()

    def _bend(self, points: Array) -> Array:
        x, y = points.real, points.imag
        bump = 1 / (1 + 4 * x * x + y * y) ** 2
        across = self.shear * y + self.yaw * bump
        down = (self.smile + self.smirk * x * 2 + (self.taper * x * 2 + self.round) * y) * bump
        return points + across + 1j * (down + y * (self.stretch - 1))

    def backward(self, pixels: Array) -> Array:
        return self._bend(pixels / self.axis)

    def forward(self, points: Array) -> Array:
        guess = points
        for _ in range(8):
            guess = guess + 0.8 * (points - self._bend(guess))
        return guess * self.axis


def _blur(levels: Array, sigma: Any) -> Array:
    from scipy import ndimage

    return ndimage.gaussian_filter(levels, sigma)


@cache
def _texture(kind: str) -> Array:
    white = np.random.default_rng(0).standard_normal((512, 512), np.float32)
    smooth = _blur(white, _NOISE_SCALES[kind])
    return smooth / smooth.std()


def _noise(kind: str, rng: Generator) -> Array:
    top, left = rng.integers(400, size=2)
    return _texture(kind)[top : top + SIZE[0], left : left + SIZE[1]]


def _paint(levels: Array, x: Array, y: Array, curves: Array, rng: Generator) -> Array:
    """Add lip colour, shadow in the mouth, folds, facial hair and things in the way."""
    outside = np.maximum(np.maximum(curves[0] - y, y - curves[3]), np.abs(x) - 0.5)
    mouth = _ramp(0.5 - outside * rng.uniform(20, 50)) * _ramp((curves[3] - curves[0]) * 25)
    opening = _ramp(np.minimum(y - curves[1], curves[2] - y) * 40)
    if rng.random() < 0.5:
        levels *= 1 + (mouth - opening).clip(0) * rng.uniform(-0.45, 0.2)
    if rng.random() < 0.3:
        levels *= 1 + opening * rng.uniform(-0.7, 0.4)
    if rng.random() < 0.2:  # a tongue
        tip = curves[2] - (curves[2] - curves[1]) * rng.uniform(0.3, 0.8) + 0.5 * x * x
        tongue = opening * _ramp((y - tip) * rng.uniform(8, 30))
        levels += tongue * (rng.uniform(0.5, 1) * levels.mean() - levels)
    if rng.random() < 0.35:  # the folds that a smile draws beside the corners and under the lip
        reach, rise, breadth = rng.uniform([0.56, 0.4, 0.02], [0.8, 1.0, 0.07]).tolist()
        fold = (np.hypot(x, (y - rng.uniform(-0.1, 0.15)) * reach / rise) - reach) / breadth
        depth = _ramp(0.6 + 0.5 * _noise("shade", rng)) * _ramp(outside * 15)
        levels *= 1 - rng.uniform(0.15, 0.55) * depth / (1 + fold * fold)
    if rng.random() < 0.25:
        hair = _noise("hair", rng)
        ragged = 0.012 * (hair + _noise("blotch", rng))
        height = curves[0] + rng.uniform(-0.02, 0.06) - y + ragged
        cover = _ramp(height * 30) * _ramp((rng.uniform(0.15, 0.45) - height) * 12)
        cover *= _ramp((rng.uniform(0.5, 0.8) - np.abs(x) + ragged) * 8)
        if rng.random() < 0.5:
            beard = _ramp((outside - rng.uniform(0.02, 0.2) + 2 * ragged) * 10) * _ramp(y * 6 + 1)
            cover = np.maximum(cover, beard * rng.uniform(0.4, 1))
        levels *= 1 + cover * (rng.lognormal(-0.4, 0.4) * (1 + rng.uniform(0.03, 0.25) * hair) - 1)
    if rng.random() < 0.2:
        edge = rng.choice([-1, 1]).item() * x + rng.uniform(0, 0.5) * (y + y * y)
        behind = _ramp((edge - rng.uniform(0.58, 0.9)) * 25)
        levels += behind * (rng.uniform(0, 230) + 15 * _noise("blotch", rng) - levels)
    if rng.random() < 0.06:  # a finger or a microphone
        turned = (x + 1j * y - complex(*rng.normal(0, [0.45, 0.3]))) * np.exp(7j * rng.random())
        front = _ramp((rng.uniform(0.06, 0.16) - abs(turned - turned.real.clip(0))) * 40)
        levels += front * (rng.uniform(0.3, 1.4) * levels.mean() * front - levels)
    return levels


def photograph(levels: Array, rng: Generator) -> Array:
    """Return grey levels of the size `SIZE` as another camera would see them in other light."""
    slope = (_PIXELS * complex(*rng.normal(0, 0.005, 2))).real
    light = slope + rng.uniform(0, 0.25) * _noise("shade", rng)
    light += rng.uniform(0, 0.07) * _noise("blotch", rng)
    if rng.random() < 0.15:  # a cast shadow
        light -= rng.uniform(0.2, 0.8) * _ramp(3 * _noise("shade", rng))
    levels = np.exp((np.log(np.maximum(levels, 1)) + light) * rng.lognormal(0, 0.3))
    levels *= rng.uniform(60, 190) / levels.mean()
    if rng.random() < 0.6:
        levels = _blur(levels, rng.uniform(0.3, 1.3))
    elif rng.random() < 0.6:
        levels += rng.uniform(0, 1.5) * (levels - _blur(levels, 1))
    return to_grey(levels + rng.uniform(0, 2) ** 2 * _noise("grain", rng))


def _frame(image: Array, contour: Array, rng: Generator) -> Array:
    """Sometimes end the picture close to the lips, as mouth-only clips do."""
    if rng.random() < 0.4:
        for axis, along in enumerate((contour.imag, contour.real)):
            low, high = along.min() - rng.uniform(-1, 20), along.max() + rng.uniform(-1, 20)
            image = image.take(np.arange(SIZE[axis]).clip(int(low), int(high)), axis)
    return image


def pattern(rng: Generator) -> Array:
    """Return grey levels of a texture, perhaps with bars, a lattice, lettering or clutter."""
    levels = np.sum([_noise(kind, rng) * rng.random() ** 4 for kind in _NOISE_SCALES], axis=0)
    levels *= rng.random() / levels.std()
    angle = rng.choice([rng.normal(0, 0.1), rng.uniform(0, np.pi)])
    places = _PIXELS * complex(np.exp(1j * angle)) + rng.uniform(0, 3) * _noise("shade", rng)
    across, down = (
        np.sin(places.real * rng.uniform(0.03, 0.4)),
        np.sin(places.imag * rng.uniform(0.03, 0.6)),
    )
    extras = [0, 0, down, across * down, -(np.maximum(across, down).clip(0) ** 8)]
    levels += _clutter(rng) if rng.random() < 0.5 else extras[rng.integers(len(extras))]
    if rng.random() < 0.3:
        levels = np.tanh(levels * rng.uniform(1, 10))
    return 128 + (levels - levels.mean()) * (rng.uniform(2, 60) / (levels.std() + 1e-6))


def _clutter(rng: Generator) -> Array:
    canvas = Image.new("L", (2 * SIZE[1], 2 * SIZE[0]), int(rng.integers(256)))
    pen, size = ImageDraw.Draw(canvas), rng.uniform(15, 90)
    for _ in range(rng.choice([2, 6, 25])):
        corner = rng.uniform(-20, 180, 2)
        box = [*corner, *(corner + size * rng.lognormal([0, -0.5], 0.5))]
        grey, width, kind = int(rng.integers(256)), int(rng.integers(1, 9)), rng.integers(5)
        if kind == 0:
            pen.text(
                tuple(corner), "".join(map(chr, rng.integers(48, 123, 8))), grey, font_size=size
            )
        elif kind == 1:
            pen.arc(box, rng.uniform(0, 360), rng.uniform(0, 360), grey, width)
        elif kind == 2:
            pen.line([*box[:2], *(corner + rng.normal(0, [90, 40]))], grey, width)
        else:
            (pen.ellipse if kind == 3 else pen.rectangle)(box, grey)
    return np.asarray(canvas.reduce(2), np.float32) / 15


def clouds(rng: Generator) -> Array:
    """Return a picture of smooth noise, mostly drawn out sideways as lips and their shadows are."""
    sigma = rng.uniform(1, 7)
    levels = _blur(rng.standard_normal(SIZE, np.float32), (sigma, sigma * rng.uniform(1, 3)))
    return photograph(128 + levels * (rng.uniform(5, 50) / levels.std()), rng)


def no_mouth(elsewhere: Array, rng: Generator) -> Array:
    """Return a picture without a mouth: a random pattern, or a variant of one given."""
    levels = pattern(rng) if rng.random() < 0.5 else elsewhere[:, :: rng.choice([-1, 1])]
    box = np.array([30 + 35j, 74 + 53j])
    return _frame(photograph(levels, rng), box, rng)

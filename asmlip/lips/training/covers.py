"""Drawn masks, hands and microphones.

Each function takes grey levels and the complex place of each pixel, in mouth widths from the
middle of the lips, and returns new grey levels.
"""

import numpy as np
from numpy.random import Generator

from asmlip.arrays import Array
from asmlip.lips.training.patterns import noise, ramp


def hide_lips(levels: Array, places: Array, rng: Generator) -> Array:
    """Put a mask, a hand or a large microphone before all of the lips."""
    draw = (_mask, _mask, _hand, _large_microphone)[rng.integers(4)]
    return draw(levels, places, rng)


def encroach(levels: Array, places: Array, rng: Generator) -> Array:
    """Put a hand or a large microphone before one side of the lips."""
    outwards = complex(np.exp(1j * (rng.choice([0.4, np.pi - 0.4]) + rng.normal(0, 0.45))))
    if rng.random() < 0.3:
        return _large_microphone(levels, 1.4 * (places - rng.uniform(0.5, 0.8) * outwards), rng)
    beside = places - rng.uniform(0.75, 1.15) * outwards
    return _hand(levels, beside, rng, np.angle(outwards.conjugate()))


def headset(levels: Array, places: Array, rng: Generator) -> Array:
    """Put a small microphone on a stalk beside the mouth."""
    side = rng.choice([-1, 1]).item()
    tip = complex(side * rng.uniform(0.5, 1), rng.normal(0, 0.2))
    turned = (places - tip) * complex(side * np.exp(1j * side * rng.normal(0.4, 0.3)))
    head = rng.uniform(0.07, 0.2) - np.abs(turned)
    stalk = rng.uniform(0.01, 0.04) - np.abs(turned - turned.real.clip(0))
    return _lay(levels, rng.uniform(0.1, 1.8) * levels.mean(), np.maximum(head, stalk), rng)


def _mask(levels: Array, places: Array, rng: Generator) -> Array:
    turned = (places - complex(*rng.normal(0, 0.1, 2))) * complex(np.exp(1j * rng.normal(0, 0.08)))
    x, y = turned.real, turned.imag
    power = rng.choice([2, 4, 12]).item()
    across, down = np.abs(x) / rng.uniform(0.85, 1.5), np.abs(y) / rng.uniform(0.5, 1)
    inside = 1 - (across**power + down**power) ** (1 / power)
    waves = y + rng.normal(0, 0.15) * x * x + rng.uniform(0, 0.02) * noise("shade", y.shape, rng)
    phase = (waves / rng.uniform(0.12, 0.45) + rng.random()) % 1
    pleats = phase if rng.random() < 0.4 else ramp(1.5 - phase / rng.uniform(0.04, 0.25))
    cloth = 1 - rng.uniform(-0.1, 0.6) * pleats
    cloth *= 1 + rng.choice([0, 0.03, 0.15]).item() * noise("blotch", y.shape, rng)
    return _lay(levels, rng.uniform(20, 250) * cloth, inside, rng)


def _hand(levels: Array, places: Array, rng: Generator, angle: float | None = None) -> Array:
    """Turning the picture by about ``angle`` puts the wrist on the right."""
    angle = (rng.choice([0, np.pi, -np.pi / 2]) if angle is None else angle) + rng.normal(0, 0.45)
    turned = (places - complex(*rng.normal(0, 0.08, 2))) * complex(np.exp(1j * angle))
    finger = rng.uniform(0.26, 0.4)
    across = (turned.imag + rng.normal(0, 0.1) * turned.real**2) / finger + rng.random()
    roundness = np.sqrt(np.abs(np.sin(np.pi * across)))
    tips = turned.real + rng.uniform(0.5, 1.1) + 0.15 * roundness
    inside = np.minimum(tips, 2.1 * finger - np.abs(turned.imag))
    skin = 1 - rng.uniform(0.2, 0.7) * (1 - roundness) + 0.05 * noise("blotch", levels.shape, rng)
    return _lay(levels, rng.uniform(0.8, 1.4) * levels.mean() * skin, inside, rng)


def _large_microphone(levels: Array, places: Array, rng: Generator) -> Array:
    turned = (places - complex(*rng.normal(0, 0.08, 2))) * complex(np.exp(1j * rng.normal(0, 0.6)))
    radius = rng.uniform(0.55, 0.85)
    handle = 0.6 * radius - np.abs(turned - 1j * turned.imag.clip(0))
    shine = 1 + rng.uniform(0, 1.5) * ramp(1 - np.abs(turned + 0.25j) / radius)
    shine -= rng.uniform(-0.6, 0.6) * (np.abs(turned.imag) < 0.05)
    shine *= 1 + rng.uniform(0, 0.2) * noise("grain", levels.shape, rng)
    inside = np.maximum(radius - np.abs(turned), handle)
    return _lay(levels, rng.uniform(10, 110) * shine, inside, rng)


def _lay(levels: Array, front: Array | float, inside: Array, rng: Generator) -> Array:
    """Show ``front`` where ``inside``, the distance within its outline, is positive."""
    return levels + ramp(0.5 + inside * rng.uniform(15, 60)) * (front - levels)

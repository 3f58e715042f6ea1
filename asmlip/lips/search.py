"""Fitting the lip model to pictures: from a nearby start, or from nothing."""

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.model import LipModel
from asmlip.lips.profiles import profile_points, residual
from asmlip.lips.sampling import sample
from asmlip.lips.stages import STAGES

_FINALISTS = 8


def fit(lips: LipModel, images: Array, start: Array, *, far: bool) -> tuple[Array, Array]:
    """Return the contour and its confidence in each of (N, H, W) images, from one ``start``.

    The start must be within a fifth of a mouth width, or with ``far`` within half of one.
    """
    starts = np.tile(start, (len(images), 1))
    stages = range(0 if far else 1, len(STAGES))
    points, verdict = _run(lips, images, np.arange(len(images)), starts, stages)
    points = lips.shape.constrain(points)
    return points, _confidence(lips, sample(images, profile_points(points)), verdict)


def locate(lips: LipModel, image: Array, starts: Array) -> tuple[Array, float]:
    """Return the best contour in one image from any number of rough starts, and its confidence."""
    images, points = image[None], starts
    for keep in (3 * _FINALISTS, _FINALISTS):
        points, verdict = _run(lips, images, np.zeros(len(points), int), points, [0])
        points = points[np.argsort(-verdict)[:keep]]
    which = np.zeros(len(points), int)
    points, verdict = _run(lips, images, which, points, [1, 1, 2, 2, 3])
    points = lips.shape.constrain(points)
    profiles = sample(images, profile_points(points)[None])[0]
    confidence = _confidence(lips, profiles, verdict)
    best = confidence.argmax()
    return points[best], float(confidence[best])


def _run(
    lips: LipModel, images: Array, which: Array, points: Array, stages: range | list[int]
) -> tuple[Array, Array]:
    points = points.astype(np.complex64)
    for k in stages:
        points, verdict = STAGES[k].run(lips.search[k], lips.shape, images, which, points)
    return points, verdict


def _confidence(lips: LipModel, profiles: Array, verdict: Array) -> Array:
    """Combine the last stage's verdict with the profile model's residual.

    The network knows the mistakes it was shown; the residual catches pictures unlike any of them.
    """
    profiles = profiles.reshape(len(profiles), -1)
    explained = np.clip((0.6 - residual(lips.profiles, profiles)) / 0.4, 0, 1)
    contrast = np.clip(profiles.std(axis=1) - 1, 0, 1)
    return (0.5 + 0.5 * np.tanh(verdict / 2)) * explained * contrast

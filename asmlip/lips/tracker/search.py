"""Fitting the lip model to pictures: from a nearby start, or from many rough ones."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.model import LipModel
from asmlip.lips.profiles import profile_points, residual
from asmlip.lips.sampling import sample
from asmlip.lips.shape import pose
from asmlip.lips.tracker.network import activations, probability
from asmlip.lips.tracker.stages import Stage, Step, run_stages

# Levels of confidence.
FOUND = 0.15  # a frame counts as showing the lips
PLAUSIBLE = 0.35  # lips in a face are believed, and other frames may start from them
SURE = 0.6  # no other start is tried
CERTAIN = 0.9  # lips are believed without a face, and no other search is tried

_FINALISTS = 20


Start: TypeAlias = Literal["face", "near", "far"]
"""Where a fit starts: at a face's mouth, within a fifth of a mouth width, or within half of one."""


def fit(lips: LipModel, images: Array, starts: Array, start: Start) -> tuple[Array, Array]:
    """Return the contour and its confidence in each of (N, H, W) images, from (N, 40) starts."""
    stages = lips.search if start == "far" else lips.search[1:]
    if start == "face":  # which places the mouth so well that the other stages add nothing
        stages = tuple(stage for stage in stages if stage.feeds_confidence)
    step = run_stages(stages, lips.shape, images, np.arange(len(images)), starts)
    points = lips.shape.constrain(step.points)
    return points, _confidence(lips, sample(images, profile_points(points)), step)


def locate(lips: LipModel, image: Array, starts: Array) -> tuple[Array, float]:
    """Return the best contour in one image from any number of rough starts, and its confidence."""

    def run(stages: Iterable[Stage], points: Array) -> Step:
        which = np.zeros(len(points), int)
        return run_stages(stages, lips.shape, image[None], which, points)

    for keep in (3 * _FINALISTS, _FINALISTS):
        step = run(lips.search[:1], starts)
        starts = step.points[np.argsort(-step.verdict)[:keep]]
    step = run([*lips.search[1:], lips.search[-1]], starts)
    points = lips.shape.constrain(step.points)
    confidence = _confidence(lips, sample(image[None], profile_points(points)[None])[0], step)
    # Starts that ended in the same place back each other up, and their average is steadier.
    apart = np.abs((points[:, None] - points) / pose(points)[1]).mean(axis=2)
    votes = np.exp(-((apart / 0.15) ** 2)) * confidence**4 + 1e-12
    best = np.argmax(confidence * votes.sum(axis=1) ** 0.25)
    return (votes[best] @ points / votes[best].sum()).astype(np.complex64), float(confidence[best])


def _confidence(lips: LipModel, profiles: Array, step: Step) -> Array:
    """Combine the confidence network's output with the profile model's residual.

    The network knows the mistakes it was shown; the residual catches pictures unlike any of them.
    """
    profiles = profiles.reshape(len(profiles), -1)
    explained = np.clip((0.5 - residual(lips.profiles, profiles)) / 0.3, 0, 1)
    contrast = np.clip(profiles.std(axis=1) - 1, 0, 1)
    return probability(activations(lips.confidence, step.seen)[-1][:, 0]) * explained * contrast

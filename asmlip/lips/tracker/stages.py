"""The steps of the search, from coarse to fine. Each looks at the image and corrects a contour."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.sampling import grid
from asmlip.lips.shape import POINTS, ShapeModel, as_rows, from_rows, pose
from asmlip.lips.tracker.edges import CHANNELS, describe
from asmlip.lips.tracker.network import Layers, activations


@dataclass(frozen=True)
class Stage:
    """Where a step looks. Lengths are in mouth widths."""

    cell: float  # the size of the cells that edges are pooled over
    size: tuple[int, int]  # the patch, in rows and columns of cells
    reach: float  # the mean distance from the true contour that the step learns to correct
    hidden: tuple[int, ...]
    places: Array  # (P,) offsets from the contour points `anchors`, or else from the centre
    anchors: Array | None = None

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        """The shapes of the network's layers, which end in 80 corrections and a verdict."""
        sizes = [CHANNELS * len(self.places) + POINTS, *self.hidden, 2 * POINTS + 1]
        return [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]

    def inputs(self, model: ShapeModel, images: Array, which: Array, points: Array) -> Array:
        """Return what the network is shown for contours in ``images[which]``."""
        centre, axis = pose(points)
        shape = (points - centre) / axis
        places = np.broadcast_to(self.places, (len(points), len(self.places)))
        if self.anchors is not None:
            places = places + shape[:, self.anchors]
        seen = describe(
            images, which, centre[:, 0], axis[:, 0], places, cell=self.cell, size=self.size
        )
        seen -= np.float32(0.2)  # about its mean, which speeds up training
        seen *= 3
        return np.hstack([seen, as_rows(shape - model.mean)[:, 1::2] * 15])

    def start(self, model: ShapeModel, points: Array) -> Array:
        """Return the contours that this step corrects: a coarse one keeps only their pose."""
        if self.anchors is not None:
            return points
        centre, axis = pose(points)
        return centre + axis * model.mean

    def run(
        self, layers: Layers, model: ShapeModel, images: Array, which: Array, points: Array
    ) -> "Step":
        """Correct (N, 40) contours in ``images[which]``."""
        points = self.start(model, points)
        seen = self.inputs(model, images, which, points)
        output = activations(layers, seen)[-1]
        correction = from_rows(output[:, :-1].clip(-6, 6)) * np.float32(self.reach / 3)
        return Step(points + pose(points)[1] * correction, output[:, -1], seen)


class Step(NamedTuple):
    points: Array  # (N, 40) corrected contours
    verdict: Array  # (N,) log odds that the start was within the stage's reach
    seen: Array  # (N, inputs) what the network was shown


def _along_contour(spacing: float) -> tuple[Array, Array]:
    """Return places and anchors: profiles across both lips, and a ring round each corner."""
    upper, lower = [2, 3, 4, 5, 6, 7, 8], [12, 13, 14, 15, 16, 17, 18]
    ring = np.exp(2j * np.pi * np.arange(8) / 8)
    groups = [
        (upper, 1j * np.array([-2.5, -1, 0, 1])),
        (lower, 1j * np.array([-1, 0, 1, 2.5])),
        (np.add(upper, 20), 1j * np.array([-0.5, 0.5])),
        (np.add(lower, 20), 1j * np.array([-0.5, 0.5])),
        ([0, 10], np.r_[0, ring * 1.2, ring[::2] * 2.6]),
    ]
    anchors = np.concatenate([np.repeat(points, len(steps)) for points, steps in groups])
    places = np.concatenate([np.tile(steps, len(points)) for points, steps in groups])
    return (places * spacing).astype(np.complex64), anchors


STAGES = (
    Stage(0.12, (14, 17), 0.5, (192, 128), grid(9, 11).ravel() * np.float32(0.18)),
    Stage(0.08, (16, 20), 0.2, (256, 128), grid(11, 12).ravel() * np.float32(0.115)),
    Stage(0.06, (19, 25), 0.1, (256, 128), *_along_contour(0.075)),
    Stage(0.045, (22, 30), 0.09, (256, 128), *_along_contour(0.05)),
)

_CONFIDENCE_STAGES = (1, 3)
_CONFIDENCE_INPUTS = sum(STAGES[k].layer_shapes[0][0] - 1 for k in _CONFIDENCE_STAGES)
CONFIDENCE_SHAPES = [(_CONFIDENCE_INPUTS + 1, 96), (97, 48), (49, 1)]
"""The layers of the network that tells lips from other things, by a wide and a close view."""


def run_stages(
    stages: Iterable[int],
    search: Sequence[Layers],
    model: ShapeModel,
    images: Array,
    which: Array,
    points: Array,
) -> Step:
    """Run the numbered stages in turn. After the finest, ``seen`` is what gives the confidence."""
    points, seen = points.astype(np.complex64), {}
    for k in stages:
        step = STAGES[k].run(search[k], model, images, which, points)
        points, seen[k] = step.points, step.seen
    if k == _CONFIDENCE_STAGES[-1]:
        return step._replace(seen=np.hstack([seen[k] for k in _CONFIDENCE_STAGES]))
    return step

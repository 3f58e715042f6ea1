"""Fitting consecutive frames together, and recovering the doubtful ones from their neighbours."""

from collections.abc import Sequence

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.crop import around
from asmlip.lips.model import LipModel
from asmlip.lips.shape import pose
from asmlip.lips.tracker.search import PLAUSIBLE, SURE, fit


class Block:
    """The best fit so far for each of some consecutive frames."""

    def __init__(self, lips: LipModel, images: Sequence[Array]) -> None:
        self.lips, self.images = lips, images
        self.points = np.tile(lips.shape.mean, (len(images), 1))
        self.confidence = np.zeros(len(images))
        self.settled = np.zeros(len(images), bool)

    def settle(self, frame: int, points: Array, confidence: float) -> None:
        """Take a search's result, which is more thorough than a fit."""
        self.points[frame], self.confidence[frame] = points, confidence
        self.settled[frame] = True

    def spread(self, start: Array) -> None:
        """Fit the frames from ``start``, then the doubtful ones from their nearest good frame."""
        self._fit(np.flatnonzero(~self.settled), start, far=False)
        tried = np.zeros((len(self.images),) * 2, bool)
        if self.confidence.max() < PLAUSIBLE:
            self._fit(np.arange(len(self.images)), start, far=True)
        while not self.settled.all() and self.confidence.max() >= PLAUSIBLE:
            good = np.flatnonzero(self.confidence >= min(SURE, self.confidence.max()))
            doubtful = np.flatnonzero(~self.settled)
            seeds = good[np.abs(doubtful[:, None] - good).argmin(axis=1)]
            fresh = np.flatnonzero(~tried[doubtful, seeds])
            if not len(fresh):
                break
            seed = seeds[fresh[0]]
            frames = np.union1d(doubtful[fresh][seeds[fresh] == seed], self._moved(seed, doubtful))
            tried[frames, seed] = True
            self._fit(frames, self.points[seed], far=True)

    def _moved(self, seed: int, doubtful: Array) -> Array:
        """Return doubtful frames whose lips were found close to the seed's, to share its crop."""
        centres, axes = pose(self.points)
        return doubtful[np.abs(centres[doubtful, 0] - centres[seed]) < 0.1 * np.abs(axes[seed])]

    def _fit(self, frames: Array, start: Array, *, far: bool) -> None:
        if not len(frames):
            return
        centre, axis = (value.item() for value in pose(start))
        crop = around([self.images[k] for k in frames], centre, abs(axis))
        points, confidence = fit(self.lips, crop.images, crop.inward(start), far=far)
        points = crop.outward(points)
        centres, axes = (value[:, 0] for value in pose(points))
        height, width = self.images[0].shape
        inside = (np.abs(centres.real / width - 0.5) < 0.5) & (
            np.abs(centres.imag / height - 0.5) < 0.5
        )
        confidence *= inside & (np.abs(axes) > 10) & (axes.real > 0.5 * np.abs(axes))
        # A fit that ended far from its start is rough, however sure it is.
        near = np.abs(centres - centre) + np.abs(axes - axis) / 2 < (0.5 if far else 0.2) * abs(
            axis
        )
        settled = near & (confidence >= SURE)
        better = settled | (confidence > self.confidence[frames])
        self.points[frames[better]] = points[better]
        self.confidence[frames[better]] = confidence[better]
        self.settled[frames] |= settled

"""The randomly varied pictures that the networks learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.shape import POINTS
from asmlip.lips.training import augment
from asmlip.lips.training.sources import Source
from asmlip.parallel import parallel_map

_CHUNK = 500
_WITHOUT_MOUTH = 5  # one picture in so many


@dataclass(frozen=True)
class Examples:
    """Pictures to learn from. One without a mouth has a made-up contour to start from."""

    images: Array  # (N, H, W) uint8
    contours: Array  # (N, 40) complex
    has_mouth: Array  # (N,) bool


def vary_sources(
    sources: Sequence[Source], count: int, seed: int, jobs: int | None, shares: Array | None = None
) -> Examples:
    """Return ``count`` examples. Sources are drawn by their ``shares``, or else equally often."""
    rng, tasks = np.random.default_rng(seed), []
    firsts = range(0, count, _CHUNK)
    for first in firsts:
        pictures = []
        for number in rng.choice(len(sources), min(_CHUNK, count - first), p=shares):
            source = sources[number]
            frame, miss = rng.integers([len(source.crops), len(source.elsewhere)])
            pictures.append((source.crops[frame], source.shapes[frame], source.elsewhere[miss]))
        tasks.append((pictures, int(rng.integers(2**32))))
    images = np.empty((count, *augment.SIZE), np.uint8)
    contours, has_mouth = np.empty((count, POINTS), np.complex64), np.empty(count, bool)
    parts = parallel_map(_vary, tasks, jobs=jobs, label="Varying")
    for first, part in zip(firsts, parts, strict=True):
        rows = slice(first, first + _CHUNK)
        images[rows], contours[rows], has_mouth[rows] = part
    return Examples(images, contours, has_mouth)


def _vary(task: tuple[list[tuple[Array, Array, Array]], int]) -> tuple[Array, Array, Array]:
    pictures, seed = task
    rng = np.random.default_rng(seed)
    has_mouth = np.arange(1, len(pictures) + 1) % _WITHOUT_MOUTH != 0
    varied = [
        augment.vary(crop, shape, rng) if shown else augment.no_mouth(crop, shape, elsewhere, rng)
        for (crop, shape, elsewhere), shown in zip(pictures, has_mouth, strict=True)
    ]
    images, contours = map(np.array, zip(*varied, strict=True))
    return images, contours, has_mouth

"""Following one person's lips through a clip, a block of frames at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io import Clip, Frame, read_frames
from asmlip.io.clip import as_clip
from asmlip.lips.model import LipModel, load_lips
from asmlip.lips.shape import as_pairs
from asmlip.lips.tracker.block import Block
from asmlip.lips.tracker.search import FOUND, PLAUSIBLE, SURE
from asmlip.lips.tracker.subject import Subject

_BLOCK, _BLOCK_PIXELS = 75, 25_000_000
_SMALLEST_FRAME = 16


@dataclass(frozen=True)
class Fit:
    frame: Frame
    points: Array  # (40,) complex; meaningless where the confidence is under `FOUND`
    confidence: float


@dataclass(frozen=True)
class Track:
    """The lip contours of the frames of a clip in which they were found."""

    indices: Array  # (T,) frame numbers in the file
    contours: Array  # (T, 40, 2) x and y in upright pixels
    confidence: Array  # (T,) from 0 to 1
    frames: int  # how many frames the clip has, found or not

    @property
    def coverage(self) -> float:
        """The share of the clip's frames in which the lips were found."""
        return len(self.indices) / self.frames

    def __str__(self) -> str:
        return (
            f"lips in {len(self.indices)} of {self.frames} frames ({self.coverage:.0%}), "
            f"mean confidence {self.confidence.mean():.2f}"
        )


def track(clip: Clip | Path | str, lips: LipModel | None = None) -> Track:
    """Find the lips in every frame of a clip, or raise InputError if there are none."""
    clip = as_clip(clip)
    found, frames = [], 0
    for result in follow(read_frames(clip), clip, lips or load_lips()):
        frames += 1
        if result.confidence >= FOUND:
            found.append((result.frame.index, result.points, result.confidence))
    indices, points, confidence = map(np.array, zip(*found, strict=True))
    return Track(indices, as_pairs(points), confidence, frames)


def follow(frames: Iterable[Frame], clip: Clip, lips: LipModel) -> Iterator[Fit]:
    """Stream a fit for each frame. At the end, raise InputError if the lips were never found."""
    tracker, stream, count = _Tracker(clip, lips), iter(frames), 0
    for first in stream:
        if min(first.image.shape) < _SMALLEST_FRAME:
            height, width = first.image.shape
            raise InputError(f"{clip}: frames of {width}×{height} are too small to show lips.")
        block = [first, *islice(stream, min(_BLOCK - 1, _BLOCK_PIXELS // first.image.size))]
        points, confidence = tracker.advance([frame.image for frame in block])
        count += len(block)
        yield from map(Fit, block, points, confidence.tolist())
    if tracker.subject.last is None:
        raise InputError(
            f"{clip}: {tracker.subject.failure(f'{count} frame' + 's' * (count != 1))}"
        )


class _Tracker:
    """Remembers where the lips last were, and what to look for when they are lost."""

    def __init__(self, clip: Clip, lips: LipModel) -> None:
        self.lips, self.subject = lips, Subject(clip, lips)
        self.blocks = self.lost_for = 0

    def advance(self, images: Sequence[Array]) -> tuple[Array, Array]:
        """Return the contours and confidence of the next block of frames."""
        block, subject = Block(self.lips, images), self.subject
        self.blocks += 1
        if subject.last is not None:
            block.spread(subject.last)
        # A search costs as much as many frames, so there are fewer once they keep failing.
        stride = max((len(images) - 1) // 3, 1) if self.lost_for < 3 else len(images)
        earliest = 0
        while len(lost := np.flatnonzero(block.confidence[earliest:] < PLAUSIBLE)):
            frame = earliest + lost[0]
            earliest = frame + stride
            if sighting := subject.search(images[frame], alone=len(images) == self.blocks == 1):
                block.settle(frame, sighting.points, sighting.confidence)
                block.spread(sighting.points)
        if subject.others:
            block.confidence[[not subject.is_ours(points) for points in block.points]] = 0
        best = block.confidence.max()
        self.lost_for = 0 if best >= FOUND else self.lost_for + 1
        if best >= FOUND:
            good = np.flatnonzero(block.confidence >= max(FOUND, min(SURE, 0.8 * best)))[-5:]
            typical = good[
                np.abs(block.points[good, None] - block.points[good]).sum((1, 2)).argmin()
            ]
            subject.seen(images[typical], block.points[typical])
        return block.points, block.confidence

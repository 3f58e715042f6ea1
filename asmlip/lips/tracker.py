"""Following one person's lips through a clip, a block of frames at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io import Clip, Frame, read_frames
from asmlip.lips.crop import around
from asmlip.lips.finding import DOMINANCE, PLAUSIBLE, Sighting, find_faces, find_mouth
from asmlip.lips.model import LipModel, load_lips
from asmlip.lips.search import fit
from asmlip.lips.shape import as_pairs, pose

FOUND = 0.15
"""The least confidence at which a frame counts as showing the lips."""

_SURE = 0.6  # below this, other starts are tried
_BLOCK, _BLOCK_PIXELS = 25, 50_000_000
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
    clip = clip if isinstance(clip, Clip) else Clip(Path(clip))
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
    if tracker.last is None:
        raise InputError(f"{clip}: {tracker.failure(f'{count} frame' + 's' * (count != 1))}")


class _Tracker:
    """Remembers where the lips last were, and where other people's are."""

    def __init__(self, clip: Clip, lips: LipModel) -> None:
        self.clip, self.lips = clip, lips
        self.view = "face" if clip.face and clip.view == "auto" else clip.view
        self.last: Array | None = None
        self.others: list[Array] = []
        self.most_faces = 0
        self.lost_for = 0  # blocks

    def advance(self, images: Sequence[Array]) -> tuple[Array, Array]:
        """Return the contours and confidence of the next block of frames."""
        block = _Block(self.lips, images)
        if self.last is not None:
            block.spread(self.last)
        # A search costs as much as many frames, so it is tried less often the longer it fails.
        if self.lost_for % min(1 + self.lost_for // 8, 4) == 0:
            for share in (0.5, 1, 0):
                lost = np.flatnonzero(block.confidence < PLAUSIBLE)
                if not len(lost) or (share != 0.5 and (len(lost) < 3 or self.lost_for > 2)):
                    break
                if sighting := self._search(images[lost[round(share * (len(lost) - 1))]]):
                    block.spread(sighting.points)
                    break
        if self.others:
            block.confidence[[not self._is_ours(points) for points in block.points]] = 0
        best = block.confidence.max()
        self.lost_for = 0 if best >= FOUND else self.lost_for + 1
        if best >= FOUND:
            recent = block.points[block.confidence >= max(FOUND, min(_SURE, 0.8 * best))][-5:]
            self.last = recent[np.abs(recent[:, None] - recent).sum(axis=(1, 2)).argmin()]
        return block.points, block.confidence

    def failure(self, frames: str) -> str:
        """Say why nothing was found."""
        if self.most_faces:
            return f"there is no face {self.clip.face}: only {self.most_faces} found."
        if self.view == "face":
            return (
                f"no face found in {frames}. If the clip shows only the mouth, pass --view mouth."
            )
        if self.view == "mouth":
            return f"no mouth found in {frames}. If the clip shows a whole face, pass --view face."
        return f"no face or mouth found in {frames}. The speaker must face the camera, well lit."

    def _search(self, image: Array) -> Sighting | None:
        if image.max() - image.min() < 8:
            return None
        if self.view != "mouth" and (face := self._search_faces(image, [0])):
            return face
        mouth = None if self.view == "face" else find_mouth(self.lips, image)
        if self.view != "mouth" and (not mouth or mouth.confidence < 0.9):
            face = self._search_faces(image, [25, -25])
            if face:
                return face
        if mouth and mouth.confidence >= (_SURE if self.view == "auto" else PLAUSIBLE):
            self.view = "mouth"
            return mouth
        return None

    def _search_faces(self, image: Array, tilts: Sequence[float]) -> Sighting | None:
        every = bool(self.clip.face) or self.last is not None
        for tilt in tilts:
            faces = find_faces(self.lips, image, every=every, tilt=tilt)
            if faces and (face := self._choose(faces)):
                self.view = "face"
                if self.last is None or len(faces) > 1:
                    self.others = [other.points for other in faces if other is not face]
                return face
        return None

    def _choose(self, faces: list[Sighting]) -> Sighting | None:
        if (last := self.last) is not None:
            face = min(faces, key=lambda face: abs(face.points.mean() - last.mean()))
            (_, now), (_, before) = pose(face.points), pose(last)
            moved = abs(face.points.mean() - last.mean()) / abs(before.item())
            # A face is nearly four mouths wide, so this one overlaps the one that was lost.
            same = moved < 3 and 1 / DOMINANCE < abs((now / before).item()) < DOMINANCE
            return face if same and self._is_ours(face.points) else None
        if self.clip.face:
            self.most_faces = max(self.most_faces, len(faces))
            return faces[self.clip.face - 1] if self.clip.face <= len(faces) else None
        largest = max(faces, key=lambda face: face.size)
        if sum(face.size * DOMINANCE > largest.size for face in faces) > 1:
            raise InputError(
                f"{self.clip}: it shows more than one face, and none dominates. "
                "Choose one with --face N, counting from 1 at the left."
            )
        return largest

    def _is_ours(self, points: Array) -> bool:
        """Whether lips are nearer to where ours were than to where anybody else's were."""
        if self.last is None:
            return True
        ours = abs(points.mean() - self.last.mean())
        return all(abs(points.mean() - other.mean()) > ours for other in self.others)


class _Block:
    """The best fit so far for each of some consecutive frames."""

    def __init__(self, lips: LipModel, images: Sequence[Array]) -> None:
        self.lips, self.images = lips, images
        self.points = np.tile(lips.shape.mean, (len(images), 1))
        self.confidence = np.zeros(len(images))
        self.settled = np.zeros(len(images), bool)

    def spread(self, start: Array) -> None:
        """Fit the frames from ``start``, then the doubtful ones from their nearest good frame."""
        self._fit(np.flatnonzero(~self.settled), start, far=False)
        tried = np.zeros((len(self.images),) * 2, bool)
        if self.confidence.max() < PLAUSIBLE:
            self._fit(np.arange(len(self.images)), start, far=True)
        while not self.settled.all() and self.confidence.max() >= PLAUSIBLE:
            good = np.flatnonzero(self.confidence >= min(_SURE, self.confidence.max()))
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
        settled = near & (confidence >= _SURE)
        better = settled | (confidence > self.confidence[frames])
        self.points[frames[better]] = points[better]
        self.confidence[frames[better]] = confidence[better]
        self.settled[frames] |= settled

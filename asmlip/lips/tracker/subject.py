"""Whose lips a clip is about: choosing a face or a mouth, and keeping to that person."""

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io import Clip
from asmlip.lips.model import LipModel
from asmlip.lips.shape import pose
from asmlip.lips.tracker.finding import (
    DOMINANCE,
    Sighting,
    find_faces,
    find_mouth,
    find_mouth_twice,
)
from asmlip.lips.tracker.search import CERTAIN, PLAUSIBLE, SURE

_TILTS = (25, -25)  # degrees; the face cascade itself manages about 15
_BEYOND_DOUBT = 0.995
_FACE = 3.7  # a face's width in mouths


class Subject:
    """Where our lips last were, and where other people's are."""

    def __init__(self, clip: Clip, lips: LipModel) -> None:
        self.clip, self.lips = clip, lips
        self.view = "face" if clip.face and clip.view == "auto" else clip.view
        self.last: Array | None = None
        self.others: list[Array] = []
        self._most_faces = 0
        self._counted = np.empty(0)  # the frame in which faces were last counted

    def search(self, image: Array, *, alone: bool) -> Sighting | None:
        """Look for our lips anywhere in a frame, which may be the clip's only one."""
        if image.max() - image.min() < 8:
            return None
        every = bool(self.clip.face) or self.last is not None
        faces = [] if self.view == "mouth" else find_faces(self.lips, image, every=every)
        mouth = None
        if self.view != "face" and _best(faces) < _BEYOND_DOUBT:
            mouth = (find_mouth_twice if alone else find_mouth)(self.lips, image)
        # A mouth that fills much of the frame leaves no room for a face.
        fills = (
            mouth and mouth.confidence > CERTAIN and _width(mouth.points) * _FACE > min(image.shape)
        )
        for tilt in () if fills or self.view == "mouth" else _TILTS:
            if _best(faces) < CERTAIN:
                faces = max(faces, find_faces(self.lips, image, every=every, tilt=tilt), key=_best)
        # Among a video's many frames, something will look a little like lips by chance.
        least = PLAUSIBLE if alone else CERTAIN if self.view == "auto" else SURE
        if mouth and mouth.confidence >= max(least, _best(faces) + (0 if fills else 0.1)):
            self.view, self.last = "mouth", mouth.points
            return mouth
        face = self._choose(faces) if faces else None
        if face:
            self.others += [other.points for other in faces if other is not face]
            self.view, self.last, self._counted = "face", face.points, image
        return face

    def seen(self, image: Array, points: Array) -> None:
        """Note our lips in a later frame. If the rest of it has changed, count the faces again."""
        self.last = points
        if self.view != "face" or not _changed_elsewhere(self._counted, image, points):
            return
        self._counted = image
        faces = find_faces(self.lips, image, every=False)
        ours = [face for face in faces if face.covers(points.mean())]
        others = [face for face in faces if face not in ours and face.confidence > CERTAIN]
        self.others = [face.points for face in others] or self.others
        size = ours[0].size if ours else _FACE * _width(points)
        if not self.clip.face and any(face.size * DOMINANCE > size for face in others):
            raise self._ambiguous()

    def is_ours(self, points: Array) -> bool:
        """Whether lips are nearer to where ours were than to where anybody else's were."""
        if self.last is None:
            return True
        ours = abs(points.mean() - self.last.mean())
        return all(abs(points.mean() - other.mean()) > ours for other in self.others)

    def failure(self, frames: str) -> str:
        """Say why nothing was found in so many frames."""
        if self._most_faces:
            return f"there is no face {self.clip.face}: only {self._most_faces} found."
        if self.view == "face":
            return (
                f"no face found in {frames}. If the clip shows only the mouth, pass --view mouth."
            )
        if self.view == "mouth":
            return f"no mouth found in {frames}. If the clip shows a whole face, pass --view face."
        return f"no face or mouth found in {frames}. The speaker must face the camera, well lit."

    def _choose(self, faces: list[Sighting]) -> Sighting | None:
        if (last := self.last) is not None:
            face = min(faces, key=lambda face: abs(face.points.mean() - last.mean()))
            overlaps = abs(face.points.mean() - last.mean()) < 0.8 * _FACE * _width(last)
            alike = 1 / DOMINANCE < _width(face.points) / _width(last) < DOMINANCE
            return face if overlaps and alike and self.is_ours(face.points) else None
        if self.clip.face:
            self._most_faces = max(self._most_faces, len(faces))
            return faces[self.clip.face - 1] if self.clip.face <= len(faces) else None
        largest = max(faces, key=lambda face: face.size)
        if sum(face.size * DOMINANCE > largest.size for face in faces) > 1:
            raise self._ambiguous()
        return largest

    def _ambiguous(self) -> InputError:
        return InputError(
            f"{self.clip}: it shows more than one face, and none dominates. "
            "Choose one with --face N, counting from 1 at the left."
        )


def _best(faces: list[Sighting]) -> float:
    return max((face.confidence for face in faces), default=0)


def _width(points: Array) -> float:
    return abs(pose(points)[1].item())


def _changed_elsewhere(before: Array, now: Array, points: Array) -> bool:
    """Whether enough of the frame has changed, away from our face, for another to have come."""
    face = _FACE * _width(points)
    step = max(int(face / 16), 1)
    rows, columns = np.nonzero(
        np.abs(now[::step, ::step] - before[::step, ::step].astype(int)) > 20
    )
    away = np.abs(step * (columns + 1j * rows) - points.mean() + 0.3j * face) > 0.7 * face
    return bool(away.sum() * step**2 > 0.15 * face**2)

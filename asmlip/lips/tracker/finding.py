"""Finding lips with no start: under each face, or anywhere in a picture of a mouth."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.crop import WIDEST, around, shrink
from asmlip.lips.model import LipModel
from asmlip.lips.sampling import grid, middle, warp
from asmlip.lips.shape import MIRRORED, pose
from asmlip.lips.tracker.search import CERTAIN, PLAUSIBLE, locate

DOMINANCE = 1.5
"""How many times wider than any other a face must be to be chosen unasked."""

SMALLEST_FACE = 48  # pixels, which gives a mouth of about 13
_CASCADE_SIZE = 24
_MOUTH_IN_FACE, _MOUTH_WIDTH = 0.29j, 0.27  # from the face's centre, in face widths


@dataclass(frozen=True, eq=False)
class Sighting:
    points: Array  # (40,) complex, in the frame
    confidence: float
    size: float = 0.0  # the width of the face, if there is one

    def covers(self, point: complex) -> bool:
        """Whether a point is too near these lips to be another face's."""
        return bool(abs(self.points.mean() - point) < self.size / 2)


def find_faces(lips: LipModel, image: Array, *, every: bool, tilt: float = 0) -> list[Sighting]:
    """Return the lips of the faces in a frame, from left to right.

    The search goes from large faces to small. Unless ``every`` face is wanted, it stops at
    those that the largest would dominate. ``tilt`` is the heads' lean, in degrees.
    """
    found: list[Sighting] = []
    largest, smallest = float(min(image.shape)), min(image.shape) / 3.3
    while True:
        floor = SMALLEST_FACE
        if found:
            floor = max(floor, int(max(face.size for face in found) / (5 if every else DOMINANCE)))
        smallest = max(smallest, floor)
        if smallest * 1.05 > largest:
            return sorted(found, key=lambda face: face.points.real.mean())
        for centre, axis in _detect(image, smallest, largest, tilt):
            mouth = centre + axis * _MOUTH_IN_FACE
            if not any(face.confidence > CERTAIN and face.covers(mouth) for face in found):
                points, confidence = _near(lips, image, mouth, axis * _MOUTH_WIDTH)
                if confidence >= PLAUSIBLE:
                    # The cascade's box and the mouth's width are each only a rough measure.
                    size = abs(axis * pose(points)[1].item() / _MOUTH_WIDTH) ** 0.5
                    found = _distinct([*found, Sighting(points, confidence, size)])
        largest, smallest = smallest, smallest / 2


def find_mouth(lips: LipModel, image: Array) -> Sighting:
    """Return the best lips that fill from a fifth to all of a picture's width."""
    height, width = image.shape
    span, best = min(width, 1.8 * height), None
    for shares in ((0.8, 0.57, 0.4), (0.28, 0.2)):
        crop = shrink(image, span * shares[1] / WIDEST)
        starts = []
        for size in span * np.array(shares):
            counts = np.clip(np.ceil(np.array([height, width]) / size * 2.5 - 1.7), 1, 16)
            centres = middle((height, width)) + 0.4 * size * grid(*counts.astype(int))
            starts.append(centres.reshape(-1, 1) + size * lips.shape.mean)
        points, confidence = locate(lips, crop.images[0], crop.inward(np.vstack(starts)))
        if best is None or confidence > best.confidence + 0.2:
            best = Sighting(crop.outward(points), confidence)
        if best.confidence > CERTAIN:
            break
    assert best is not None
    return best


def find_mouth_twice(lips: LipModel, image: Array) -> Sighting:
    """Average `find_mouth` with its answer for the mirror image, as a lone picture needs."""
    plain, mirrored = find_mouth(lips, image), find_mouth(lips, image[:, ::-1])
    mirrored = replace(mirrored, points=(image.shape[1] - 1 - mirrored.points.conj())[MIRRORED])
    best = max(plain, mirrored, key=lambda mouth: mouth.confidence)
    if np.abs((plain.points - mirrored.points) / pose(best.points)[1]).mean() > 0.2:
        return best
    return replace(best, points=(plain.points + mirrored.points) / 2)


def _distinct(faces: list[Sighting]) -> list[Sighting]:
    """Keep the surest of overlapping faces, and none that is far less sure than the best."""
    kept: list[Sighting] = []
    for face in sorted(faces, key=lambda face: -face.confidence):
        doubtful = kept and face.confidence < 0.7 * kept[0].confidence
        if not doubtful and not any(other.covers(face.points.mean()) for other in kept):
            kept.append(face)
    return kept


def _near(lips: LipModel, image: Array, centre: complex, axis: complex) -> tuple[Array, float]:
    crop = around([image], centre, abs(axis))
    offsets = np.array([0, -0.25j, 0.25j, 0])[:, None]
    starts = centre + axis * (offsets + np.array([1, 1, 1, 1.3])[:, None] * lips.shape.mean)
    points, confidence = locate(lips, crop.images[0], crop.inward(starts))
    return crop.outward(points), confidence


def _detect(
    image: Array, smallest: float, largest: float, tilt: float
) -> list[tuple[complex, complex]]:
    """Return the centre of each face, and its axis from one side to the other."""
    crop = shrink(image, smallest / _CASCADE_SIZE)
    small, turn = crop.images[0], complex(np.exp(1j * np.radians(tilt)))
    pivot = middle(small.shape)
    if tilt:
        small = warp(small, pivot, turn, small.shape)
    most = min(int(1.45 * largest / crop.scale), *small.shape)
    boxes = _cascade().detect_multi_scale(small, 1.15, 1, (_CASCADE_SIZE,) * 2, (most,) * 2, 2)
    faces = []
    for box in sorted(boxes, key=lambda box: -box["width"]):
        centre = complex(box["c"], box["r"]) + middle((box["height"], box["width"]))
        place = crop.outward(np.array(pivot + (centre - pivot) * turn))
        faces.append((complex(place), box["width"] * crop.scale * turn))
    return faces


@cache
def _cascade() -> Any:
    from skimage import data
    from skimage.feature import Cascade

    return Cascade(data.lbp_frontal_face_cascade_filename())

"""The faces of a whole clip, each with its track, numbered in reading order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.io import Clip, Frame, read_frames
from asmlip.io.clip import as_clip
from asmlip.lips.model import LipModel, load_lips
from asmlip.lips.shape import POINTS, as_pairs
from asmlip.lips.tracker.detector import BEYOND_DOUBT
from asmlip.lips.tracker.follow import Sighting, follow_faces
from asmlip.lips.tracker.search import SURE
from asmlip.parallel import one_thread

_FEWEST_FRAMES = 8  # for a face to count, or a quarter of a shorter clip
_ROW_HEIGHT = 3.2  # in sizes, which is about the height of a face

_SIGHTING = np.dtype(
    [
        ("index", np.int64),
        ("centre", np.complex64),
        ("size", np.float32),
        ("belief", np.float32),
        ("confidence", np.float64),
        ("points", np.complex64, POINTS),
    ]
)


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
        if not len(self.indices):
            return f"no lips in {self.frames} frames"
        return (
            f"lips in {len(self.indices)} of {self.frames} frames ({self.coverage:.0%}), "
            f"mean confidence {self.confidence.mean():.2f}"
        )


@dataclass(frozen=True, eq=False)
class Face:
    """A face in the frames that show it, with or without its lips."""

    number: int  # from 1, in reading order
    indices: Array  # (N,) frame numbers in the file
    centres: Array  # (N,) complex, as in `Sighting`
    sizes: Array  # (N,) as in `Sighting`
    track: Track  # empty if its lips are never found


def track_faces(clip: Clip | Path | str, lips: LipModel | None = None) -> list[Face]:
    """Return every face of a clip in reading order, which is how ``Clip.face`` counts them.

    >>> for face in track_faces("meeting.mp4"):
    ...     print(face.number, face.track)
    """
    return take_census(read_frames(clip), as_clip(clip), lips).faces()


def take_census(frames: Iterable[Frame], clip: Clip, lips: LipModel | None) -> "Census":
    """Follow the faces in a clip's frames to the end."""
    census = Census()
    with one_thread():
        for frame, sightings in follow_faces(frames, clip, lips or load_lips()):
            census.add(frame, sightings)
    return census


class Census:
    """Gathers a stream's sightings by face, in 352 bytes each."""

    def __init__(self) -> None:
        self.frames = 0
        self._records: defaultdict[int, bytearray] = defaultdict(bytearray)

    def add(self, frame: Frame, sightings: Iterable[Sighting]) -> None:
        self.frames += 1
        for seen in sightings:
            row = frame.index, seen.centre, seen.size, seen.belief, seen.confidence, seen.points
            self._records[seen.key] += np.array(row, _SIGHTING).tobytes()

    def faces(self) -> list[Face]:
        """Return the faces that are more than a glimpse or a chance pattern, in reading order."""
        records = [np.frombuffer(content, _SIGHTING) for content in self._records.values()]
        faces = [record for record in records if record["belief"].any()]
        fewest = min(_FEWEST_FRAMES, self.frames / 4)
        counted = [record for record in faces if _is_convincing(record, fewest)]
        if not counted:  # a doubtful face is better than none
            with_lips = sorted(filter(_frames_with_lips, faces), key=_frames_with_lips)
            counted = with_lips[-1:]
        # Lips without a face count only if the faces are the lesser part of the clip.
        for record in records:
            is_most = len(record) >= max(fewest, sum(map(len, counted)) + 1)
            if is_most and not record["belief"].any():
                counted = [record]
        places = np.array([_place(record) for record in counted]).reshape(-1, 3)
        return [self._face(n, counted[k]) for n, k in enumerate(reading_order(*places.T), 1)]

    def _face(self, number: int, record: Array) -> Face:
        found = record[record["confidence"] > 0]
        contours = as_pairs(found["points"])
        track = Track(found["index"].copy(), contours, found["confidence"].copy(), self.frames)
        indices, centres, sizes = (record[name].copy() for name in ("index", "centre", "size"))
        return Face(number, indices, centres, sizes, track)


def reading_order(x: Array, y: Array, sizes: Array) -> Sequence[int]:
    """Order places by rows from the top, and from the left within a row."""
    rows: list[list[int]] = []
    for k in np.argsort(y).tolist():
        if rows and y[k] - y[rows[-1]].mean() < _ROW_HEIGHT * sizes[[*rows[-1], k]].mean():
            rows[-1].append(k)
        else:
            rows.append([k])
    return [k for row in rows for k in sorted(row, key=lambda k: x[k])]


def _is_convincing(record: Array, fewest: float) -> bool:
    sure_lips, sure_face = record["confidence"] >= SURE, record["belief"] >= BEYOND_DOUBT
    return bool(sure_lips.sum() >= fewest or sure_face.sum() >= max(fewest, len(record) / 2))


def _frames_with_lips(record: Array) -> int:
    return int(np.count_nonzero(record["confidence"]))


def _place(record: Array) -> Array:
    return np.median([record["centre"].real, record["centre"].imag, record["size"]], axis=1)

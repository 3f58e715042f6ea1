"""From a clip to its `Mouth`: tracking, then a steady window, with gaps bridged or cut out."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io import FRAME_RATE, Clip, Frame, at_rate, read_frames
from asmlip.io.clip import as_clip
from asmlip.io.frames import LONGEST_STEP
from asmlip.lips.crop import Crop, around
from asmlip.lips.model import LipModel, load_lips
from asmlip.lips.mouth import MOUTH_WIDTH, WINDOW, Mouth
from asmlip.lips.sampling import middle
from asmlip.lips.shape import as_complex, as_pairs, pose
from asmlip.lips.tracker.choosing import choose_track
from asmlip.lips.tracker.follow import follow_faces
from asmlip.lips.tracker.search import FOUND, fit
from asmlip.lips.tracker.tracks import Census
from asmlip.parallel import one_thread

LONGEST_BRIDGE = 5
"""The most frames without lips that are filled in. A longer gap is cut out."""

_CHUNK, _CONTEXT = 200, 75  # frames cut at a time, and frames on each side that steady them
_JUMP = 0.6  # mouth widths from one fit to the next, which only a cut explains
_ANCHORS = [0, 3, 5, 7, 10]  # the corners and upper lip, which the jaw moves least


def read_mouth(
    clip: Clip | Path | str,
    lips: LipModel | None = None,
    *,
    landmarks: Mapping[int, Array] | None = None,
) -> Mouth:
    """Return a clip's mouth, or raise InputError if it has none.

    ``landmarks`` maps frame numbers to (40, 2) contours, and takes the tracker's place.
    """
    clip = as_clip(clip)
    if landmarks is not None:
        fits = {index: (as_complex(contour), 1.0) for index, contour in landmarks.items()}
        return _mouth_from(clip, fits)

    # Whose lips are wanted is known only at the end. The largest face's are kept meanwhile, so
    # that the usual clip is read once and no clip holds the windows of all its faces.
    steadier, census = Steadier(), Census()
    with one_thread():
        for frame, sightings in follow_faces(steadier.read(clip), clip, lips or load_lips()):
            census.add(frame, sightings)
            with_lips = [sighting for sighting in sightings if sighting.confidence]
            largest = max(with_lips, key=lambda sighting: sighting.size, default=None)
            steadier.add(frame, (largest.points, largest.confidence) if largest else None)
    chosen = choose_track(census.faces(), clip, census.frames)
    points = as_complex(chosen.contours)
    if np.array_equal(points, steadier.points):
        return steadier.mouth()
    del steadier
    chosen_fits = zip(points, chosen.confidence.tolist(), strict=True)
    return _mouth_from(clip, dict(zip(chosen.indices.tolist(), chosen_fits, strict=True)))


def _mouth_from(clip: Clip, fits: Mapping[int, tuple[Array, float]]) -> Mouth:
    steadier = Steadier()
    for frame in steadier.read(clip):
        steadier.add(frame, fits.get(frame.index))
    if not steadier.points:
        raise InputError(f"{clip}: the landmarks cover none of its frames.")
    return steadier.mouth()


def retrack(mouth: Mouth, lips: LipModel) -> Mouth:
    """Return the mouth with contours from another lip model; a frame it loses keeps its own."""
    start = middle(WINDOW) + MOUTH_WIDTH * lips.shape.mean
    parts = np.array_split(mouth.video, len(mouth.video) // _CHUNK + 1)
    fits = [fit(lips, part, np.tile(start, (len(part), 1)), "far") for part in parts]
    points, confidence = map(np.concatenate, zip(*fits, strict=True))
    found = confidence >= FOUND
    return replace(
        mouth,
        contours=np.where(found[:, None, None], as_pairs(points), mouth.contours),
        confidence=np.where(found & (mouth.confidence > 0), confidence, mouth.confidence),
    )


class Steadier:
    """Cuts windows along the smoothed path of one mouth, holding few frames at a time."""

    def __init__(self) -> None:
        self.points: list[Array] = []  # each fit's contour in its frame
        self._indices: list[int] = []
        self._confidence: list[float] = []
        self._ticks: list[int] = []  # far apart where nothing may be smoothed or bridged
        self._frames, self._tick, self._time = 0, 0, 0.0
        self._hashes: dict[int, int] = {}
        self._waiting: list[Crop] = []
        self._video = bytearray()  # which grows in place, so that a long clip is never held twice
        self._sources: list[int] = []  # for each of its frames, the fit that it shows
        self._contours: list[Array] = []

    def read(self, clip: Clip) -> Iterator[Frame]:
        """Stream a clip at the systems' rate, noting the fingerprint of every frame."""
        return at_rate(map(self._fingerprinted, read_frames(clip)))

    def add(self, frame: Frame, found: tuple[Array, float] | None) -> None:
        """Take the next frame, with its (40,) contour and confidence if it shows the lips."""
        step, self._time = frame.time - self._time, frame.time
        self._tick += round(step * FRAME_RATE) if step > LONGEST_STEP else 1
        self._frames += 1
        if found is None:
            return
        points, confidence = found
        centre, axis = (value.item() for value in pose(points))
        if self.points and np.abs(points - self.points[-1]).max() > _JUMP * abs(axis):
            self._tick += 2 * _CONTEXT
        self.points.append(points)
        self._indices.append(frame.index)
        self._confidence.append(confidence)
        self._ticks.append(self._tick)
        self._waiting.append(around([frame.image], centre, abs(axis)))
        if len(self._waiting) == _CHUNK + _CONTEXT:
            self._cut(len(self._contours) + _CHUNK)

    def mouth(self) -> Mouth:
        """Finish. At least one frame must have shown the lips."""
        self._cut(len(self.points))
        source = np.array(self._sources)
        is_bridge = np.diff(source, prepend=-1) == 0
        confidence = np.where(is_bridge, 0, np.array(self._confidence)[source])
        return Mouth(
            video=np.frombuffer(self._video, np.uint8).reshape(-1, *WINDOW),
            contours=as_pairs(np.array(self._contours)[source]),
            confidence=confidence.astype(np.float32),
            coverage=len(self.points) / self._frames,
            fingerprints=self._fingerprints(),
            width=float(np.median(np.abs(pose(np.array(self.points))[1]))),
        )

    def _fingerprinted(self, frame: Frame) -> Frame:
        step = max(min(frame.image.shape) // 64, 1)
        digest = hashlib.blake2b(frame.image[::step, ::step].tobytes(), digest_size=8).digest()
        self._hashes[frame.index] = int.from_bytes(digest)
        return frame

    def _fingerprints(self) -> Array:
        """Frames that the change of rate dropped count too, if their neighbours show the lips."""
        gaps = np.diff(self._ticks, append=self._ticks[-1] + 1)
        shown = {
            self._hashes[index]
            for first, last, gap in zip(self._indices, [*self._indices[1:], 0], gaps, strict=True)
            for index in range(first, max(last, first + 1) if gap == 1 else first + 1)
            if index in self._hashes
        }
        return np.array(sorted(shown), np.uint64)

    def _cut(self, until: int) -> None:
        done = len(self._contours)
        context = slice(max(done - _CONTEXT, 0), None)
        ticks, points = np.array(self._ticks[context]), np.array(self.points[context])
        lags = np.array(self._ticks[done:until])[:, None] - ticks
        axes = pose(points)[1][:, 0]
        # The head moves quickly and leans slowly. Its size changes more slowly still, while the
        # mouth's width changes with every sound.
        turns = _smooth(axes / np.abs(axes), lags, 4)
        axes = turns / np.abs(turns) * _smooth(np.abs(axes), lags, 25)
        centres = _smooth(points[:, _ANCHORS].mean(axis=1), lags, 1.5) + 0.14j * axes
        gaps = np.diff(self._ticks[done:], append=self._ticks[-1] + 1).tolist()
        for k, (centre, step) in enumerate(zip(centres, axes / MOUTH_WIDTH, strict=True)):
            gap = gaps[k] if gaps[k] <= LONGEST_BRIDGE + 1 else 1
            self._video += self._waiting[k].window(centre, step, WINDOW).tobytes() * gap
            self._sources += [done + k] * gap
            self._contours.append((self.points[done + k] - centre) / step + middle(WINDOW))
        del self._waiting[: until - done]


def _smooth(values: Array, lags: Array, sigma: float) -> Array:
    weights = np.exp(-0.5 * np.minimum((lags / sigma) ** 2, 100))
    return weights @ values / weights.sum(axis=1)

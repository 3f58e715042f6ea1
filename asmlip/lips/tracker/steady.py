"""From a clip to its `Mouth`: tracking, then a steady window, with gaps bridged or cut out."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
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
from asmlip.lips.tracker.follow import Fit, follow
from asmlip.lips.tracker.search import FOUND, fit

LONGEST_BRIDGE = 5
"""The most frames without lips that are filled in. A longer gap is cut out."""

_CHUNK, _CONTEXT = 200, 75  # frames cut at a time, and frames on each side that steady them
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
    hashes: dict[int, int] = {}
    frames = at_rate(_hashed(read_frames(clip), hashes))
    fits = (
        follow(frames, clip, lips or load_lips())
        if landmarks is None
        else _given(frames, landmarks)
    )

    steadier, ticks, indices, confidence, total = _Steadier(), [], [], [], 0
    for tick, result in _with_ticks(fits):
        total += 1
        if result.confidence >= FOUND:
            steadier.add(tick, result)
            ticks.append(tick)
            indices.append(result.frame.index)
            confidence.append(result.confidence)
    if not ticks:
        raise InputError(f"{clip}: the landmarks cover none of its frames.")
    steadier.cut(len(ticks))

    gaps, source = np.diff(ticks, append=ticks[-1] + 1), np.array(steadier.sources)
    is_bridge = np.diff(source, prepend=-1) == 0
    # Frames that the change of rate dropped are footage too, if their neighbours show the lips.
    shown = {
        hashes[index]
        for first, last, gap in zip(indices, [*indices[1:], 0], gaps, strict=True)
        for index in range(first, max(last, first + 1) if gap == 1 else first + 1)
        if index in hashes
    }
    return Mouth(
        video=np.frombuffer(steadier.video, np.uint8).reshape(-1, *WINDOW),
        contours=as_pairs(np.array(steadier.contours)[source]),
        confidence=np.where(is_bridge, 0, np.array(confidence)[source]).astype(np.float32),
        coverage=len(ticks) / total,
        fingerprints=np.array(sorted(shown), np.uint64),
    )


def retrack(mouth: Mouth, lips: LipModel) -> Mouth:
    """Return the mouth with contours from another lip model; a frame it loses keeps its own."""
    start = middle(WINDOW) + MOUTH_WIDTH * lips.shape.mean
    parts = np.array_split(mouth.video, len(mouth.video) // _CHUNK + 1)
    fits = [fit(lips, part, start, far=True) for part in parts]
    points, confidence = map(np.concatenate, zip(*fits, strict=True))
    found = confidence >= FOUND
    return replace(
        mouth,
        contours=np.where(found[:, None, None], as_pairs(points), mouth.contours),
        confidence=np.where(found & (mouth.confidence > 0), confidence, mouth.confidence),
    )


def _hashed(frames: Iterable[Frame], hashes: dict[int, int]) -> Iterator[Frame]:
    for frame in frames:
        step = max(min(frame.image.shape) // 64, 1)
        digest = hashlib.blake2b(frame.image[::step, ::step].tobytes(), digest_size=8).digest()
        hashes[frame.index] = int.from_bytes(digest)
        yield frame


def _with_ticks(fits: Iterable[Fit]) -> Iterator[tuple[int, Fit]]:
    """Number the fits, counting gaps in the recording, so that nothing is smoothed across one."""
    tick, previous_time = 0, None
    for result in fits:
        step = 0.0 if previous_time is None else result.frame.time - previous_time
        tick += round(step * FRAME_RATE) if step > LONGEST_STEP else 1
        previous_time = result.frame.time
        yield tick, result


def _given(frames: Iterable[Frame], landmarks: Mapping[int, Array]) -> Iterator[Fit]:
    for frame in frames:
        contour = landmarks.get(frame.index)
        if contour is None:
            yield Fit(frame, np.empty(0), 0.0)
        else:
            yield Fit(frame, as_complex(contour), 1.0)


class _Steadier:
    """Cuts windows along the smoothed path of the mouth, holding few frames at a time."""

    def __init__(self) -> None:
        self.ticks: list[int] = []
        self.points: list[Array] = []
        self.waiting: list[Crop] = []
        self.video = bytearray()  # which grows in place, so that a long clip is never held twice
        self.sources: list[int] = []  # for each of its frames, the fit that it shows
        self.contours: list[Array] = []

    def add(self, tick: int, result: Fit) -> None:
        centre, axis = pose(result.points)
        self.ticks.append(tick)
        self.points.append(result.points)
        self.waiting.append(around([result.frame.image], centre.item(), abs(axis.item())))
        if len(self.waiting) == _CHUNK + _CONTEXT:
            self.cut(len(self.contours) + _CHUNK)

    def cut(self, until: int) -> None:
        done = len(self.contours)
        context = slice(max(done - _CONTEXT, 0), None)
        ticks, points = np.array(self.ticks[context]), np.array(self.points[context])
        lags = np.array(self.ticks[done:until])[:, None] - ticks
        axes = pose(points)[1][:, 0]
        # The head moves quickly and leans slowly. Its size changes more slowly still, while the
        # mouth's width changes with every sound.
        turns = _smooth(axes / np.abs(axes), lags, 4)
        axes = turns / np.abs(turns) * _smooth(np.abs(axes), lags, 25)
        centres = _smooth(points[:, _ANCHORS].mean(axis=1), lags, 1.5) + 0.14j * axes
        gaps = np.diff(self.ticks[done:], append=self.ticks[-1] + 1).tolist()
        for k, (centre, step) in enumerate(zip(centres, axes / MOUTH_WIDTH, strict=True)):
            gap = gaps[k] if gaps[k] <= LONGEST_BRIDGE + 1 else 1
            self.video += self.waiting[k].window(centre, step, WINDOW).tobytes() * gap
            self.sources += [done + k] * gap
            self.contours.append((self.points[done + k] - centre) / step + middle(WINDOW))
        del self.waiting[: until - done]


def _smooth(values: Array, lags: Array, sigma: float) -> Array:
    weights = np.exp(-0.5 * np.minimum((lags / sigma) ** 2, 100))
    return weights @ values / weights.sum(axis=1)

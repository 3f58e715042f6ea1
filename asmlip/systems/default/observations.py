"""What is seen in a clip: the lips' shape at every frame, and the mouth's look at some."""

from dataclasses import dataclass

import numpy as np

from asmlip.arrays import Array
from asmlip.lips import Mouth
from asmlip.lips.mouth import MOUTH_WIDTH
from asmlip.lips.shape import LEFT, RIGHT, as_complex
from asmlip.systems.default.network import load_network

SHAPE_DIMENSIONS = 4
STEP = 6
"""Frames from one look to the next. Nearer frames add little."""

_FEWEST_LOOKS, _MOST_LOOKS = 10, 400
_JITTER = 2  # pixels


@dataclass(frozen=True)
class Observations:
    shapes: Array  # (T, 4) from `lip_shapes`
    frames: Array  # (L,) the frame of each look
    looks: Array  # (L, 256) the network's descriptors
    covered: Array  # (L,) the log odds that something covers the lips


def observe(mouth: Mouth) -> Observations:
    """Describe evenly spaced frames, every other one mirrored, or a single picture both ways."""
    count = min(max(len(mouth) // STEP, min(len(mouth), _FEWEST_LOOKS), 2), _MOST_LOOKS)
    frames = ((np.arange(count) + 0.5) * len(mouth) / count).astype(int)
    # A single picture has no other frames to average out the tracker's jitter.
    return observe_frames(mouth, frames, (0, -_JITTER, _JITTER) if len(mouth) == 1 else (0,))


def observe_frames(
    mouth: Mouth, frames: Array, shifts: tuple[int, ...] = (0,), *, mirror_first: bool = False
) -> Observations:
    """Describe these frames, every other one mirrored, each as the mean over ``shifts``."""
    video, mirrored = mouth.video[frames], np.s_[0 if mirror_first else 1 :: 2]
    video[mirrored] = video[mirrored, :, ::-1]
    outputs = zip(*(load_network().run(_shifted(video, shift)) for shift in shifts), strict=True)
    looks, covered = (np.mean(output, axis=0) for output in outputs)
    return Observations(lip_shapes(mouth.contours), frames, looks, covered)


def _shifted(video: Array, pixels: int) -> Array:
    rows, columns = ((np.arange(side) + pixels).clip(0, side - 1) for side in video.shape[1:])
    return video[:, rows][:, :, columns] if pixels else video


def lip_shapes(contours: Array) -> Array:
    """Return how open, wide, smiling and turned (T, 40, 2) contours are, each on a like scale.

    None of the four changes in a mirror, and none says much about whose mouth it is.
    """
    points = as_complex(contours)
    axis = points[:, RIGHT, None] - points[:, LEFT, None]
    level = (points - points[:, LEFT, None]) / axis
    gap = (level[:, 34:37] - level[:, 24:27]).imag.mean(axis=1).clip(0)
    width = np.log(np.abs(axis[:, 0]) / MOUTH_WIDTH)
    smile = level[:, 24:27].imag.mean(axis=1)
    turn = np.abs(level[:, [4, 5, 6, 14, 15, 16]].real.mean(axis=1) - 0.5)
    shapes = np.c_[np.sqrt(gap + 0.01) / 0.08, width / 0.05, smile / 0.05, turn / 0.025]
    return np.nan_to_num(shapes).clip(-20, 20)

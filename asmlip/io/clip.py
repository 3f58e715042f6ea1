"""What a clip is, and what reading one gives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from asmlip.arrays import Array

View: TypeAlias = Literal["auto", "face", "mouth"]

Pending: TypeAlias = tuple[int, float, Callable[[], Array]]
"""A frame's index, its time, and a function that makes its image."""

Stills: TypeAlias = tuple[int, Callable[[int], Array]]
"""How many frames there are, and a function that loads one as (H, W) uint8."""

FRAME_RATE = 25.0
"""Frames a second that every system works at, and the default for clips without timestamps."""


@dataclass(frozen=True)
class Clip:
    """A video, folder of frames, image or array, or the part ``[start, end)`` of one in seconds.

    ``face`` chooses among several faces, from 1 in reading order. ``fps`` is the frame rate of
    a folder or array, which has no timestamps of its own.
    """

    path: Path
    start: float | None = None
    end: float | None = None
    view: View = "auto"
    face: int | None = None
    fps: float | None = None

    def __str__(self) -> str:
        if self.start is None and self.end is None:
            return str(self.path)
        end = "end" if self.end is None else f"{self.end:g} s"
        return f"{self.path} ({self.start or 0:g} s to {end})"


def as_clip(clip: Clip | Path | str) -> Clip:
    """Take a bare path as the whole of that file."""
    return clip if isinstance(clip, Clip) else Clip(Path(clip))


@dataclass(frozen=True)
class Frame:
    """One upright picture with square pixels."""

    index: int  # position in the whole file, from 0
    time: float  # seconds since the file's first frame
    image: Array  # (H, W) uint8, full-range grey

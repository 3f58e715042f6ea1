"""The tracked mouth: what every system starts from, and what a gallery keeps."""

from dataclasses import dataclass, replace

from asmlip.arrays import Array

WINDOW = (72, 96)
"""Height and width of the steady window."""

MOUTH_WIDTH = 48.0
"""The usual distance between the mouth's corners in that window, in pixels."""


@dataclass(frozen=True)
class Mouth:
    """A steady, level grey video of the mouth at 25 frames a second, with the lip contours."""

    video: Array  # (T, 72, 96) uint8
    contours: Array  # (T, 40, 2) float32, x and y in the window's pixels
    confidence: Array  # (T,) from 0 to 1
    coverage: float  # the share of the clip's frames in which the lips were found
    fingerprints: Array  # (N,) uint64, a hash of each decoded frame that shows the lips
    width: float = 0.0  # the median distance between the corners in the source's pixels, if known

    def __len__(self) -> int:
        return len(self.video)

    def __getitem__(self, frames: slice | Array) -> "Mouth":
        """Return some of the frames."""
        parts = {name: getattr(self, name)[frames] for name in ("video", "contours", "confidence")}
        return replace(self, **parts)

"""A recording in colour, with every face's lips and the name of whoever is speaking."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from asmlip.io import FRAME_RATE, Clip, Frame, read_frames, write_video
from asmlip.io.outputs import marked
from asmlip.lips import Face
from asmlip.lips.shape import INNER, OUTER

_MARK = "asmlip timeline"
CAPTIONED = marked("a timeline's video", _MARK.encode())

_SPEAKING, _SILENT = "#39e06b", "#d8d8d8"
_SMALLEST_FONT = 12


class Caption(NamedTuple):
    start: float
    end: float
    face: int
    text: str


def write_captioned(
    clip: Clip, faces: Sequence[Face], captions: Sequence[Caption], path: Path
) -> None:
    """Write the clip with its sound. ``captions`` are in the order of their starts."""
    write_video(path, _frames(clip, faces, captions), crf=20, comment=_MARK, sound=clip)


def _frames(clip: Clip, faces: Sequence[Face], captions: Sequence[Caption]) -> Iterator[Frame]:
    waiting, shown, before = list(reversed(captions)), list[Caption](), None
    for frame in read_frames(clip, colour=True, any_length=True):
        while waiting and waiting[-1].start <= frame.time + 1e-3:
            shown.append(waiting.pop())
        shown = [caption for caption in shown if caption.end > frame.time + 1e-3]
        texts = {caption.face: caption.text for caption in shown}
        # The tracker skips frames of a fast clip. They take the lips of the last one that it saw.
        step = max(frame.time - before, 1e-3) if before is not None else 1.0
        reach, before = np.ceil(1 / (FRAME_RATE * step) - 0.01), frame.time
        picture = Image.fromarray(frame.image)
        for face in faces:
            _draw_face(picture, face, frame.index, reach, texts.get(face.number))
        yield Frame(frame.index, frame.time, np.asarray(picture))


def _draw_face(
    picture: Image.Image, face: Face, index: int, reach: float, text: str | None
) -> None:
    def latest(indices: np.ndarray) -> int | None:
        row = int(indices.searchsorted(index, side="right")) - 1
        return row if row >= 0 and index - indices[row] < reach else None

    if (row := latest(face.indices)) is None:
        return
    pen, centre, size = ImageDraw.Draw(picture), face.centres[row], float(face.sizes[row])
    if (found := latest(face.track.indices)) is not None:
        for ring in (INNER, OUTER):
            points = face.track.contours[found, ring].tolist()
            colour = _SPEAKING if text else _SILENT
            pen.line([*points, points[0]], colour, max(round(size / 50), 1))
    if text:
        font = _font(max(round(min(picture.size) / 22), _SMALLEST_FONT))
        width, height = pen.textlength(text, font), font.size
        x = max(min(centre.real - width / 2, picture.width - width - 4), 4)
        y = min(centre.imag + 1.7 * size, picture.height - 1.4 * height)
        pen.rectangle((x - 4, y, x + width + 4, y + 1.3 * height), "black")
        pen.text((x, y), text, "white", font)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    from matplotlib.font_manager import findfont

    return ImageFont.truetype(findfont("DejaVu Sans"), size)

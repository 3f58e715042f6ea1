"""Tracked contours drawn over the video that they came from."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from asmlip.arrays import Array
from asmlip.io import Clip, at_rate, read_frames, write_video
from asmlip.io.files import replacing
from asmlip.lips import Mouth, Track
from asmlip.lips.crop import around
from asmlip.lips.sampling import middle
from asmlip.lips.shape import INNER, OUTER, as_complex, pose

OUTER_COLOUR, INNER_COLOUR = "#39e06b", "#ffc83d"
_TILE, _TILES = (120, 160), 8
_CAPTION = 20


def draw_mouth(mouth: Mouth, frames: int = 4) -> Array:
    """Return an RGB strip of evenly spaced frames of a mouth, with its contours."""
    chosen = _spaced(len(mouth.video), frames)
    return np.hstack([_draw(mouth.video[k], as_complex(mouth.contours[k]), 2) for k in chosen])


def write_overlay(clip: Clip, track: Track, path: Path) -> Array:
    """Write the clip as a video with its contours, and return a strip for the contact sheet."""
    rows = {index: row for row, index in enumerate(track.indices.tolist())}
    points = as_complex(track.contours)
    # The least sure frame is always among those shown.
    wanted = {*_spaced(len(rows), _TILES - 1), int(track.confidence.argmin())}
    tiles: list[Array] = []

    def pictures() -> Iterator[Array]:
        for frame in at_rate(read_frames(clip)):
            row = rows.get(frame.index)
            zoom = np.clip(1, 360 / max(frame.image.shape), 1280 / max(frame.image.shape))
            if row is None:
                yield _draw(frame.image, None, zoom, f"{frame.index}: no lips")
                continue
            caption = f"{frame.index}: {track.confidence[row]:.2f}"
            if wanted and row >= min(wanted):
                wanted.remove(min(wanted))
                tiles.append(_close_up(frame.image, points[row], caption))
            yield _draw(frame.image, points[row], zoom, caption)

    write_video(path, pictures())
    blank = np.full((*_TILE, 3), 255, np.uint8)
    return np.hstack(tiles + [blank] * (_TILES - len(tiles)))


def write_contact_sheet(strips: Sequence[tuple[str, Array]], path: Path) -> None:
    """Write captioned strips from `write_overlay` under one another."""
    from matplotlib.font_manager import findfont

    font, pitch = ImageFont.truetype(findfont("DejaVu Sans"), 13), _TILE[0] + _CAPTION
    sheet = Image.new("RGB", (_TILES * _TILE[1], pitch * len(strips)), "white")
    for row, (caption, strip) in enumerate(strips):
        ImageDraw.Draw(sheet).text((4, row * pitch + 3), " ".join(caption.split()), "black", font)
        sheet.paste(Image.fromarray(strip), (0, row * pitch + _CAPTION))
    with replacing(path) as draft:
        sheet.save(draft)


def _spaced(length: int, count: int) -> list[int]:
    return sorted({int((k + 0.5) * length / count) for k in range(count)})


def _close_up(image: Array, points: Array, caption: str) -> Array:
    centre, axis = (value.item() for value in pose(points))
    step = 1.6 * abs(axis) / _TILE[1]
    window = around([image], centre, abs(axis)).window(np.array(centre), step, _TILE)
    return _draw(window, (points - centre) / step + middle(_TILE), 1, caption)


def _draw(image: Array, points: Array | None, zoom: float, caption: str = "") -> Array:
    size = [2 * round(side * zoom / 2) for side in image.shape[::-1]]
    picture = Image.fromarray(image).resize((size[0], size[1])).convert("RGB")
    pen = ImageDraw.Draw(picture)
    if points is not None:
        x = (points.real + 0.5) * size[0] / image.shape[1]
        y = (points.imag + 0.5) * size[1] / image.shape[0]
        for ring, colour in ((INNER, INNER_COLOUR), (OUTER, OUTER_COLOUR)):
            pen.polygon(np.c_[x, y][ring].ravel().tolist(), outline=colour)
    pen.text((3, 2), caption, "white", stroke_width=1, stroke_fill="black")
    return np.asarray(picture)

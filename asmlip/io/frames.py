"""Any clip as a stream of upright grey frames."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from asmlip.errors import InputError
from asmlip.io.array_files import open_array
from asmlip.io.clip import FRAME_RATE, Clip, Frame, Pending, as_clip
from asmlip.io.images import open_images, read_pages
from asmlip.io.limits import check_length
from asmlip.io.stills import ARRAY_SUFFIXES, IMAGE_SUFFIXES, frame_files

_Item = TypeVar("_Item")

# A time halfway between two frames goes to the later one, whatever the rounding error.
_TIE = 1e-6
_LONGEST_FINAL_FRAME = 0.5  # seconds

LONGEST_STEP = 1.5
"""The most seconds from one frame to the next. More is a gap in the recording, and is cut out."""


def read_frames(clip: Clip | Path | str) -> Iterator[Frame]:
    """Stream a clip's frames, all of one size, at the clip's own rate.

    ``start`` and ``end`` are rounded to the nearest frame. A file that cannot be used raises
    `InputError`; a truncated one may do so only where it breaks off.
    """
    clip = as_clip(clip)
    try:
        yield from _frames(clip)
    except InputError:
        raise
    except Exception as error:  # decoders fail in ways of their own, and a batch must go on
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(
            f"{clip.path}: the file cannot be decoded ({cause}). Convert it to H.264."
        ) from error


def at_rate(frames: Iterable[Frame], rate: float = FRAME_RATE) -> Iterator[Frame]:
    """Stream the nearest frame for each tick of a steady clock, dropping or repeating frames.

    No frame is repeated to fill a gap of more than `LONGEST_STEP`: the clock starts again after it.
    """

    def final_step(step: float) -> float:
        """The last frame lasts as long as the one before, to the nearest tick."""
        return 2 * min(step, _LONGEST_FINAL_FRAME) - 1 / rate

    ticks, origin = 0, None
    for frame, step in _with_steps(frames, lambda frame: frame.time, final_step):
        origin = frame.time if origin is None else origin
        is_before_gap = step > LONGEST_STEP
        duration = 1 / rate if is_before_gap else step
        while not ticks or origin + ticks / rate < frame.time + duration / 2 - _TIE:
            ticks += 1
            yield frame
        if is_before_gap:
            ticks, origin = 0, None


def _frames(clip: Clip) -> Iterator[Frame]:
    start, end = clip.start or 0.0, math.inf if clip.end is None else clip.end
    found, length = False, 0.0
    for (index, time, load), step in _with_steps(_pending(clip, start, end), lambda item: item[1]):
        duration = step if step <= LONGEST_STEP else 1 / FRAME_RATE
        length = time + duration
        boundary = time + duration / 2 - _TIE
        if boundary > end:
            break
        if boundary > start or not start:
            check_length(clip.path, time - start)
            found = True
            yield Frame(index, time, load())
    else:
        if not found:
            raise InputError(f"{clip}: the file ends at {length:.2f} s, before the start.")
    if not found:
        raise InputError(f"{clip}: there is no frame between the start and the end.")


def _pending(clip: Clip, start: float, end: float) -> Iterator[Pending]:
    path, rate = Path(clip.path), clip.fps or FRAME_RATE
    if path.is_dir():
        count, load = open_images(frame_files(path))
    elif path.suffix.lower() in ARRAY_SUFFIXES:
        count, load = open_array(path)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        return read_pages(path, rate)
    else:
        from asmlip.io.video import decode

        return decode(path, start, end)
    check_length(path, min(count / rate, end) - start)
    return ((index, index / rate, partial(load, index)) for index in range(count))


def _with_steps(
    items: Iterable[_Item], time: Callable[[_Item], float], last: Callable[[float], float] = float
) -> Iterator[tuple[_Item, float]]:
    """Pair each item with the time until the next; the final one with ``last`` of the previous."""
    held, step = None, 1 / FRAME_RATE
    for item in items:
        if held is not None:
            step = time(item) - time(held)
            yield held, step
        held = item
    if held is not None:
        yield held, last(step)

"""Recordings that a program holds: arrays, file objects and iterables of pictures."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from asmlip.errors import InputError

# A file object has no name to say what it holds. Any other start is left to FFmpeg.
_SUFFIXES = {
    b"\x93NUMPY": ".npy",
    b"PK\x03\x04": ".npz",
    b"MATLAB": ".mat",
    b"\x89PNG": ".png",
    b"II*\0": ".tif",
    b"MM\0*": ".tif",
    b"BM": ".bmp",
}


@dataclass(eq=False)
class Content:
    """What a clip in memory is read from. A ``stream`` is a file object that cannot seek."""

    kind: Literal["array", "file", "stream", "frames"]
    source: Any
    suffix: str = ""  # that a file object's content would have on disk, unless it is video
    _used: bool = False

    @property
    def rereadable(self) -> bool:
        return self.kind != "stream" and not (
            self.kind == "frames" and isinstance(self.source, Iterator)
        )

    def open(self, name: object) -> Any:
        """Return the source, ready to be read from its beginning. The caller does not close it."""
        if self._used and not self.rereadable:
            raise InputError(f"{name}: it can be read only once, and that has been done.")
        self._used = True
        if self.kind == "file":
            self.source.seek(0)
        return _Arriving(self.source) if self.kind == "stream" else self.source


def content_of(source: Any) -> Content:
    """Say what kind of recording ``source`` is, or raise InputError if it is none."""
    if isinstance(source, bytes | bytearray | memoryview):
        source = io.BytesIO(source)
    if isinstance(source, io.TextIOBase):
        raise InputError("A clip's file object must be binary: open it with the mode 'rb'.")
    if getattr(source, "closed", False) is True:
        raise InputError("A clip's file object must be open, and this one is closed.")
    if hasattr(source, "read") and not hasattr(source, "grab"):  # OpenCV's capture is no file
        if not (hasattr(source, "seekable") and source.seekable()):
            return Content("stream", source)
        source.seek(0)
        head = source.read(8)
        suffixes = (suffix for start, suffix in _SUFFIXES.items() if head.startswith(start))
        return Content("file", source, next(suffixes, ""))
    if hasattr(source, "__array__"):
        return Content("array", np.asarray(source))
    if hasattr(source, "getbands"):  # one picture of Pillow's
        return Content("frames", [source])
    if isinstance(source, Iterable):
        return Content("frames", source)
    raise InputError(
        "A clip is a path, an array of frames, a binary file object or an iterable of pictures, "
        f"not {type(source).__name__}."
    )


class _Arriving:
    """Hands over the bytes that have come, where a buffered `read` would wait for more."""

    def __init__(self, stream: Any) -> None:
        self.read = getattr(stream, "read1", stream.read)

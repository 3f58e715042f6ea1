"""Writing video files."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io.clip import Clip, Frame
from asmlip.io.files import replacing
from asmlip.io.frames import is_video

if TYPE_CHECKING:
    from av.container import OutputContainer

_BT_601 = 6  # its code in ITU-T H.273
_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}


def container_for(path: Path) -> str:
    """Return FFmpeg's name for the format that a video's name asks for."""
    if (kind := _CONTAINERS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(_CONTAINERS)}.")
    return kind


def write_video(
    path: Path | str,
    images: Iterable[Array | Frame],
    *,
    rate: float = 25.0,
    crf: int = 18,
    comment: str = "",
    sound: Clip | None = None,
) -> None:
    """Write uint8 images of one size, grey (H, W) or RGB (H, W, 3), as H.264.

    A `Frame` keeps its own timing, and ``sound`` is then the clip whose sound goes with it. If
    anything fails, an earlier file at ``path`` stays as it was.
    """
    import av

    from asmlip.io.sound import sound_of

    path, images = Path(path), iter(images)
    kind = container_for(path)
    if not (opening := list(islice(images, 10))):
        raise InputError(f"{path}: there are no frames to write.")
    times = [item.time for item in opening if isinstance(item, Frame)]
    if len(times) > 1 and times[-1] > times[0]:
        rate = (len(times) - 1) / (times[-1] - times[0])
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(path))
        video = stack.enter_context(av.open(f"file:{draft}", "w", format=kind))
        if comment:
            video.metadata["comment"] = comment
        encoder = _Encoder(path, video, rate, crf, opening[0])
        packets: Iterator[tuple[float, Any]] = iter(())
        if sound and is_video(sound):
            packets = stack.enter_context(sound_of(_reopened(sound), video, encoder.origin))
        due = next(packets, None)
        for item in chain(opening, images):
            encoder.add(item)
            while due and due[0] < encoder.end:
                video.mux(due[1])
                due = next(packets, None)
        video.mux(encoder.stream.encode())


def _reopened(clip: Clip) -> Clip:
    """A file object is being read for its pictures too, so the sound is read from a copy."""
    if not clip.content:
        return clip
    position = clip.content.source.tell()
    copy = Clip(clip.content.open(clip.path).read())
    clip.content.source.seek(position)
    return copy


class _Encoder:
    def __init__(
        self, path: Path, video: "OutputContainer", rate: float, crf: int, first: Array | Frame
    ) -> None:
        from av.video.reformatter import VideoReformatter

        self._path, self._video, self._reformatter = path, video, VideoReformatter()
        self.origin = first.time if isinstance(first, Frame) else 0.0
        self.end, self._stamp = 0.0, -1  # of the last frame
        self._shape = (first.image if isinstance(first, Frame) else first).shape
        self._rate = Fraction(rate).limit_denominator(1001)
        is_timed = isinstance(first, Frame) and video.format.name != "avi"
        self._unit = Fraction(1, 90_000) if is_timed else 1 / self._rate
        options = {"crf": str(crf), "preset": "veryfast", "threads": "1"}
        self.stream = video.add_stream("libx264", self._rate, options)
        codec = self.stream.codec_context
        codec.height, codec.width = self._shape[:2]
        # The usual 4:2:0 holds only even sizes.
        codec.pix_fmt = "yuv444p" if codec.height % 2 or codec.width % 2 else "yuv420p"
        codec.time_base = self._unit
        if len(self._shape) == 3:
            codec.colorspace = _BT_601  # which the scaler uses; players would guess by size

    def add(self, item: Array | Frame) -> None:
        import av

        image = item.image if isinstance(item, Frame) else item
        if image.shape[:2] != self._shape[:2]:
            raise InputError(f"{self._path}: frames of {self._shape} and {image.shape} are mixed.")
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(image, "gray" if np.ndim(image) == 2 else "rgb24"),
            format=self.stream.codec_context.pix_fmt,
            src_color_range="JPEG",
            dst_color_range="MPEG",
            threads=1,
        )
        time = item.time - self.origin if isinstance(item, Frame) else 0
        frame.pts = self._stamp = max(round(time / self._unit), self._stamp + 1)
        frame.time_base, self.end = self._unit, float(self._stamp * self._unit + 1 / self._rate)
        self._video.mux(self.stream.encode(frame))

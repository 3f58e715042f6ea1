"""Writing video files."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io.files import replacing

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}


def write_video(
    path: Path | str,
    images: Iterable[Array],
    *,
    rate: float = 25.0,
    crf: int = 18,
    comment: str = "",
) -> None:
    """Write uint8 images of one size, grey (H, W) or RGB (H, W, 3), as H.264.

    If anything fails, an earlier file at ``path`` stays as it was.
    """
    import av
    from av.video.reformatter import VideoReformatter

    path, images = Path(path), iter(images)
    kind = _CONTAINERS.get(path.suffix.lower())
    if kind is None:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(_CONTAINERS)}.")
    first = next(images, None)
    if first is None:
        raise InputError(f"{path}: there are no frames to write.")
    height, width = first.shape[:2]
    # The usual 4:2:0 holds only even sizes.
    layout = "yuv444p" if height % 2 or width % 2 else "yuv420p"
    reformatter = VideoReformatter()
    with replacing(path) as draft, av.open(f"file:{draft}", "w", format=kind) as video:
        if comment:
            video.metadata["comment"] = comment
        options = {"crf": str(crf), "preset": "veryfast", "threads": "1"}
        stream = video.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = height, width, layout
        for image in chain([first], images):
            if image.shape[:2] != (height, width):
                raise InputError(f"{path}: frames of {first.shape} and {image.shape} are mixed.")
            frame = av.VideoFrame.from_ndarray(image, "gray" if np.ndim(image) == 2 else "rgb24")
            frame = reformatter.reformat(
                frame, format=layout, src_color_range="JPEG", dst_color_range="MPEG", threads=1
            )
            video.mux(stream.encode(frame))
        video.mux(stream.encode())

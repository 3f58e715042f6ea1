"""Which files are images and arrays, and which of a folder's images are its frames."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from asmlip.errors import InputError
from asmlip.io.files import natural, visible

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"),
    *(".pgm", ".ppm", ".pnm", ".webp", ".avif"),
)
ARRAY_SUFFIXES = (".npy", ".npz", ".mat")


def is_frame(path: Path) -> bool:
    """Whether a file is named as a numbered image."""
    return path.suffix.lower() in IMAGE_SUFFIXES and len(natural(path.stem)) > 1


def frame_files(folder: Path) -> list[Path]:
    """Return, in order, the folder's longest series of images that differ only in numbers."""
    series = defaultdict(list)
    for path in visible(folder):
        if is_frame(path) and path.is_file():
            series[natural(path.stem)[::2]].append(path)
    if not series:
        raise InputError(f"{folder}: the folder holds no numbered images, such as frame1.png.")
    files, *others = sorted(series.values(), key=len, reverse=True)
    if others and 2 * len(others[0]) > len(files):
        raise InputError(
            f"{folder}: {files[0].name} and {others[0][0].name} start two series of frames. "
            "Give each its own folder."
        )
    for one, other in pairwise(files):
        if natural(one.stem) == natural(other.stem):
            raise InputError(f"{folder}: {one.name} and {other.name} have the same frame number.")
    return files

"""Clips without timestamps: images, folders of frames and arrays."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io.files import natural, open_file, visible
from asmlip.io.grey import fit, to_grey, white_level
from asmlip.io.limits import MAX_PIXELS, check_size

if TYPE_CHECKING:
    from PIL.Image import Image

Stills: TypeAlias = tuple[int, Callable[[int], Array]]
"""How many frames there are, and a function that loads one as (H, W) uint8."""

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"),
    *(".pgm", ".ppm", ".pnm", ".webp", ".avif"),
)
ARRAY_SUFFIXES = (".npy", ".mat")

# Pillow knows more formats, but hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "WEBP", "AVIF", "GIF")
_SIZE_SAMPLES = 9
_LEAST_SIDE = 8


def open_stills(path: Path) -> Stills | None:
    """Open a folder, image or array. Anything else gives None."""
    if path.is_dir():
        return open_images(frame_files(path))
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return _open_array(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        with _opened(path) as image:
            # A JPEG's further pictures are previews and depth maps.
            count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        return count, lambda index: _read_image(path, index)
    return None


def open_images(files: list[Path]) -> Stills:
    """Open images as the frames of one clip, each fitted into their most common size."""
    sample = files[:: max(1, len(files) // _SIZE_SAMPLES)]
    [(shape, _)] = Counter(_read_image(file).shape for file in sample).most_common(1)
    return len(files), lambda index: fit(_read_image(files[index]), shape)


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


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    from PIL import Image

    with open_file(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about metadata, and about sizes that we check ourselves
        try:
            with Image.open(file, formats=_FORMATS) as image:
                check_size(path, image.height, image.width)
                yield image
        except InputError:
            raise
        except Image.DecompressionBombError:
            limit = f"{MAX_PIXELS // 10**6} million pixels"
            raise InputError(f"{path}: the image is above the limit of {limit}.") from None
        except Exception:  # each of Pillow's decoders fails in ways of its own
            raise InputError(f"{path}: the file is truncated, damaged or not an image.") from None


def _read_image(path: Path, page: int = 0) -> Array:
    from PIL.ImageOps import exif_transpose

    with _opened(path) as image:
        image.seek(page)
        upright = exif_transpose(image)
        if upright.mode[0] not in "IF":
            return np.array(upright.convert("L"))
        pixels = np.asarray(upright)
        # Cameras store 10 or 12 bits in 16 without scaling them.
        return to_grey(pixels, white_level(pixels.max(), floating=upright.mode == "F"))


def _open_array(path: Path) -> Stills:
    open_file(path).close()
    try:
        if path.suffix.lower() == ".npy":
            video: Array = np.lib.format.open_memmap(path, mode="r")
        else:
            video = _read_mat(path)
    except InputError:
        raise
    except Exception:  # numpy, scipy and zlib each fail in ways of their own
        raise InputError(f"{path}: the file is truncated, damaged or not numeric.") from None
    frames = video.ndim == 3 or (video.ndim == 4 and video.shape[3] in (1, 3, 4))
    if not (frames and len(video) and min(video.shape[1:3]) >= _LEAST_SIDE):
        hint = " For features, use the system features-td or features-ti." * (video.ndim == 2)
        raise InputError(
            f"{path}: a video array has the shape (T, H, W) or (T, H, W, 3), "
            f"not {video.shape}.{hint}"
        )
    check_size(path, *video.shape[1:3])
    if video.dtype.kind not in "uif":
        raise InputError(f"{path}: pixels must be integers or floats, not {video.dtype}.")
    low, peak = (
        (0.0, 255.0) if video.dtype == np.uint8 else (float(video.min()), float(video.max()))
    )
    if not np.isfinite(low + peak):
        raise InputError(f"{path}: the array holds NaN or infinite values.")
    if low < -0.25 * peak:  # centred on zero, as neural networks take their input
        return len(video), lambda index: to_grey(video[index].astype(float) - low, peak - low or 1)
    white = white_level(peak, floating=video.dtype.kind == "f")
    return len(video), lambda index: to_grey(np.asarray(video[index]), white)


def _read_mat(path: Path) -> Array:
    """Read AVLetters' layout: ``vid`` is pixels × frames, and ``siz`` is height, width, frames."""
    from scipy.io import loadmat

    try:
        content = loadmat(path, variable_names=("vid", "siz"))
    except NotImplementedError:
        raise InputError(f"{path}: MATLAB 7.3 files are not read. Save it with -v7.") from None
    if not {"vid", "siz"} <= content.keys():
        raise InputError(f"{path}: a .mat clip must hold vid and siz, as in AVLetters.")
    height, width = content["siz"].ravel()[:2].astype(int)
    return content["vid"].reshape((height, width, -1), order="F").transpose(2, 0, 1)

"""Clips that are arrays: in memory, or saved by NumPy or MATLAB."""

import math
from functools import partial
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io.clip import Clip, Stills
from asmlip.io.files import open_clip
from asmlip.io.grey import scaled_to_uint8, white_level
from asmlip.io.limits import check_loaded_bytes, check_size
from asmlip.io.pictures import LEAST_SIDE

_MATLAB_NUMBERS = (
    *("double", "single", "int8", "int16", "int32", "int64"),
    *("logical", "uint8", "uint16", "uint32", "uint64"),
)


def open_array(clip: Clip, suffix: str, *, colour: bool = False) -> Stills:
    """Open an array in memory, or a ``.npy``, ``.npz`` or ``.mat`` file, as frames."""
    path, video = clip.path, load_array(clip, suffix)
    is_picture = video.ndim == 2 or (video.ndim == 3 and video.shape[2] in (3, 4))
    if is_picture and not suffix:
        video = video[None]
    frames = video.ndim == 3 or (video.ndim == 4 and video.shape[3] in (1, 3, 4))
    if not (frames and len(video) and min(video.shape[1:3]) >= LEAST_SIDE):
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
    convert = partial(scaled_to_uint8, colour=colour)
    if low < -0.25 * peak:  # centred on zero, as neural networks take their input
        return len(video), lambda index: convert(video[index].astype(float) - low, peak - low or 1)
    white = white_level(peak, floating=video.dtype.kind == "f")
    return len(video), lambda index: convert(np.asarray(video[index]), white)


def load_array(clip: Clip, suffix: str) -> Array:
    """Return the one array that a clip is or holds. A ``.npy`` file stays on disk."""
    if clip.content and clip.content.kind == "array":
        return np.asarray(clip.content.source)
    with open_clip(clip) as file:
        try:
            if suffix != ".npy":
                return (_read_npz if suffix == ".npz" else _read_mat)(clip.path, file)
            if clip.content:
                return np.lib.format.read_array(file)
            return np.lib.format.open_memmap(clip.path, mode="r")
        except InputError:
            raise
        except Exception:  # numpy, scipy and zlib each fail in ways of their own
            message = f"{clip.path}: the file is truncated, damaged or not numeric."
            raise InputError(message) from None


def _read_npz(path: Path, file: BinaryIO) -> Array:
    with ZipFile(file) as archive:
        members = archive.infolist()
        if len(members) != 1:
            raise InputError(
                f"{path}: the file holds {len(members)} arrays. Save the frames alone."
            )
        check_loaded_bytes(path, members[0].file_size)
        with archive.open(members[0]) as member:
            return np.lib.format.read_array(member)


def _read_mat(path: Path, file: BinaryIO) -> Array:
    """Read AVLetters' layout: ``vid`` is pixels × frames, and ``siz`` is height, width, frames."""
    from scipy.io import loadmat, whosmat

    try:
        headers = [header for header in whosmat(file) if header[0] in ("vid", "siz")]
    except NotImplementedError:
        raise InputError(f"{path}: MATLAB 7.3 files are not read. Save it with -v7.") from None
    if {name for name, _, _ in headers} != {"vid", "siz"}:
        raise InputError(f"{path}: a .mat clip must hold vid and siz, as in AVLetters.")
    # Loading takes as much memory as a header asks for, however small the file.
    for name, shape, kind in headers:
        if kind not in _MATLAB_NUMBERS:
            raise InputError(f"{path}: {name} must be a matrix of numbers, not of class {kind}.")
        item_bytes = 1 if kind == "logical" else np.dtype(kind).itemsize
        check_loaded_bytes(path, math.prod(shape) * item_bytes)
    content = loadmat(file, variable_names=("vid", "siz"))
    height, width = content["siz"].ravel()[:2].astype(int)
    return content["vid"].reshape((height, width, -1), order="F").transpose(2, 0, 1)

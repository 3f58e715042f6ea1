"""The largest inputs that are read. Anything beyond is refused before the work starts."""

from pathlib import Path

from asmlip.errors import InputError

MAX_SECONDS = 2 * 3600
MAX_PIXELS = 8192 * 8192
MAX_LIST_ROWS = 1_000_000
MAX_TEXT_BYTES = 2 * 1024**3
MAX_LOADED_BYTES = 2 * 1024**3


def check_length(path: Path, seconds: float) -> None:
    """Refuse a clip that lasts longer than `MAX_SECONDS`."""
    if seconds > MAX_SECONDS:
        raise InputError(
            f"{path}: the clip is longer than the limit of {MAX_SECONDS // 3600} hours. "
            "Cut it, or give start and end in a list."
        )


def check_size(path: Path, height: int, width: int) -> None:
    """Refuse frames of more than `MAX_PIXELS`."""
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{path}: frames of {width}×{height} are above the limit of "
            f"{MAX_PIXELS // 10**6} million pixels. Scale them down."
        )


def check_loaded_bytes(path: Path, size: int) -> None:
    """Refuse an array of more than `MAX_LOADED_BYTES` that would have to be loaded whole."""
    if size > MAX_LOADED_BYTES:
        raise InputError(
            f"{path}: the array is above the limit of {MAX_LOADED_BYTES >> 30} GB. "
            "Save it as .npy, which is read a frame at a time."
        )

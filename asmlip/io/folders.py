"""Lists made from a tree of folders."""

import unicodedata
from pathlib import Path

from asmlip.errors import InputError
from asmlip.io.clip import Clip
from asmlip.io.files import natural, visible
from asmlip.io.lists import Row, clip_id
from asmlip.io.stills import ARRAY_SUFFIXES, IMAGE_SUFFIXES

_CLIP_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".vob", ".ts"),
    *(".mts", ".m2ts", ".dv", ".gif", ".flv", ".wmv", ".asf", ".ogv", ".mxf", ".y4m", ".h264"),
    *ARRAY_SUFFIXES,
)


def list_folders(folder: Path | str) -> list[Row]:
    """List the clips of a tree laid out as ``speaker/clip`` or ``speaker/word/clip``."""
    folder = Path(folder)
    rows = []
    for path in find_clips(folder):
        written = unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
        parts = written.split("/")
        if len(parts) > 3:
            raise InputError(f"{path}: lies deeper than speaker/clip or speaker/word/clip.")
        if len(parts) > 1 or path.is_dir():
            word = parts[1] if len(parts) == 3 else None
            rows.append(Row(Clip(path), parts[0], clip_id(written, Clip(path)), word))
    if not rows:
        raise InputError(f"{folder}: no clips laid out as speaker/clip or speaker/word/clip.")
    return rows


def find_clips(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Return the videos, arrays and folders of frames anywhere below ``folder``, in order."""
    if folder.resolve() in above:  # a link back up the tree
        return []
    entries, clips = visible(folder), []
    for path in entries:
        if path.is_dir():
            clips += find_clips(path, (*above, folder.resolve()))
        elif path.suffix.lower() in _CLIP_SUFFIXES:
            clips.append(path)
    images = [p for p in entries if p.suffix.lower() in IMAGE_SUFFIXES and len(natural(p.stem)) > 1]
    return [folder] if above and not clips and len(images) > 1 else clips

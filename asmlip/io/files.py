"""Finding, opening and safely replacing local files."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from asmlip.errors import InputError


def open_file(path: Path) -> BinaryIO:
    """Open an ordinary, non-empty local file for reading, or say why it cannot be."""
    try:
        status = path.stat()
        if stat.S_ISREG(status.st_mode) and status.st_size:
            return path.open("rb")
    except FileNotFoundError:
        raise InputError(f"{path}: {_absence(str(path))}.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}.") from None
    if stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: the file is empty.")
    raise InputError(f"{path}: this is {'a folder, ' * path.is_dir()}not an ordinary file.")


def locate(folder: Path, typed: str) -> Path:
    """Return the existing path that a table in ``folder`` means by ``typed``.

    A table made on Windows or macOS may differ from the disk in slashes, case or accent form.
    """
    if not typed:
        raise InputError("path is empty")
    path = folder / typed
    if not os.path.lexists(path):
        path = folder
        for part in Path(typed.replace("\\", "/")).parts:
            if not os.path.lexists(path / part) and os.path.isdir(path):  # noqa: PTH112
                alike = [entry for entry in path.iterdir() if _folded(entry.name) == _folded(part)]
                part = alike[0].name if len(alike) == 1 else part
            path /= part
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise InputError(f"{typed}: {_absence(typed)}")
    return _with_real_parent(path)


def relative(path: Path, table: Path) -> str:
    """Return ``path`` as the CSV file ``table`` should write it."""
    path = _with_real_parent(path)
    try:
        return Path(os.path.relpath(path, table.parent.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


def visible(folder: Path) -> list[Path]:
    """Return a folder's entries, without hidden ones, with ``2`` before ``10``."""
    try:
        entries = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}.") from None
    return sorted(entries, key=lambda path: (natural(path.name), path.name))


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Stream the visible files anywhere below ``folder``, in order, following links."""
    real = folder.resolve()
    if real not in above:  # or else it is a link back up the tree
        for path in visible(folder):
            yield from walk(path, (*above, real)) if path.is_dir() else [path]


def natural(name: str) -> tuple[str | int, ...]:
    """Split a name into text in lower case and numbers, by turns, starting with text."""
    parts = re.split(r"(\d+)", name.casefold())
    return tuple(int(part) if position % 2 else part for position, part in enumerate(parts))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which becomes ``path`` only if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{os.urandom(6).hex()}{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o666)
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if error.filename and not Path(error.filename).is_relative_to(target.parent):
            raise
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def _with_real_parent(path: Path) -> Path:
    """A link keeps its own name, since the extension says how to read it."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _absence(typed: str) -> str:
    if re.match(r"[A-Za-z]:[\\/]|\\\\", typed) and os.name != "nt":
        return "no such file here. Write Windows paths relative to the CSV file"
    if re.match(r"[A-Za-z][\w+.-]+:/", typed):
        return "no such file. Only local files are read, not URLs"
    return "no such file"

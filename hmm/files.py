"""Writing a file whole or not at all, for its owner alone."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_OWNER_ONLY = 0o600  # models and features may be biometric


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of ``path`` only once it is complete.

    Only the owner has access, from the first byte on, and no more than the old file allowed.
    """
    partial = Path(path).parent / f".{uuid.uuid4().hex}.partial"
    try:
        mode = _private_mode(Path(path))
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def _private_mode(path: Path) -> int:
    try:
        return path.stat().st_mode & _OWNER_ONLY
    except FileNotFoundError:
        return _OWNER_ONLY

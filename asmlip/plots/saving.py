"""Saving a figure with a mark that says it is ours, so that only such files are ever replaced."""

from pathlib import Path
from typing import Any

from asmlip.errors import InputError
from asmlip.io.files import replacing
from asmlip.io.outputs import marked

MARK = "asmlip figure"
FIGURE = marked("a figure", MARK.encode())

_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"metadata": {"Software": MARK}},
    ".pdf": {"metadata": {"Creator": MARK, "CreationDate": None}},
    ".svg": {"metadata": {"Creator": MARK, "Date": None}},
    ".eps": {"metadata": {"Creator": MARK}},
    ".jpg": {"pil_kwargs": {"comment": MARK}},
    ".jpeg": {"pil_kwargs": {"comment": MARK}},
}


def save_figure(figure: Any, path: Path, **options: Any) -> None:
    """Save a matplotlib figure in the format of the path's suffix."""
    if (marking := _OPTIONS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: a figure's name must end in .png, .pdf, .svg, .jpg or .eps.")
    with replacing(path, private=False) as draft:
        figure.savefig(draft, **marking, **options)

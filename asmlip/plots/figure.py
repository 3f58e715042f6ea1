"""The look of every figure, wherever it is saved or shown."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from asmlip.plots.saving import save_figure

COLUMN = 3.5
"""The width of a paper's column, in inches."""

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""

_STYLE: dict[Any, Any] = {
    "font.family": ["sans-serif", "DejaVu Sans"],  # the second has the letters that others lack
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "savefig.dpi": 300,
    "text.parse_math": False,  # $x_1$ may be somebody's name
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",  # text stays text, in any script
    "svg.hashsalt": "asmlip",
}
# A paper's Times. Embedding it takes a fraction of the time of DejaVu's, and it is narrower.
_FOR_PDF: dict[Any, Any] = {"font.sans-serif": ["STIXGeneral"]}


class StyledFigure(Figure):
    """A figure that keeps its style when it is saved later, and that a notebook shows."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=130)
        return picture.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


@contextmanager
def drawing(
    paths: Sequence[Path],
    width: float,
    height: float,
    *,
    layout: Any = "constrained",
    **options: Any,
) -> Iterator[Figure]:
    """Give a figure of a size in inches, then save it to each path with `save_figure`'s options."""
    with styled():
        figure = StyledFigure((width, height), layout=layout)
        yield figure
        for path in paths:
            font = _FOR_PDF if path.suffix == ".pdf" else {}
            with matplotlib.rc_context(font):
                save_figure(figure, path, **options)


def shortened(text: str, most: int) -> str:
    """Return one printable line of at most ``most`` letters, which keeps both ends of ``text``."""
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-((most - 1) // 2) :]}"

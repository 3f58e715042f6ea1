"""The look of every result figure, and saving one as PDF, SVG or PNG."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from asmlip.io.files import replacing

COLUMN = 3.5
"""The width of a paper's column, in inches."""

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""

_STYLE: dict[Any, Any] = {
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.family": ["sans-serif", "DejaVu Sans"],  # the second has the letters that others lack
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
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
_UNDATED: dict[str, Any] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


@contextmanager
def drawing(
    paths: Sequence[Path], width: float, height: float, *, left: float = 0.6, below: float = 0.45
) -> Iterator[Axes]:
    """Give axes to draw on, then save the figure to each path, in the format of its suffix.

    Sizes and margins are in inches. Automatic layout would double the time.
    """
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        figure = Figure((width, height))
        figure.subplots_adjust(left / width, below / height, 1 - 0.15 / width, 1 - 0.22 / height)
        yield figure.add_subplot()
        for path in paths:
            font = _FOR_PDF if path.suffix == ".pdf" else {}
            with replacing(path) as draft, matplotlib.rc_context(font):
                figure.savefig(draft, metadata=_UNDATED.get(path.suffix))


def text_width(texts: Iterable[str], size: float) -> float:
    """Return the width in inches of the widest text, at a font size in points."""
    font, measure = FontProperties(size=size), text_to_path.get_text_width_height_descent
    with warnings.catch_warnings(action="ignore"):  # of missing glyphs
        return max(measure(text, font, ismath=False)[0] for text in texts) / 72


def shortened(text: str, most: int) -> str:
    """Return one printable line of at most ``most`` letters, which keeps both ends of ``text``."""
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-((most - 1) // 2) :]}"

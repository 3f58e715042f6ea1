"""One system's scores: their distributions, and who is taken for whom."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.plots.figure import COLOURS, COLUMN, drawing, shortened

_THRESHOLD_DASHES = ("--", "-", ":", "-.", (0, (8, 2)), (0, (5, 1.5, 1, 1.5, 1, 1.5)))
_MOST_NAMED = 40
_MOST_NUMBERED = 16


def plot_distributions(
    edges: Array,
    genuine: Array,
    impostor: Array,
    paths: Sequence[Path],
    *,
    thresholds: Mapping[str, Sequence[float]],
    title: str,
) -> None:
    """Draw the shares (B,) of genuine and of impostor trials between the bins' ``edges`` (B + 1,).

    ``thresholds`` maps a legend label to its values. Those that are not finite are left out.
    """
    with drawing(paths, COLUMN, 2.3 + 0.08 * len(thresholds)) as axes:
        axes.stairs(100 * genuine, edges, fill=True, color=COLOURS[0], alpha=0.6, label="Genuine")
        axes.stairs(100 * impostor, edges, fill=True, color=COLOURS[1], alpha=0.6, label="Impostor")
        for (label, values), dashes in zip(thresholds.items(), cycle(_THRESHOLD_DASHES)):
            for index, value in enumerate(filter(math.isfinite, values)):
                name = "" if index else shortened(label, 28)
                axes.axvline(value, color="#222222", linewidth=0.8, linestyle=dashes, label=name)
        axes.autoscale(axis="x")
        axes.set(xlabel="Score", ylabel="Trials (%)", title=shortened(title, 42))
        axes.locator_params(nbins=5)
        axes.figure.legend(loc="outside lower center", ncols=2, columnspacing=1.2)


def plot_confusion(
    counts: Array, speakers: Sequence[str], paths: Sequence[Path], *, title: str
) -> None:
    """Draw how often each speaker, a row, got each name. A further column counts failed probes.

    Right names are blue and others red, by their share of the row. Up to 16 speakers' cells show
    their counts; beyond 40, some speakers are named and cells are enlarged to be seen.
    """
    size, width = len(speakers), counts.shape[1]
    names = [shortened(name, 14) for name in (*speakers, "(failed)")][:width]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    right = np.eye(size, width, dtype=bool)
    ink = np.where(right[..., None], [0.0, 0.447, 0.698], [0.835, 0.2, 0.0])
    strength = np.where(counts > 0, 0.3 + 0.7 * shares, 0)
    colours = 1 - strength[..., None] * (1 - ink)
    side = 5.0 if 24 < size <= _MOST_NAMED else COLUMN
    font = 7 if size <= _MOST_NUMBERED else 6
    with drawing(paths, side, side) as axes:
        axes.imshow(colours, interpolation="none")
        if size <= _MOST_NUMBERED:
            digits = 5.5 if counts.max() > 99 or size > 12 else font
            for row, column in np.argwhere(counts):
                colour = "white" if strength[row, column] > 0.65 else "black"
                text = str(counts[row, column])
                axes.text(column, row, text, c=colour, size=digits, ha="center", va="center")
        elif size > _MOST_NAMED:
            rows, columns = np.nonzero(counts)
            axes.scatter(columns, rows, s=2, c=colours[rows, columns], marker="s", linewidths=0)
        step = 1 if size <= _MOST_NAMED else math.ceil(size / 20)
        last = size - step + 1 if width > size else size  # leaves room for "(failed)"
        marks = [*range(0, last, step), *range(size, width)]
        axes.set_xticks(marks, [names[mark] for mark in marks], rotation=90)
        axes.set_yticks(range(0, size, step), names[:size:step])
        axes.tick_params(length=2, labelsize=font)
        axes.spines[:].set(visible=True, color="#999999")
        axes.set(xlabel="Name given", ylabel="Speaker", title=shortened(title, 36))

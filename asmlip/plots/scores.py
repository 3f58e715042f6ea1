"""Systems' scores: their distributions, and who is taken for whom."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from asmlip.arrays import Array
from asmlip.plots.figure import COLOURS, COLUMN, drawing, shortened

_THRESHOLD_DASHES = ("--", "-", ":", "-.", (0, (8, 2)), (0, (5, 1.5, 1, 1.5, 1, 1.5)))
_MOST_NAMED = 40
_MOST_NUMBERED = 16


class Histogram(NamedTuple):
    """Systems' scores in B bins."""

    edges: Array  # (B + 1,)
    shares: Mapping[str, Array]  # (B,) of each kind of trial, by its label in the legend
    thresholds: Mapping[str, Sequence[float]]  # likewise. Those that are not finite are left out.


def plot_distributions(
    systems: Mapping[str, Histogram], paths: Sequence[Path] = (), *, x: str = "Score"
) -> Figure:
    """Draw a panel for each system, since scores have scales of their own."""
    across = 1 if len(systems) < 4 else 2
    down, lines = math.ceil(len(systems) / across), max(len(h.thresholds) for h in systems.values())
    with drawing(paths, COLUMN * across, 0.8 + 1.5 * down + 0.08 * lines) as figure:
        legend: dict[str, Artist] = {}
        for at, (title, (edges, shares, thresholds)) in enumerate(systems.items(), 1):
            axes = figure.add_subplot(down, across, at)
            for (label, values), colour in zip(shares.items(), COLOURS, strict=False):
                legend[label] = axes.stairs(100 * values, edges, fill=True, color=colour, alpha=0.6)
            for (label, places), dashes in zip(thresholds.items(), cycle(_THRESHOLD_DASHES)):
                for place in filter(math.isfinite, places):
                    line = axes.axvline(place, color="#222222", linewidth=0.8, linestyle=dashes)
                    legend[shortened(label, 28)] = line
            axes.autoscale(axis="x")
            axes.set(xlabel=x, ylabel="Trials (%)", title=shortened(title, 42))
            axes.locator_params(nbins=5)
        figure.legend(
            legend.values(),
            legend,
            loc="outside lower center",
            ncols=4 if len(legend) == 4 else 3,
            columnspacing=1.2,
        )
    return figure


def plot_confusion(
    counts: Array, speakers: Sequence[str], paths: Sequence[Path] = (), *, title: str
) -> Figure:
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
    with drawing(paths, side, side) as figure:
        axes = figure.add_subplot()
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
    return figure

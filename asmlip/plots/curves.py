"""One line for each system: DET, ROC, EPC, CMC, and error against a setting.

Each function takes {label: (x, y)} with rates as fractions, and the files to write.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator
from numpy.typing import ArrayLike
from scipy.special import ndtri

from asmlip.plots.figure import COLOURS, COLUMN, drawing, shortened

Curves: TypeAlias = Mapping[str, tuple[ArrayLike, ArrayLike]]

_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
_MARKERS = "os^Dv"
_FAR, _FRR = "False accept rate (%)", "False reject rate (%)"
_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:.6g}")


def plot_det(curves: Curves, paths: Sequence[Path], *, trials: tuple[int, int]) -> None:
    """Draw FRR against FAR on normal-deviate axes, given points by rising threshold.

    Such axes have no zero, so "0" is drawn a step below one error in ``trials``, the numbers of
    impostor and of genuine trials.
    """
    zero = [min(0.4 / count, 0.05) for count in trials]
    drawn = {
        label: (ndtri(np.clip(far, zero[0], 0.9999)), ndtri(np.clip(frr, zero[1], 0.9999)))
        for label, (far, frr) in curves.items()
    }
    with _chart(drawn, paths, _FAR, _FRR, drawstyle="steps-pre") as axes:
        axes.axline((0, 0), slope=1, color="#bbbbbb", linewidth=0.6, zorder=1.8)
        for axis, least in zip((axes.xaxis, axes.yaxis), zero, strict=True):
            _mark_rates(axis, least, [0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4, 1e-6], ndtri)
        axes.set(xlim=(ndtri(zero[0]) - 0.1, 0.4), ylim=(ndtri(zero[1]) - 0.1, 0.4))


def plot_roc(curves: Curves, paths: Sequence[Path], *, impostor_trials: int) -> None:
    """Draw the share of true claims accepted against FAR, from the points of `plot_det`."""
    zero = min(0.4 / impostor_trials, 0.04)
    drawn = {
        label: (np.log10(np.maximum(far, zero)), 1 - np.asarray(frr))
        for label, (far, frr) in curves.items()
    }
    accepted = "True claims accepted (%)"
    with _chart(drawn, paths, _FAR, accepted, drawstyle="steps-pre") as axes:
        _mark_rates(axes.xaxis, zero, [1, 0.1, 0.01, 1e-3, 1e-4, 1e-6], np.log10)
        axes.set(xlim=(math.log10(zero) - 0.1, 0), ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(_PERCENT)


def plot_cmc(curves: Curves, paths: Sequence[Path]) -> None:
    """Draw the share of probes whose speaker is within each rank."""
    ranks = max(np.size(x) for x, _ in curves.values())
    label = "Probes identified (%)"
    with _chart(curves, paths, "Rank", label, markers=ranks <= 20) as axes:
        if ranks > 20:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if ranks < 1000 else (1,)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        lowest = min(axes.dataLim.ymin, 0.98)
        axes.set_ylim(lowest - (1 - lowest) / 20, 1 + (1 - lowest) / 20)
        axes.yaxis.set_major_formatter(_PERCENT)


def plot_epc(curves: Curves, paths: Sequence[Path]) -> None:
    """Draw the test HTER against the weight on FAR with which dev thresholds were chosen."""
    plot_errors(curves, paths, x="Weight on FAR when choosing the dev threshold", y="Test HTER (%)")


def plot_errors(curves: Curves, paths: Sequence[Path], *, x: str, y: str) -> None:
    """Draw an error rate against any setting, with the axis titles ``x`` and ``y``."""
    few = max(np.size(values) for values, _ in curves.values()) <= 20
    with _chart(curves, paths, x, y, markers=few) as axes:
        top = max(axes.dataLim.ymax, 0.01)
        axes.set_ylim(-top / 40, top * 1.05)
        axes.yaxis.set_major_formatter(_PERCENT)


@contextmanager
def _chart(
    curves: Curves, paths: Sequence[Path], x: str, y: str, *, markers: bool = False, **style: Any
) -> Iterator[Axes]:
    """Draw the lines, with a legend below that grows with their number."""
    labels = [shortened(label, 48) for label in curves]
    columns = max(1, min(3, 48 // (max(map(len, labels)) + 7)))  # a line sample is 7 letters wide
    with drawing(paths, COLUMN, 3.1 + 0.15 * math.ceil(len(labels) / columns)) as axes:
        lines = []
        for index, points in enumerate(curves.values()):
            # Dashes differ from the start, so that a line shows through one that it equals.
            dashes = _DASHES[index % len(_DASHES)]
            marker = _MARKERS[index % len(_MARKERS)] if markers else ""
            colour = COLOURS[index % len(COLOURS)]
            lines += axes.plot(*points, color=colour, ls=dashes, marker=marker, ms=3, **style)
        axes.set(xlabel=x, ylabel=y)
        axes.grid()
        axes.figure.legend(
            lines, labels, loc="outside lower center", ncols=columns,
            handlelength=2.6, columnspacing=1.2, labelspacing=0.4,
        )  # fmt: skip
        yield axes


def _mark_rates(axis: Axis, zero: float, rates: Sequence[float], scale: Any) -> None:
    """Mark 0, and those of the falling ``rates`` that are not too close to it."""
    room = (scale(rates[0]) - scale(zero)) / 9
    marks = [rate for rate in rates if scale(rate) - scale(zero) > room]
    labels = [np.format_float_positional(100 * mark, 6, trim="-") for mark in marks]
    axis.set_ticks(scale([*marks, zero]), [*labels, "0"])

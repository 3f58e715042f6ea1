"""The figures of an evaluation: what goes into each, and where it is saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.evaluation.answers import Answers
from asmlip.evaluation.outputs import FIGURE_FORMATS, latex_names
from asmlip.evaluation.score_plots import curve_drawer, histogram
from asmlip.metrics.performance import EPC_WEIGHTS, Performance
from asmlip.parallel import parallel_map
from asmlip.plots import curves, scores


@dataclass(frozen=True)
class Drawing:
    kind: str
    system: str | None  # None if it shows all systems
    paths: Sequence[Path]  # SVG first
    draw: Callable[[Sequence[Path]], object]


def draw_figures(
    systems: Mapping[str, Performance],
    answers: Mapping[str, Answers],
    folder: Path,
    jobs: int | None = None,
) -> list[Drawing]:
    """Save every figure that the results allow in ``folder``."""
    names = latex_names(systems)
    drawings = []

    def add(kind: str, draw: Callable[[Sequence[Path]], object], system: str | None = None) -> None:
        stem = kind if system is None else f"{kind}-{names[system]}"
        drawings.append(
            Drawing(kind, system, [folder / f"{stem}.{f}" for f in FIGURE_FORMATS], draw)
        )

    trials = {label: found.verification for label, found in systems.items()}
    for kind in ("det", "cmc", "roc"):
        add(kind, curve_drawer(trials, kind))
    if epc := {label: (EPC_WEIGHTS, found.epc) for label, found in systems.items() if found.epc}:
        add("epc", partial(curves.plot_epc, epc))
    for label, found in systems.items():
        at = found.decisions.threshold
        lines = {
            "Dev EER" if found.hter else "EER": at if isinstance(at, dict) else {"": at},
            "identify": answers[label].identify_thresholds,
            "verify": answers[label].verify_thresholds,
        }
        finite = {name: list(filter(np.isfinite, line.values())) for name, line in lines.items()}
        panel = {label: histogram(found.verification, finite)}
        add("distributions", partial(scores.plot_distributions, panel), label)
        add("confusion", partial(scores.plot_confusion, *_confusion(found), title=label), label)

    list(parallel_map(_draw, drawings, jobs=jobs, label="Drawing"))
    return drawings


def _draw(drawing: Drawing) -> None:
    drawing.draw(drawing.paths)


def _confusion(performance: Performance) -> tuple[Array, list[str]]:
    speakers = list(dict.fromkeys(m.speaker for m in performance.verification.scores.models))
    rows = [performance.confusion.get(speaker, {}) for speaker in speakers]
    names = [*speakers, *[None] * any(None in row for row in rows)]
    return np.array([[row.get(name, 0) for name in names] for row in rows]), speakers

"""The figures of an evaluation: what goes into each, and where it is saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.evaluation.answers import Answers
from asmlip.evaluation.outputs import FIGURE_FORMATS
from asmlip.io.names import file_names
from asmlip.metrics.performance import EPC_WEIGHTS, Performance
from asmlip.parallel import parallel_map
from asmlip.plots import curves, scores

_BINS = 40


@dataclass(frozen=True)
class Drawing:
    kind: str
    system: str | None  # None if it shows all systems
    paths: Sequence[Path]  # SVG first
    draw: Callable[[Sequence[Path]], None]


def draw_figures(
    systems: Mapping[str, Performance],
    answers: Mapping[str, Answers],
    folder: Path,
    jobs: int | None = None,
) -> list[Drawing]:
    """Save every figure that the results allow in ``folder``."""
    names = file_names(systems)
    drawings = []

    def add(kind: str, draw: Callable[[Sequence[Path]], None], system: str | None = None) -> None:
        stem = kind if system is None else f"{kind}-{names[system]}"
        drawings.append(
            Drawing(kind, system, [folder / f"{stem}.{f}" for f in FIGURE_FORMATS], draw)
        )

    roc = next(iter(systems.values())).verification.roc
    points = {label: found.verification.roc.curve() for label, found in systems.items()}
    add("det", partial(curves.plot_det, points, trials=(roc.n_impostor, roc.n_genuine)))
    cmc = {label: (np.arange(len(found.cmc)) + 1, found.cmc) for label, found in systems.items()}
    add("cmc", partial(curves.plot_cmc, cmc))
    add("roc", partial(curves.plot_roc, points, impostor_trials=roc.n_impostor))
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
        draw = partial(
            scores.plot_distributions, *_histograms(found), thresholds=finite, title=label
        )
        add("distributions", draw, label)
        add("confusion", partial(scores.plot_confusion, *_confusion(found), title=label), label)

    list(parallel_map(_draw, drawings, jobs=jobs, label="Drawing"))
    return drawings


def _draw(drawing: Drawing) -> None:
    drawing.draw(drawing.paths)


def _histograms(performance: Performance) -> tuple[Array, Array, Array]:
    """Return bin edges and both kinds' shares. The rarest extremes join the outer bins."""
    roc = performance.verification.roc
    ends = [
        np.quantile(finite, [0.002, 0.998])
        for kind in (roc.genuine, roc.impostor)
        if len(finite := kind[np.isfinite(kind)])
    ]
    low, high = (np.min(ends), np.max(ends)) if ends else (0.0, 0.0)
    if high - low <= 1e-9 * abs(high):
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    edges = np.linspace(low, high, _BINS + 1)
    genuine, impostor = (
        np.histogram(kind.clip(low, high), edges)[0] for kind in (roc.genuine, roc.impostor)
    )
    return edges, genuine / roc.n_genuine, impostor / roc.n_impostor


def _confusion(performance: Performance) -> tuple[Array, list[str]]:
    speakers = list(dict.fromkeys(m.speaker for m in performance.verification.scores.models))
    rows = [performance.confusion.get(speaker, {}) for speaker in speakers]
    names = [*speakers, *[None] * any(None in row for row in rows)]
    return np.array([[row.get(name, 0) for name in names] for row in rows]), speakers

"""Figures of several systems' scores: what goes into each."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.metrics import Performance, Scores, read_scores
from asmlip.metrics.performance import Verification
from asmlip.metrics.ranking import Ranking
from asmlip.plots.saving import figure_paths

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from asmlip.plots.scores import Histogram

Source: TypeAlias = Path | str | Scores | Performance
ScorePlot: TypeAlias = Literal["det", "roc", "cmc", "histogram"]

_BINS = 40


def plot_scores(
    scores: Source | Iterable[Source] | Mapping[str, Source],
    path: Path | str | None = None,
    *,
    kind: ScorePlot = "det",
    trials: Path | str | None = None,
    columns: str | None = None,
    distances: bool = False,
    force: bool = False,
) -> "Figure":
    """Draw any systems' scores together, and return the figure.

    scores: score files, `Scores` or `Performance`, in a list or as {label: scores}.
    path: where to save it too. Only a figure is replaced, unless ``force`` is given.
    trials, columns, distances: as in `read_scores`, for every file.
    """
    if kind not in get_args(ScorePlot):
        raise InputError(f"kind is one of {', '.join(get_args(ScorePlot))}, not {kind!r}.")
    if not (sources := _labelled(scores)):
        raise InputError("Give at least one score file.")
    files = [Path(item) for item in (*sources.values(), trials) if isinstance(item, Path | str)]
    paths, systems = figure_paths(path, force=force, inputs=files), {}
    for label, source in sources.items():
        if isinstance(source, Path | str):
            source = read_scores(source, trials=trials, columns=columns, distances=distances)
        systems[label] = Verification(source) if isinstance(source, Scores) else source.verification
    if kind != "histogram":
        return curve_drawer(systems, kind)(paths)

    from asmlip.plots.scores import plot_distributions

    sign = -1 if distances else 1
    panels = {
        label: histogram(found, {"EER": [sign * found.roc.eer_threshold()]}, sign)
        for label, found in systems.items()
    }
    return plot_distributions(panels, paths, x="Distance" if distances else "Score")


def curve_drawer(
    systems: Mapping[str, Verification], kind: str
) -> "Callable[[Sequence[Path]], Figure]":
    """Return what draws the systems' DET, ROC or CMC curves. It holds no scores, only points."""
    from asmlip.plots import curves

    if kind == "cmc":
        return partial(curves.plot_cmc, {label: _cmc(v.scores) for label, v in systems.items()})
    rocs = [found.roc for found in systems.values()]
    points = {label: roc.curve() for label, roc in zip(systems, rocs, strict=True)}
    trials = max(roc.n_impostor for roc in rocs), max(roc.n_genuine for roc in rocs)
    if kind == "det":
        return partial(curves.plot_det, points, trials=trials)
    return partial(curves.plot_roc, points, impostor_trials=trials[0])


def histogram(
    trials: Verification, thresholds: Mapping[str, Sequence[float]], sign: int = 1
) -> "Histogram":
    """Bin ``sign`` times the scores. The rarest extremes join the outer bins."""
    from asmlip.plots.scores import Histogram

    kinds = {"Genuine": sign * trials.genuine, "Impostor": sign * trials.impostor}
    if attacks := trials.scores.attacks:
        kinds["Attack"] = sign * np.concatenate([kind.values for kind in attacks.values()])
    ends = [
        np.quantile(finite, [0.002, 0.998])
        for values in kinds.values()
        if len(finite := values[np.isfinite(values)])
    ]
    low, high = (np.min(ends), np.max(ends)) if ends else (0.0, 0.0)
    if high - low <= 1e-9 * abs(high):
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    edges = np.linspace(low, high, _BINS + 1)
    shares = {
        name: np.histogram(values.clip(low, high), _BINS, (low, high))[0] / len(values)
        for name, values in kinds.items()
    }
    return Histogram(edges, shares, thresholds)


def _cmc(scores: Scores) -> tuple[Array, Array]:
    if (ranking := Ranking.of(scores)) is None:
        raise InputError(
            f"{scores.source}: a CMC curve needs named speakers, and every probe scored once "
            "against every model. Choose another --kind."
        )
    shares = ranking.cmc()
    return np.arange(len(shares)) + 1, shares


def _labelled(scores: Any) -> Mapping[str, Source]:
    if isinstance(scores, Mapping):
        return scores
    sources = [scores] if isinstance(scores, Source) else list(scores)
    return dict(zip(_labels(sources), sources, strict=True)) if sources else {}


def _labels(sources: Sequence[Source]) -> list[str]:
    """Name files by what tells them apart: ``a/scores.csv`` and ``b/scores.csv`` are a and b."""
    names = [_name(source) for source in sources]
    paths = [Path(os.path.abspath(name)).with_suffix("").parts for name in names]  # noqa: PTH100
    labels = names
    if len(names) == 1:
        labels = ["/".join(Path(names[0]).parts[-2:])]
    else:
        # Only where they are in step from the end does a shared part say nothing.
        while min(map(len, paths)) > 2 and len({parts[-1] for parts in paths}) == 1:
            paths = [parts[:-1] for parts in paths]
        for depth in range(1, max(map(len, paths))):
            if len(set(short := ["/".join(parts[-depth:]) for parts in paths])) == len(paths):
                labels = short
                break
    return [n if n not in labels[:at] else f"{n} ({at + 1})" for at, n in enumerate(labels)]


def _name(source: Source) -> str:
    if isinstance(source, Performance):
        source = source.verification.scores
    return source.source if isinstance(source, Scores) else str(source)

"""The files of a run: refusing to replace other people's, and removing an earlier run's."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import hmm
from asmlip.arrays import Arrays
from asmlip.evaluation import cache
from asmlip.evaluation.protocol import PROBE_ROLES, Protocol
from asmlip.io import Role
from asmlip.io.names import file_names
from asmlip.io.outputs import Kind, csv_with, marked, remove_earlier
from asmlip.metrics.score_files import SCORES, write_scores
from asmlip.metrics.scores import Scores
from asmlip.plots.saving import FIGURE
from asmlip.recognition import Recogniser

OWN_FILES = ("cache", "figures", "report.html", "results.json")
"""What stands beside the systems' folders."""

FIGURES_OF_ALL, FIGURES_OF_EACH = ("det", "cmc", "roc", "epc"), ("distributions", "confusion")
FIGURE_FORMATS = ("svg", "pdf")

_MODEL_MARK = b"asmlip saved model"
_MODEL = marked("a saved model", _MODEL_MARK + rb"\Z")
_RESULTS = marked("the results of evaluate", rb'\A\{\s*"systems"')
_REPORT = marked("a report", b"<title>asmlip: ")
_DECISIONS = csv_with("a list of decisions", "fold,probe_template_id,probe_subject_id,speaker")


def planned_outputs(
    out: Path, folders: Mapping[str, Path], protocol: Protocol, *, report: bool, models: bool
) -> Iterator[tuple[Path, Kind]]:
    """Yield each file that a run will write."""
    has_dev = any(row.role == "dev" for row in protocol.rows)
    yield out / "results.json", _RESULTS
    if report:
        yield out / "report.html", _REPORT
        stems = [kind for kind in FIGURES_OF_ALL if kind != "epc" or has_dev]
        stems += [f"{k}-{name}" for k in FIGURES_OF_EACH for name in file_names(folders).values()]
        yield from ((out / f"figures/{s}.{f}", FIGURE) for s in stems for f in FIGURE_FORMATS)
    fold_names = file_names(fold.name for fold in protocol.folds)
    for folder in folders.values():
        yield folder / "decisions.csv", _DECISIONS
        yield folder / "scores-test.csv", SCORES
        if has_dev:
            yield folder / "scores-dev.csv", SCORES
        for fold in protocol.folds if models else ():
            yield folder / f"shared/{fold_names[fold.name]}.npz", _MODEL
            for name in file_names(fold.enrolled).values():
                yield folder / f"models/{fold_names[fold.name]}/{name}.npz", _MODEL


def replace_scores(folder: Path, scores: Mapping[Role, Scores]) -> None:
    """Write a system's score files, and remove whatever an earlier run said about them."""
    out = folder.parent
    remove_earlier([out / "results.json"], _RESULTS)
    remove_earlier([out / "report.html"], _REPORT)
    for stem in (*FIGURES_OF_ALL, *(f"{kind}-*" for kind in FIGURES_OF_EACH)):
        for suffix in FIGURE_FORMATS:
            remove_earlier(out.glob(f"figures/{stem}.{suffix}"), FIGURE)
    for role in PROBE_ROLES:
        if role in scores:
            write_scores(folder / f"scores-{role}.csv", scores[role])
        else:
            remove_earlier([folder / f"scores-{role}.csv"], SCORES)


def save_fold(folder: Path, fold: str, names: Mapping[str, str], recogniser: Recogniser) -> None:
    """Write ``models/FOLD/NAME.npz`` for each speaker, and ``shared/FOLD.npz``.

    A speaker's file is for `hmm.load`: one HMM, or a dict of them by word. A system without HMMs
    gets its plain arrays.
    """
    _save(folder / "shared" / f"{fold}.npz", recogniser.shared, {})
    for speaker, model in recogniser.models.items():
        hmms = recogniser.system.hmms(recogniser.shared, model)
        _save(folder / "models" / fold / f"{names[speaker]}.npz", model, hmms)


def forget_models(folder: Path) -> None:
    """Remove an earlier run's models, which would be taken for those of the run that is saved."""
    remove_earlier([*folder.glob("models/*/*.npz"), *folder.glob("shared/*.npz")], _MODEL)


def _save(path: Path, arrays: Arrays, hmms: Mapping[str | None, hmm.HMM]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not hmms:
        cache.write(path, arrays)
    elif list(hmms) == [None]:
        hmm.save(path, hmms[None])
    else:
        hmm.save(path, {word or "": model for word, model in hmms.items()})
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = _MODEL_MARK

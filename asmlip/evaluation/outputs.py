"""What a run leaves in a system's folder, in place of an earlier run's files."""

import re
from collections.abc import Mapping
from pathlib import Path

import hmm
from asmlip.evaluation import cache
from asmlip.evaluation.protocol import PROBE_ROLES
from asmlip.io import Role
from asmlip.io.names import file_names
from asmlip.metrics.score_files import write_scores
from asmlip.metrics.scores import Scores
from asmlip.recognition import Recogniser

OWN_FILES = ("cache", "figures", "report.html", "results.json")
"""What stands beside the systems' folders."""

_FIGURE = re.compile(r"(det|roc|epc|cmc|(distributions|confusion)-.+)\.(pdf|svg)")


def replace_scores(folder: Path, scores: Mapping[Role, Scores]) -> None:
    """Write a system's score files, and remove whatever an earlier run said about them."""
    figures = [path for path in folder.parent.glob("figures/*") if _FIGURE.fullmatch(path.name)]
    for summary in (folder.parent / "results.json", folder.parent / "report.html", *figures):
        summary.unlink(missing_ok=True)
    for role in PROBE_ROLES:
        if role in scores:
            write_scores(folder / f"scores-{role}.csv", scores[role])
        else:
            (folder / f"scores-{role}.csv").unlink(missing_ok=True)


def save_fold(folder: Path, fold: str, recogniser: Recogniser) -> None:
    """Write ``models/FOLD/SPEAKER.npz`` for each speaker, and ``shared/FOLD.npz``.

    A speaker's file is for `hmm.load`: one HMM, or a dict of them by word. A system without HMMs
    gets its plain arrays.
    """
    system, shared, models = recogniser.system, recogniser.shared, recogniser.models
    cache.write(folder / "shared" / f"{fold}.npz", shared)
    (folder / "models" / fold).mkdir(parents=True, exist_ok=True)
    for speaker, name in file_names(models).items():
        path = folder / "models" / fold / f"{name}.npz"
        hmms = system.hmms(shared, models[speaker])
        if not hmms:
            cache.write(path, models[speaker])
        elif list(hmms) == [None]:
            hmm.save(path, hmms[None])
        else:
            hmm.save(path, {word or "": model for word, model in hmms.items()})


def forget_models(folder: Path) -> None:
    """Remove an earlier run's models, which would be taken for those of the run that is saved."""
    for path in (*folder.glob("models/*/*.npz"), *folder.glob("shared/*.npz")):
        path.unlink()

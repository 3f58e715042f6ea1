"""Trained speaker models on disk, for ``--save-models``."""

from collections.abc import Mapping
from pathlib import Path

import hmm
from asmlip.arrays import Arrays
from asmlip.evaluation import cache
from asmlip.evaluation.names import file_names
from asmlip.systems import System


def save_fold(
    folder: Path, fold: str, system: System, shared: Arrays, models: Mapping[str, Arrays]
) -> None:
    """Write ``models/FOLD/SPEAKER.npz`` for each speaker, and ``shared/FOLD.npz``.

    A speaker's file is for `hmm.load`: one HMM, or a dict of them by word. A system without HMMs
    gets its plain arrays.
    """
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

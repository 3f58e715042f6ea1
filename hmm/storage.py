"""Models on disk: a NumPy ``.npz`` archive with a format version, and no pickle."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hmm.files import replacing
from hmm.model import FIELDS, HMM

FORMAT_VERSION = 1


def save(path: str | os.PathLike[str], models: HMM | Mapping[str, HMM]) -> None:
    """Write one model, or several by name. A failure leaves an existing file as it was."""
    single = isinstance(models, HMM)
    named = {"": models} if isinstance(models, HMM) else models
    if not isinstance(named, Mapping) or not all(
        isinstance(name, str) and isinstance(model, HMM) for name, model in named.items()
    ):
        raise TypeError("models must be an HMM, or a mapping of names (str) to HMMs.")
    arrays = {
        f"{index}/{field}": value
        for index, model in enumerate(named.values())
        for field, value in model.to_arrays().items()
    }
    header = json.dumps({"version": FORMAT_VERSION, "names": None if single else list(named)})
    with replacing(path) as file:
        np.savez(file, hmm=header, allow_pickle=False, **arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Return what `save` was given: an `HMM`, or a dict of them by name."""
    with Path(path).open("rb") as file:
        try:
            archive = np.load(file, allow_pickle=False)
            header = json.loads(str(archive["hmm"]))
            if (version := header["version"]) == FORMAT_VERSION:
                names = header["names"]
                models = [
                    HMM(**{field: archive[f"{index}/{field}"] for field in FIELDS})
                    for index in range(1 if names is None else len(names))
                ]
                return models[0] if names is None else dict(zip(names, models, strict=True))
        except Exception as error:  # zipfile, zlib and numpy each fail in ways of their own
            raise ValueError(f"{path}: it is damaged, or was not written by hmm.save.") from error
    raise ValueError(
        f"{path}: it has format version {version}, and this release reads version "
        f"{FORMAT_VERSION}. Upgrade to read it."
    )

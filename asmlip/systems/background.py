"""What the default system knows before anybody is enrolled: how mouths vary."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

import hmm
from asmlip.arrays import Array, from_bytes, to_bytes
from asmlip.errors import InputError
from asmlip.io.files import open_file, replacing
from asmlip.lips.appearance import EDGES
from asmlip.lips.model import MODELS

FORMAT = 1
DIMENSIONS = 256
_SHRINKAGE = 0.4  # added to the within-person covariance, as a share of its mean variance
_FLATTENING = 0.4  # how far the widest directions are scaled down, so that no few dominate


@dataclass(frozen=True, eq=False)
class Background:
    """A projection that keeps who it is and drops light and camera, and an HMM of speech."""

    mean: Array  # (F,)
    projection: Array  # (F, D)
    speech: hmm.HMM  # of projected frames less their speaker's mean
    strangers: tuple[float, float]  # the mean and deviation of strangers' scores
    trained_on: tuple[str, ...]

    def project(self, rows: Array) -> Array:
        """Turn (T, F) rows of `appearance` into (T, D) frames."""
        return np.ascontiguousarray((self.projection.T @ (rows - self.mean).T).T)

    def save(self, path: Path | str) -> None:
        arrays = {
            "background_format": np.array(FORMAT),
            "mean": self.mean,
            "projection": self.projection.astype(np.float16),
            "strangers": np.array(self.strangers),
            "trained_on": np.array(self.trained_on, str),
            **{f"speech_{name}": array for name, array in self.speech.to_arrays().items()},
        }
        with replacing(Path(path)) as draft:
            draft.write_bytes(to_bytes(arrays))

    @cached_property
    def digest(self) -> str:
        """A hash of everything that affects features and speaker models."""
        parts = (self.mean, self.projection, *self.speech.to_arrays().values())
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:16]


def load_background(path: Path | str | None = None) -> Background:
    """Read a saved background, or without a path the one that ships with asmlip."""
    path = Path(path or MODELS / "background.npz")
    return _read(path, path.stat().st_mtime_ns if path.is_file() else 0)


@lru_cache(maxsize=4)
def _read(path: Path, modified: int) -> Background:
    with open_file(path) as file:
        content = file.read()
    try:
        arrays = from_bytes(content)
        speech = {name[7:]: a for name, a in arrays.items() if name.startswith("speech_")}
        mean, deviation = arrays["strangers"].tolist()
        background = Background(
            arrays["mean"].astype(np.float32),
            arrays["projection"].astype(np.float32),
            hmm.HMM(**speech),
            (mean, deviation),
            tuple(arrays["trained_on"].tolist()),
        )
        fits = background.projection.shape == (EDGES.stop, background.speech.dimensions)
        if arrays["background_format"] == FORMAT and fits:
            return background
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError(f"{path}: not a background model that this version of asmlip can read.")


def fit_background(
    talking: Mapping[str, Sequence[Array]], still: Mapping[str, Sequence[Array]], *, states: int = 4
) -> Background:
    """Learn from people's (T, F) `appearance` rows, in many sessions and through many cameras.

    The ``talking`` people show what speech does; ``still`` photographs add many more faces. The
    two groups count equally in the within-person covariance. `strangers` is left to be measured
    on other people.
    """
    from scipy.linalg import eigh

    size = EDGES.stop
    within, means = np.zeros((size, size)), []
    for group in (talking, still):
        for clips in group.values():
            rows = np.vstack(clips)
            means.append(rows.mean(axis=0))
            rows -= means[-1]
            within += rows.T @ rows / (2 * len(rows) * len(group))
    # How people differ comes from the many stills alone. The few who talk would each get a
    # direction of their own, which the flattening would then take from them and their like.
    # What sets the two groups apart is their filming, and that direction is flattened too.
    talkers, sitters = np.split(np.array(means), [len(talking)])
    centres = np.array([talkers.mean(axis=0), sitters.mean(axis=0)])
    total = np.cov(sitters, rowvar=False) + np.cov(centres, rowvar=False) + within
    shrunk = within + _SHRINKAGE * np.trace(within) / size * np.eye(size)
    spread, directions = eigh(total, shrunk, subset_by_index=(size - DIMENSIONS, size - 1))
    projection = (directions / np.maximum(spread, 1) ** _FLATTENING)[:, ::-1]
    projection = projection.astype(np.float16).astype(np.float32)  # as its file will hold it

    own_means = zip(talking.values(), means, strict=False)
    speech = [(clip - mean) @ projection for clips, mean in own_means for clip in clips]
    return Background(
        mean=centres.mean(axis=0),
        projection=projection,
        speech=hmm.fit(speech, states=hmm.ergodic(states), mixtures=1, tied_variances=True),
        strangers=(np.nan, np.nan),
        trained_on=tuple(sorted({*talking, *still})),
    )

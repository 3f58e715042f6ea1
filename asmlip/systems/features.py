"""The same HMMs on anyone's features, read from 2-D ``.npy`` or HTK parameter files."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from asmlip.arrays import Array, Arrays
from asmlip.errors import InputError
from asmlip.io import FRAME_RATE, Clip
from asmlip.io.files import open_file
from asmlip.lips import LipModel, Mouth
from asmlip.systems.base import Sample
from asmlip.systems.sequence import SequenceSystem, TextDependent, TextIndependent
from hmm import htk

_LARGEST = float(np.finfo(np.float32).max)


def read_feature_file(clip: Clip) -> Array:
    """Return finite (frames, dimensions) from a ``.npy`` file, or any other as HTK's.

    ``start`` and ``end`` go by an HTK file's own period, and by the clip's rate for ``.npy``.
    """
    features, rate = _read(Path(clip.path), clip.fps or FRAME_RATE)
    first, last = (math.ceil(time * rate - 0.5 - 1e-6) for time in (clip.start or 0, clip.end or 0))
    part = features[first : None if clip.end is None else last]
    if not part.size:
        raise InputError(
            f"{clip}: there is nothing to read; the file has {len(features)} frames of "
            f"{features.shape[1]} values, at {rate:g} a second."
        )
    part = np.array(part, dtype=np.float64)
    if not (usable := abs(part) <= _LARGEST).all():
        frame, column = np.argwhere(~usable)[0]
        value = "NaN" if np.isnan(part[frame, column]) else f"{part[frame, column]:g}"
        raise InputError(
            f"{clip}: frame {first + frame}, column {column} (from 0) holds {value}. "
            "Features must be finite, within the range of float32."
        )
    return part


def _read(path: Path, rate: float) -> tuple[Array, float]:
    open_file(path).close()
    if path.suffix.lower() != ".npy":
        try:
            return htk.read_features(path), 1 / htk.read_period(path)
        except ValueError as error:
            raise InputError(f"{error} Features are read from 2-D .npy or HTK files.") from None
    try:
        features = np.lib.format.open_memmap(path, mode="r")
    except Exception:  # the header's parser fails in many ways
        raise InputError(f"{path}: the file is truncated, damaged or not numeric.") from None
    if features.ndim != 2 or features.dtype.kind not in "fiub":
        raise InputError(
            f"{path}: features are real numbers of shape (frames, dimensions), "
            f"not {features.dtype} of shape {features.shape}."
        )
    return features, rate


@dataclass(frozen=True)
class _Features(SequenceSystem):
    reads_feature_files: ClassVar[bool] = True

    def read(self, clip: Clip) -> Array:
        """Return a file's features, in place of `extract`, or raise InputError naming the file."""
        features = read_feature_file(clip)
        try:
            return self.long_enough(features)
        except InputError as error:
            raise InputError(f"{clip}: {error}") from None

    def frames(self, mouth: Mouth, lips: LipModel) -> Array:
        raise InputError("features-td and features-ti take feature files, not video.")

    def fit_projection(self, samples: Sequence[Sample]) -> Arrays:
        [(usual, _)] = Counter(sample.features.shape[1] for sample in samples).most_common(1)
        return {"dimensions": np.array(usual)}

    def export(self, shared: Arrays, features: Array) -> Array:
        if features.shape[1] != (usual := int(shared["dimensions"])):
            raise InputError(
                f"a file has {features.shape[1]} values a frame, but most training files have "
                f"{usual}. Save every file as frames × {usual}."
            )
        return self.long_enough(features)


@dataclass(frozen=True)
class FeaturesTD(_Features, TextDependent):
    """Luettin's text-dependent recipe on feature files."""


@dataclass(frozen=True)
class FeaturesTI(_Features, TextIndependent):
    """Luettin's text-independent recipe on feature files."""

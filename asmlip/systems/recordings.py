"""What a system reads from a clip: a tracked mouth, or a 2-D ``.npy`` or HTK feature file."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from asmlip.arrays import Array, Arrays
from asmlip.errors import InputError
from asmlip.io import FRAME_RATE, Clip
from asmlip.io.array_files import load_array
from asmlip.io.files import open_file
from asmlip.lips import LipModel, Mouth
from hmm import htk

_LARGEST = float(np.finfo(np.float32).max)
_STRETCH_NUMBERS = 32


@dataclass(frozen=True)
class FeatureFile:
    features: Array  # (T, D) finite
    fingerprints: Array  # (N,) uint64

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, frames: Array) -> "FeatureFile":
        return FeatureFile(self.features[frames], self.fingerprints)


Recording: TypeAlias = Mouth | FeatureFile


def to_arrays(recording: Recording) -> dict[str, Array]:
    return {name: np.asarray(value) for name, value in vars(recording).items() if value is not None}


def from_arrays(arrays: Arrays) -> Recording:
    """Undo `to_arrays`. The fingerprints may have been left out."""
    values: dict[str, Any] = {"fingerprints": np.empty(0, np.uint64)}
    values |= {name: array if array.ndim else array.item() for name, array in arrays.items()}
    return FeatureFile(**values) if "features" in values else Mouth(**values)


def values_a_frame(recording: Recording) -> int:
    """Return a feature file's width, which all of one run's must share, or 0 for video."""
    return recording.features.shape[1] if isinstance(recording, FeatureFile) else 0


def read_feature_file(
    clip: Clip,
    lips: LipModel | None = None,
    *,
    landmarks: Mapping[int, Array] | None = None,
    vector: bool = False,
) -> FeatureFile:
    """Read a ``.npy`` file, or any other as HTK's. It stands in for `read_mouth`.

    ``start`` and ``end`` go by an HTK file's own period, and by the clip's rate for ``.npy``.
    With ``vector``, a 1-D array is one frame.
    """
    features, rate = _read(clip, vector)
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
    return FeatureFile(part, feature_fingerprints(part))


def _read(clip: Clip, vector: bool) -> tuple[Array, float]:
    path, rate = clip.path, clip.fps or FRAME_RATE
    if not clip.content and path.suffix.lower() != ".npy":
        open_file(path).close()
        try:
            return htk.read_features(path), 1 / htk.read_period(path)
        except ValueError as error:
            raise InputError(f"{error} Features are read from 2-D .npy or HTK files.") from None
    if clip.content and clip.content.kind == "frames":
        features = np.array(list(clip.content.open(path)))
    else:
        features = load_array(clip, ".npy")
    if vector and features.ndim == 1:
        features = features[None]
    if features.ndim != 2 or features.dtype.kind not in "fiub":
        raise InputError(
            f"{path}: features are real numbers of shape (frames, dimensions), "
            f"not {features.dtype} of shape {features.shape}."
            + " For one vector a clip, use the system cosine."
            * (features.ndim == 1)
        )
    return features, rate


def feature_fingerprints(features: Array) -> Array:
    """Hash a feature file's whole content, and each short stretch too varied to recur by chance."""
    rows = np.ascontiguousarray(features, dtype=np.float32)  # as HTK stores them
    length = max(2, math.ceil(_STRETCH_NUMBERS / rows.shape[1]))
    stretches = [rows]
    if len(rows) > length:
        windows = np.lib.stride_tricks.sliding_window_view(rows, length, axis=0)
        changes = np.diff(windows, axis=2).reshape(len(windows), -1)
        variety = np.count_nonzero(np.diff(np.sort(changes)), axis=1)
        starts = np.flatnonzero(variety >= _STRETCH_NUMBERS // 4)
        stretches += [rows[start : start + length] for start in starts]
    digests = (hashlib.blake2b(part.tobytes(), digest_size=8).digest() for part in stretches)
    return np.frombuffer(b"".join(digests), np.uint64)

"""A lip model and its file."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from asmlip.arrays import Array, Arrays, from_bytes, to_bytes
from asmlip.errors import InputError
from asmlip.io.files import open_file, replacing
from asmlip.lips.pca import PCA
from asmlip.lips.shape import ShapeModel
from asmlip.lips.tracker.network import Layers
from asmlip.lips.tracker.stages import CONFIDENCE_SHAPES, STAGES

FORMAT = 1
MODELS = Path(__file__).resolve().parents[1] / "models"
_PCA_PARTS = ("mean", "modes", "deviations")
_NETWORK_SHAPES = [*(stage.layer_shapes for stage in STAGES), CONFIDENCE_SHAPES]


@dataclass(frozen=True, eq=False)
class LipModel:
    """What lips look like, and how to find them."""

    shape: ShapeModel
    profiles: PCA  # of standardised profiles
    search: tuple[Layers, ...]  # a network for each of `STAGES`
    confidence: Layers  # the network that tells well-fitted lips from anything else
    trained_on: tuple[str, ...]  # speakers
    path: Path | None = None

    def to_arrays(self) -> dict[str, Array]:
        """Return the content of the model's file."""
        arrays = {"lips_format": np.array(FORMAT), "trained_on": np.array(self.trained_on, str)}
        for name, pca in (("shape", self.shape.pca), ("profiles", self.profiles)):
            arrays |= {f"{name}_{p}": getattr(pca, p).astype(np.float32) for p in _PCA_PARTS}
        for number, layers in enumerate((*self.search, self.confidence)):
            arrays |= {f"network_{number}_{k}": w.astype(np.float16) for k, w in enumerate(layers)}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, path: Path | None = None) -> "LipModel":
        """Undo `to_arrays`. Anything else raises ValueError with the cause."""
        try:
            if arrays["lips_format"].item() > FORMAT:
                raise ValueError("a newer asmlip wrote it; upgrade to use it")
            shape, profiles = (
                PCA(*(_numbers(arrays[f"{name}_{part}"]) for part in _PCA_PARTS))
                for name in ("shape", "profiles")
            )
            networks = [
                [_numbers(arrays[f"network_{number}_{k}"]) for k in range(len(shapes))]
                for number, shapes in enumerate(_NETWORK_SHAPES)
            ]
            names = tuple(map(str, arrays["trained_on"]))
        except (KeyError, TypeError):
            raise ValueError("it was not written by asmlip train-lips") from None
        found = [[layer.shape for layer in layers] for layers in networks]
        if found != _NETWORK_SHAPES or not all(
            pca.modes.shape == (pca.deviations.size, size) and pca.mean.shape == (size,)
            for pca, size in ((shape, 80), (profiles, 360))
        ):
            raise ValueError("its arrays have the wrong sizes")
        return cls(ShapeModel(shape), profiles, tuple(networks[:-1]), networks[-1], names, path)

    def save(self, path: Path | str) -> None:
        """Write the model as an ``.npz`` archive under exactly this name."""
        with replacing(Path(path)) as draft:
            draft.write_bytes(to_bytes(self.to_arrays()))

    @cached_property
    def digest(self) -> str:
        """A hash of everything that affects a track."""
        parts = [
            getattr(pca, part) for pca in (self.shape.pca, self.profiles) for part in _PCA_PARTS
        ]
        parts += [layer for layers in (*self.search, self.confidence) for layer in layers]
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:16]


def _numbers(array: Array) -> Array:
    array = array.astype(np.float32)
    if not np.isfinite(array).all():
        raise ValueError("it holds numbers that are not finite")
    return array


def load_lips(path: Path | str | None = None) -> LipModel:
    """Read a model that ``train-lips`` wrote, or without a path the one that ships with asmlip."""
    if path is None:
        return _shipped()
    with open_file(Path(path)) as file:
        content = file.read()
    try:
        return LipModel.from_arrays(from_bytes(content), Path(path))
    except ValueError as error:
        raise InputError(f"{path}: not a usable lip model: {error}.") from None


def as_lips(lips: LipModel | Path | str | None) -> LipModel:
    """Take a model, its file, or None for the one that ships with asmlip."""
    return lips if isinstance(lips, LipModel) else load_lips(lips or None)


@cache
def _shipped() -> LipModel:
    return LipModel.from_arrays(from_bytes((MODELS / "lips.npz").read_bytes()))

"""The same HMMs on anyone's features, read from 2-D ``.npy`` or HTK parameter files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from asmlip.arrays import Array, Arrays
from asmlip.errors import InputError
from asmlip.lips import LipModel, Mouth
from asmlip.systems.base import Sample
from asmlip.systems.recordings import Recording
from asmlip.systems.sequence import SequenceSystem, TextDependent, TextIndependent


@dataclass(frozen=True)
class _Features(SequenceSystem):
    reads_feature_files: ClassVar[bool] = True

    def features_of(
        self, recording: Recording, lips: LipModel, *, enrolment: bool = False
    ) -> Array:
        return self.long_enough(super().features_of(recording, lips))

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

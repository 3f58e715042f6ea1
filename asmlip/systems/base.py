"""The four steps that the evaluator and the gallery know a system by."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from asmlip.arrays import Array, Arrays
from asmlip.lips import LipModel, Mouth

if TYPE_CHECKING:
    from hmm import HMM


@dataclass(frozen=True)
class Sample:
    """One clip's features. A probe's ``speaker`` is None."""

    features: Array
    speaker: str | None = None
    word: str | None = None


@dataclass(frozen=True)
class System(ABC):
    """A front end and its speaker models. A subclass's dataclass fields are its settings.

    Whatever a system learns is a mapping of names to arrays, so it is stored without pickle.
    """

    min_speakers: ClassVar[int] = 1
    """How many speakers `train` needs."""

    needs_word: ClassVar[bool] = False
    """Whether every clip must have a word, and every speaker must have enrolled a probe's word."""

    reads_feature_files: ClassVar[bool] = False
    """Whether a protocol's paths are feature files, which take the place of `extract`."""

    @abstractmethod
    def extract(self, mouth: Mouth, lips: LipModel) -> Array:
        """Return one clip's features, or raise InputError with the cause if it has none."""

    def extract_enrolment(self, mouth: Mouth, lips: LipModel) -> Array:
        """Return the features of an enrolment or background clip, which may be augmented."""
        return self.extract(mouth, lips)

    def train(self, samples: Sequence[Sample]) -> Arrays:
        """Learn what speakers share from the enrolment and background clips."""
        return {}

    @abstractmethod
    def enrol(self, shared: Arrays, samples: Sequence[Sample]) -> Arrays:
        """Return one speaker's model from that speaker's clips."""

    @abstractmethod
    def score(self, shared: Arrays, models: Sequence[Arrays], probes: Sequence[Sample]) -> Array:
        """Return probes × speakers scores, higher for a better match, each row on its own."""

    def export(self, shared: Arrays, features: Array) -> Array:
        """Return a probe's features as the 2-D array that the speaker models see."""
        return features

    def hmms(self, shared: Arrays, model: Arrays) -> "dict[str | None, HMM]":
        """Return a speaker's HMMs by word, with None for the text-independent one."""
        return {}

    def threshold(self, far: float) -> float | None:
        """Return the shipped threshold that accepts the share ``far`` of strangers, if any."""
        return None

    @property
    def revision(self) -> str:
        """Text that changes whenever stored features or models would no longer be comparable."""
        return ""

    @property
    def trained_on(self) -> tuple[str, ...]:
        """The speakers whose clips went into any model that ships with this system."""
        return ()


@dataclass(frozen=True)
class IncrementalSystem(System):
    """A system that adds a speaker without revisiting the others' clips.

    Its shared part follows from statistics that add up over speakers, and `enrol` does not
    read ``shared``, so a stored model stays right when the shared part changes.
    """

    @abstractmethod
    def statistics(self, samples: Sequence[Sample]) -> Arrays:
        """Return one speaker's contribution, with the same names and shapes for everybody."""

    @abstractmethod
    def train_from(self, totals: Arrays) -> Arrays:
        """Return the shared part from the sum of all speakers' `statistics`."""

    def train(self, samples: Sequence[Sample]) -> Arrays:
        totals: Arrays = {}
        for own in by_speaker(samples).values():
            totals = add_statistics(totals, self.statistics(own))
        return self.train_from(totals)


def add_statistics(totals: Arrays, statistics: Arrays, sign: int = 1) -> Arrays:
    """Return the totals with one speaker's `statistics` added, or with -1 taken away."""
    return {name: totals.get(name, 0) + sign * value for name, value in statistics.items()}


def by_speaker(samples: Sequence[Sample]) -> dict[str | None, list[Sample]]:
    """Group samples by speaker, in the order of first appearance."""
    groups: dict[str | None, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.speaker, []).append(sample)
    return groups

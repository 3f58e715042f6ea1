"""The steps of the default system."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import hmm
from asmlip.arrays import Array, Arrays, unit_length
from asmlip.lips import LipModel, Mouth
from asmlip.systems.base import IncrementalSystem, Sample, Scorer
from asmlip.systems.default.background import Background, load_background
from asmlip.systems.default.comparison import (
    CONCENTRATION,
    Comparison,
    Metric,
    mean_look,
    state_means,
)
from asmlip.systems.default.features import Looks
from asmlip.systems.default.network import DIMENSIONS
from asmlip.systems.default.observations import observe


@dataclass(frozen=True)
class Default(IncrementalSystem):
    """Recognises how the mouth looks, comparing like lip shapes. It needs no other speaker.

    A score is a natural log-likelihood ratio: of this speaker against a stranger.
    """

    adapt: bool = True  # whether the metric learns from those enrolled
    words: bool = True  # whether to use the word, where every speaker has enrolled it
    background: str = ""  # a file from train-background, in place of the shipped one

    def __post_init__(self) -> None:
        if self.background:
            load_background(self.background)

    @property
    def _background(self) -> Background:
        return load_background(self.background)

    @property
    def revision(self) -> str:
        return self._background.digest

    @property
    def trained_on(self) -> tuple[str, ...]:
        return self._background.trained_on

    def extract(self, mouth: Mouth, lips: LipModel) -> Array:
        return Looks.of(observe(mouth), self._background).to_rows()

    def refusal(self, features: Array) -> str | None:
        if np.mean(Looks.from_rows(features).evidence == 0) > 0.5:
            return "something covers the lips, such as a microphone or a hand. Keep them in view."
        return None

    def statistics(self, samples: Sequence[Sample]) -> Arrays:
        mean = mean_look(_looks(samples)).astype(float)
        return {"speakers": np.array(1.0), "scatter": np.outer(mean, mean)}

    def train_from(self, totals: Arrays) -> Arrays:
        speakers = float(totals["speakers"]) if self.adapt else 1.0
        scatter = totals["scatter"] if self.adapt else np.zeros((DIMENSIONS, DIMENSIONS))
        metric = Metric.fit(self._background.spread, scatter, speakers)
        return {
            "speakers": np.array(speakers),
            "variances": metric.variances,
            "axes": metric.axes,
            "speaker_weight": np.array(metric.speaker_weight if self.adapt else 0.0),
        }

    def enrol(self, shared: Arrays, samples: Sequence[Sample]) -> Arrays:
        clips = _looks(samples)
        mean = mean_look(clips)
        states = [state_means(clips, mean)]
        words = sorted({sample.word for sample in samples if sample.word and self.words})
        for word in words:
            said = _looks([sample for sample in samples if sample.word == word])
            states.append(state_means(said, states[0]))
        return {
            "words": np.array(["", *words]),
            "mean": mean.astype(np.float32),
            "states": np.array(states, np.float32),
            "looks": np.array(sum(float(clip.evidence.sum()) for clip in clips)),
        }

    def score(self, shared: Arrays, models: Sequence[Arrays], probes: Sequence[Sample]) -> Array:
        return self.scorer(shared, models)(probes)

    def scorer(self, shared: Arrays, models: Sequence[Arrays]) -> Scorer:
        scale, means = self._background.scale, np.array([model["mean"] for model in models])
        enrolled = scale.reliability(np.array([model["looks"] for model in models]))
        words = [model["words"].tolist() for model in models]
        common = set.intersection(*map(set, words))

        @cache
        def comparison(word: str) -> Comparison:
            states = [m["states"][said.index(word)] for m, said in zip(models, words, strict=True)]
            return Comparison(_metric(shared), means, np.array(states))

        def score(probes: Sequence[Sample]) -> Array:
            scores = np.empty((len(probes), len(models)))
            for row, (probe, looks) in enumerate(zip(probes, _looks(probes), strict=True)):
                word = probe.word if probe.word in common else ""
                similarities = comparison(word or "").similarities(looks)
                deviations = scale.normalised(similarities, float(shared["speakers"]))
                reliability = enrolled * scale.reliability(looks.evidence.sum())
                scores[row] = reliability * scale.slope * (deviations - scale.neutral)
            return scores

        return score

    def export(self, shared: Arrays, features: Array) -> Array:
        """Return each look's lip shape, then the look whitened, with a mean of unit length."""
        clip = Looks.from_rows(features)
        looks = _whitened(shared, clip.looks)
        return np.hstack([clip.shapes, looks / (np.linalg.norm(clip.shares @ looks) + 1e-9)])

    def hmms(self, shared: Arrays, model: Arrays) -> dict[str | None, hmm.HMM]:
        """Return the HMMs for `export`'s frames, with Gaussians in place of von Mises-Fishers."""
        speech = self._background.speech
        variances = np.r_[speech.variances[0, 0], np.full(DIMENSIONS, 1 / CONCENTRATION)]
        looks = unit_length(_whitened(shared, model["states"]))
        return {
            word or None: replace(
                speech, means=np.dstack([speech.means, means[:, None]]), variances=variances
            )
            for word, means in zip(model["words"].tolist(), looks, strict=True)
        }

    def threshold(self, far: float) -> float:
        return self._background.scale.threshold(far)


def _looks(samples: Sequence[Sample]) -> list[Looks]:
    return [Looks.from_rows(sample.features) for sample in samples]


def _metric(shared: Arrays) -> Metric:
    return Metric(shared["variances"], shared["axes"], float(shared["speaker_weight"]))


def _whitened(shared: Arrays, rows: Array) -> Array:
    return rows @ shared["axes"] / np.sqrt(shared["variances"])

"""The default system: Luettin's shape-and-profile HMMs, made robust to light and cameras."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

import hmm
from asmlip.arrays import Array, Arrays
from asmlip.errors import InputError
from asmlip.lips import LipModel, Mouth
from asmlip.lips.appearance import appearance
from asmlip.lips.cameras import refilm
from asmlip.systems.background import Background, load_background
from asmlip.systems.base import IncrementalSystem, Sample

_REFILMED_FRAMES = 16  # of a clip, through each simulated camera
_PRIOR_CLIPS = 4.0  # what the background's covariance counts for against the gallery's
_PRIOR_SPEAKERS = 3.0  # and its mean
_RELEVANCE = 8.0  # frames that a state's prior counts for
_VARIANCE = 0.02  # of every Gaussian at scoring, where means have unit length
_SMOOTHING = 12  # frames on each side that a frame's length is measured over
_CHUNK = 512


@dataclass(frozen=True)
class Default(IncrementalSystem):
    """One ergodic HMM for each speaker, adapted from the background's. It needs no other speaker.

    A score is the mean correlation between a probe's frames and the states on their best path:
    about 0 for an unrelated mouth, and about 1 for the enrolment clip itself.
    """

    cameras: int = 6  # simulated ones that each enrolment clip is also seen through
    adapt: bool = True  # whether the shared transform learns from those enrolled
    words: bool = True  # whether to use the word, where every speaker has enrolled it
    background: str = ""  # a background model's file, in place of the shipped one

    def __post_init__(self) -> None:
        if not 0 <= self.cameras <= 64:
            raise InputError(f"cameras must be from 0 to 64, not {self.cameras}.")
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
        parts = (mouth[first : first + _CHUNK] for first in range(0, len(mouth.video), _CHUNK))
        return np.vstack([self._background.project(appearance(part)) for part in parts])

    def extract_enrolment(self, mouth: Mouth, lips: LipModel) -> Array:
        """Return the clip's frames, followed by some of them as other cameras would see them."""
        # Seeded by the clip, so that each meets other cameras and always the same ones.
        rng = np.random.default_rng(int(mouth.video[0].sum()))
        views, length = [mouth], len(mouth.video)
        count = min(max(length // 6, _REFILMED_FRAMES), length, _CHUNK)
        for _ in range(self.cameras):
            frames = ((np.arange(count) + rng.random()) * length / count).astype(int)
            views.append(refilm(mouth[frames], lips, rng))
        return np.vstack([self.extract(view, lips) for view in views])

    def statistics(self, samples: Sequence[Sample]) -> Arrays:
        mean = _mean(samples)
        scatter = np.zeros((len(mean), len(mean)))
        for sample in samples:
            centred = sample.features - mean
            scatter += centred.T @ centred / len(centred)
        counts = {"speakers": np.array(1.0), "clips": np.array(float(len(samples)))}
        return {**counts, "mean": mean, "power": np.array(mean @ mean), "scatter": scatter}

    def train_from(self, totals: Arrays) -> Arrays:
        """Whiten by how the enrolled vary within themselves, about their common mean."""
        identity = np.eye(len(totals["mean"]))
        if not self.adapt:
            return {"centre": identity[0] * 0, "common": np.array(0.0), "transform": identity}
        within = (totals["scatter"] + _PRIOR_CLIPS * identity) / (totals["clips"] + _PRIOR_CLIPS)
        # One speaker's mean says nothing about what speakers have in common.
        speakers = round(float(totals["speakers"]))
        centre = totals["mean"] * (speakers > 1) / (speakers + _PRIOR_SPEAKERS)
        common = centre @ centre * speakers / max(totals["power"], 1e-9)
        transform = np.linalg.inv(np.linalg.cholesky(within)).T
        return {"centre": centre, "common": np.array(common), "transform": transform}

    def enrol(self, shared: Arrays, samples: Sequence[Sample]) -> Arrays:
        speech = self._background.speech
        parent = replace(speech, means=speech.means + _mean(samples))
        clips = [sample.features for sample in samples]
        models = hmm.adapt(parent, [clips], relevance=_RELEVANCE, iterations=3)
        words = sorted({sample.word for sample in samples if sample.word and self.words})
        said = [[sample.features for sample in samples if sample.word == word] for word in words]
        models += hmm.adapt(models[0], said, relevance=4 * _RELEVANCE)
        means = np.array([model.means for model in models], np.float32)
        return {"words": np.array(["", *words]), "means": means}

    def score(self, shared: Arrays, models: Sequence[Arrays], probes: Sequence[Sample]) -> Array:
        said = {probe.word for probe in probes if probe.word}
        usable = {word for word in said if all(word in m["words"].tolist() for m in models)}
        words = [probe.word if probe.word in usable else "" for probe in probes]
        scores = np.empty((len(probes), len(models)))
        for word in set(words):
            rows = [row for row, own in enumerate(words) if own == word]
            frames = [self.export(shared, probes[row].features) for row in rows]
            means = [model["means"][model["words"].tolist().index(word)] for model in models]
            likelihoods = hmm.score(self._hmms(shared, np.array(means)), frames)
            ratios = likelihoods[:, 1:] - likelihoods[:, :1]
            # For a mean of unit length and the parent's of zero, a frame's log-likelihood ratio
            # is (frame · mean − ½) / variance.
            scores[rows] = _VARIANCE * ratios / [[len(clip)] for clip in frames] + 0.5
        # Centring took away what the speakers have in common. With it, galleries share one scale.
        return shared["common"] + (1 - shared["common"]) * scores

    def export(self, shared: Arrays, features: Array) -> Array:
        """Whiten frames, and scale each so that the mean of its second has unit length.

        A long clip then scores as the average of its seconds do.
        """
        frames = (features - shared["centre"]) @ shared["transform"]
        sums = np.vstack([np.zeros_like(frames[0]), frames.cumsum(axis=0)])
        span = min(2 * _SMOOTHING + 1, len(frames))
        first = np.clip(np.arange(len(frames)) - _SMOOTHING, 0, len(frames) - span)
        return frames * span / _lengths(sums[first + span] - sums[first])

    def hmms(self, shared: Arrays, model: Arrays) -> dict[str | None, hmm.HMM]:
        words = [word or None for word in model["words"].tolist()]
        return dict(zip(words, self._hmms(shared, model["means"])[1:], strict=True))

    def threshold(self, far: float) -> float:
        mean, deviation = self._background.strangers
        return mean - deviation * NormalDist().inv_cdf(far)

    def _hmms(self, shared: Arrays, means: Array) -> list[hmm.HMM]:
        """Return the parent, and then the models with these means, for `export`'s frames."""
        rows = means.reshape(-1, means.shape[-1]) - shared["centre"].astype(np.float32)
        rows = rows @ shared["transform"].astype(np.float32)
        speech = self._background.speech
        origin = replace(speech, means=np.zeros_like(speech.means), variances=np.array(_VARIANCE))
        speakers = hmm.variants(origin, means=(rows / _lengths(rows)).reshape(means.shape))
        return [origin, *speakers]


def _mean(samples: Sequence[Sample]) -> Array:
    """Return a speaker's mean frame, with every clip counting alike."""
    return np.mean([sample.features.mean(axis=0, dtype=float) for sample in samples], axis=0)


def _lengths(rows: Array) -> Array:
    return np.sqrt(np.einsum("...d,...d", rows, rows))[..., None] + 1e-9

"""Fitting a background's HMM and its scale for scores, to people whom the network has not seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

import hmm
from asmlip.arrays import Array
from asmlip.logistic import fit_logistic
from asmlip.systems.default.background import GALLERY_SIZES, Background, ScoreScale
from asmlip.systems.default.comparison import Comparison, Metric, mean_look, state_means
from asmlip.systems.default.features import Looks
from asmlip.systems.default.observations import Observations

People: TypeAlias = Mapping[str, Sequence[Observations]]
"""Each person's clips."""

STATES = 8
_OFFSET_RELEVANCE = 20.0  # looks that an offset of zero counts for
_GALLERIES = 16  # of each size
_MOST_PROBES = 64  # for each gallery
_FEWEST_STRANGERS = 2
_TAIL = (0.9, 0.99)  # the quantiles of strangers' similarities that a normal is laid through


class Trials(NamedTuple):
    """Similarities of claims against galleries of one size."""

    similarities: Array  # (M,)
    true: Array  # (M,) bool
    looks: Array  # (M, 2) in the enrolment and in the probe


def fit_speech(background: Background, people: People, states: int = STATES) -> Background:
    """Return the background with an ergodic HMM of these lip shapes, and its states' offsets."""
    shapes = [clip.shapes for clips in people.values() for clip in clips]
    speech = hmm.fit(
        shapes, states=hmm.ergodic(states), mixtures=1, tied_variances=True, probability_floor=2e-3
    )
    sums, occupancy = np.zeros((states, len(background.mean))), np.zeros((states, 1))
    for clips in people.values():
        looks = background.project(np.vstack([clip.looks for clip in clips]))
        posteriors = np.vstack([hmm.posteriors(speech, c.shapes).states[c.frames] for c in clips])
        sums += posteriors.T @ (looks - looks.mean(axis=0))
        occupancy += posteriors.sum(axis=0)[:, None]
    offsets = (sums / (occupancy + _OFFSET_RELEVANCE)).astype(np.float32)
    return replace(background, speech=speech, state_offsets=offsets)


def fit_scale(background: Background, corpora: Sequence[People]) -> ScoreScale:
    """Fit the scale to galleries drawn from each corpus, whose people share a way of filming."""
    rng, found = np.random.default_rng(0), list[tuple[int, Trials]]()
    tails = np.full((len(corpora), len(GALLERY_SIZES), 2), np.nan)
    described = [
        [[Looks.of(clip, background) for clip in clips] for clips in people.values()]
        for people in corpora
    ]
    for tail, people in zip(tails, described, strict=True):
        sizes = [size for size in GALLERY_SIZES.tolist() if size <= len(people) - _FEWEST_STRANGERS]
        trials = [_trials(background, people, size, rng) for size in sizes]
        tail[: len(sizes)] = [np.quantile(t.similarities[~t.true], _TAIL) for t in trials]
        found += zip(sizes, trials, strict=True)
    low, high = _pooled(tails, np.array([len(people) for people in corpora])).T
    z_low, z_high = map(NormalDist().inv_cdf, _TAIL)
    deviations = np.maximum((high - low) / (z_high - z_low), 0.01)
    noise = _look_noise([clips for people in described for clips in people])
    scale = ScoreScale(high - z_high * deviations, deviations, 1.0, 0.0, noise)

    normalised = np.concatenate([scale.normalised(t.similarities, size) for size, t in found])
    reliability = np.concatenate([scale.reliability(t.looks).prod(axis=1) for _, t in found])
    true = np.concatenate([t.true for _, t in found])
    inputs = np.c_[normalised - z_high, np.ones(len(true))] * reliability[:, None]
    # The penalty keeps the slope modest where the corpus has no errors to learn it from.
    slope, offset = fit_logistic(inputs, true, 1 / 3000)
    return replace(scale, slope=float(slope), neutral=float(z_high - offset / slope))


def _pooled(tails: Array, people: Array) -> Array:
    """Join (corpora, sizes, 2) quantiles, which are NaN where a corpus has too few ``people``.

    There, its figures fall as those of the others do, and count for less. A small gallery cannot
    learn what its people merely share, so the smaller it is, the more the worst corpus decides.
    """
    tails, sizes = tails.copy(), GALLERY_SIZES[:, None]
    for step in range(1, len(sizes)):
        now, before, measured = tails[:, step], tails[:, step - 1], ~np.isnan(tails[:, step, 0])
        change = (now - before)[measured].mean(axis=0) if measured.any() else 0
        now[~measured] = before[~measured] + change
    weights = np.minimum(people[:, None, None] / sizes, 1) ** 2
    mean = (weights * tails).sum(axis=0) / weights.sum(axis=0)
    return mean + (tails.max(axis=0) - mean) / sizes**2


def _trials(
    background: Background, people: Sequence[Sequence[Looks]], size: int, rng: np.random.Generator
) -> Trials:
    """Enrol random galleries from one clip a person. Probe with their others, and strangers'."""
    similarities, true, looks = [], [], []
    order = rng.permutation(len(people))
    for _ in range(_GALLERIES):
        order = np.roll(order, size) if size < _GALLERIES else rng.permutation(order)
        clips = [[people[k][j] for j in rng.permutation(len(people[k]))] for k in order]
        enrolled = [person[0] for person in clips[:size]]
        means = np.array([mean_look([clip]) for clip in enrolled])
        states = np.array([state_means([c], m) for c, m in zip(enrolled, means, strict=True)])
        comparison = Comparison(Metric.fit(background.spread, means.T @ means, size), means, states)
        evidence = np.array([clip.evidence.sum() for clip in enrolled])
        for probe, claims, is_true in _claims(clips, size):
            similarities.append(comparison.similarities(probe)[claims])
            true.append(np.full(len(claims), is_true))
            looks.append(np.stack(np.broadcast_arrays(evidence[claims], probe.evidence.sum()), 1))
    return Trials(*map(np.concatenate, (similarities, true, looks)))


def _claims(clips: Sequence[Sequence[Looks]], size: int) -> Iterator[tuple[Looks, Array, bool]]:
    """Yield probes, which of the first ``size`` people each claims to be, and whether truly."""
    for index, person in enumerate(clips[:size]):
        yield from ((probe, np.array([index]), True) for probe in person[1:4])
    strangers = [person[turn] for turn in range(4) for person in clips[size:] if turn < len(person)]
    yield from ((probe, np.arange(size), False) for probe in strangers[:_MOST_PROBES])


def _look_noise(people: Sequence[Sequence[Looks]]) -> float:
    clips = [clip.looks for person in people for clip in person if len(clip.looks) > 2]
    within = np.mean([looks.var(axis=0, ddof=1).sum() for looks in clips])
    return float(within / (1 - within))  # looks have unit length

"""Rates with counts, and intervals that allow for one person's trials being alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from asmlip.arrays import Array

Threshold: TypeAlias = float | dict[str, float]
"""One threshold, or one for each fold."""

_TAIL = 0.025  # intervals are 95%


@dataclass(frozen=True)
class Rate:
    """``count`` of ``total`` trials, with a 95% interval for the share."""

    count: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.count / self.total


@dataclass(frozen=True)
class ErrorRates:
    """FAR and FRR at one operating point. Its ``value`` is their mean: an EER or an HTER."""

    far: Rate
    frr: Rate
    threshold: Threshold

    @property
    def value(self) -> float:
        return (self.far.value + self.frr.value) / 2

    # Averaging the limits allows for both kinds of error coming from the same people.
    @property
    def low(self) -> float:
        return (self.far.low + self.frr.low) / 2

    @property
    def high(self) -> float:
        return (self.far.high + self.frr.high) / 2


class TrialGroups:
    """N trials, grouped by the pair of people in them: who spoke, and who was claimed.

    ``speakers`` and ``claimed`` (N,) are numbers below ``people``. With 0 people the trials name
    nobody, and count as independent.
    """

    def __init__(self, speakers: Array, claimed: Array, people: int) -> None:
        self.people = people
        self.codes = speakers.astype(np.int32 if people < 2**15 else np.int64) * people + claimed
        self.pairs, self.sizes = np.unique(self.codes, return_counts=True)

    def rate(self, hits: Array) -> Rate:
        """Return the share of trials that are marked in ``hits`` (N,)."""
        counts = np.bincount(self.pairs.searchsorted(self.codes[hits]), minlength=len(self.pairs))
        return Rate(int(counts.sum()), len(hits), *self.interval(counts))

    def by_speaker(self, hits: Array) -> Array:
        """Return each speaker's part of the rate of ``hits``."""
        return np.bincount(self.codes[hits] // self.people, minlength=self.people) / len(hits)

    def interval(self, counts: Array) -> tuple[float, float]:
        """Return Korn and Graubard's interval, given the hits of each of `pairs`.

        That is Clopper and Pearson's at the effective sample size, widened to the zero-error limit.
        """
        from scipy.special import digamma

        total = int(self.sizes.sum())
        share = counts.sum() / total
        if not self.people:
            return 1 - _upper_limit(1 - share, total), _upper_limit(share, total)
        sides = [np.bincount(side, self.sizes) for side in self._sides]  # each person's trials
        binomial = total * share * (1 - share)
        design_effect = self._variance(counts - share * self.sizes) / binomial if binomial else 0
        size = _effective_size(sides, design_effect)
        # Few errors cannot show how alike one person's trials are. In a beta-binomial model with a
        # correlation of 0.5, n trials without an error count as 1 + 1/2 + ... + 1/n.
        unseen = _upper_limit(0, min(np.sum(digamma(side + 1) - digamma(1)) for side in sides))
        low, high = 1 - _upper_limit(1 - share, size), _upper_limit(share, size)
        return min(low, 1 - unseen), max(high, unseen)

    def _variance(self, residuals: Array) -> float:
        """Return the dyadic cluster-robust variance of the sum of the pairs' residuals."""
        sums = [np.bincount(side, residuals, self.people) for side in self._sides]
        one_way = max(side @ side for side in sums)
        if len(sums) == 1:
            return float(one_way)
        # Both people's sums hold the trials between them, which must count only once.
        by_person, by_couple = sums[0] + sums[1], np.bincount(self._couples, residuals)
        return float(max(one_way, by_person @ by_person - by_couple @ by_couple))

    @cached_property
    def _sides(self) -> list[Array]:
        """Each pair's speaker and, unless they are the same, its claimed person."""
        speakers, claimed = np.divmod(self.pairs, self.people)
        return [speakers] if np.array_equal(speakers, claimed) else [speakers, claimed]

    @cached_property
    def _couples(self) -> Array:
        """For each pair, a number that it shares with the same two people the other way round."""
        codes = np.minimum(*self._sides) * self.people + np.maximum(*self._sides)
        return np.unique(codes, return_inverse=True)[1]


def _effective_size(sides: list[Array], design_effect: float) -> float:
    """Return the effective sample size, given each person's number of trials on each side."""
    from scipy.special import ndtri, stdtrit

    total = sides[0].sum()
    people = [total**2 / (side @ side) for side in sides]  # Kish's effective number
    # The design effect is estimated from these people, hence Bessel's factor and Student's t.
    freedom = max(1 / np.sum(np.reciprocal(people)) - 1, 0.1)
    size = total / max(1, design_effect * (freedom + 1) / freedom)
    return float(max(size * (ndtri(_TAIL) / stdtrit(freedom, _TAIL)) ** 2, min(people)))


def _upper_limit(share: float, size: float) -> float:
    """Return Clopper and Pearson's upper limit for a share of ``size`` independent trials."""
    from scipy.special import betaincinv

    return float(betaincinv(share * size + 1, (1 - share) * size, 1 - _TAIL)) if share < 1 else 1.0

"""Rates with counts, and intervals and tests that allow for one person's trials being alike."""

import itertools
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from asmlip.arrays import Array

Threshold: TypeAlias = float | dict[str, float]
"""One threshold, or one for each fold."""

_TAIL = 0.025  # intervals are 95%

# A few errors cannot show how alike one person's trials are, and none at all would suggest
# certainty. So repeated trials of the same people are never taken as less correlated than this.
_LEAST_CORRELATION = 0.2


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


@dataclass(frozen=True)
class Trials:
    """Trials grouped by the pair of people in them: who spoke, and who was claimed."""

    codes: Array  # (N,) speaker * people + claimed
    pairs: Array  # (K,) the distinct codes, ascending
    sizes: Array  # (K,) trials of each pair
    people: int  # 0 when nobody is named, so that trials have to count as independent

    @classmethod
    def of(cls, speakers: Array, claimed: Array, people: int) -> Self:
        """Group trials, given each one's two people as numbers below ``people``."""
        codes: Array = speakers.astype(np.int32 if people < 2**15 else np.int64) * people + claimed
        return cls(codes, *np.unique(codes, return_counts=True), people)

    def rate(self, hits: Array) -> Rate:
        """Return the share of trials marked in ``hits``, with Korn and Graubard's interval.

        That is Clopper and Pearson's, for the number of independent trials that these are worth.
        """
        from scipy.special import betaincinv

        count, total = int(np.count_nonzero(hits)), len(hits)
        worth = self._effective_size(hits, count / total) if self.people else total
        seen = worth * count / total
        low = betaincinv(seen, worth - seen + 1, _TAIL) if count else 0.0
        high = betaincinv(seen + 1, worth - seen, 1 - _TAIL) if count < total else 1.0
        return Rate(count, total, float(low), float(high))

    def by_speaker(self, hits: Array) -> Array:
        """Return each speaker's part of the rate of ``hits``."""
        return np.bincount(self.codes[hits] // self.people, minlength=self.people) / len(hits)

    def _effective_size(self, hits: Array, share: float) -> float:
        from scipy.special import ndtri, stdtrit

        total, sizes = len(hits), self.sizes.astype(float)
        most = total / (1 + _LEAST_CORRELATION * (sizes @ sizes / total - 1))
        sides = np.divmod(self.pairs, self.people)
        groups = [g for side in sides if np.count_nonzero(g := np.bincount(side, sizes)) > 1]
        if not groups or share in (0, 1):
            return float(most)

        found, counts = np.unique(self.codes[hits], return_counts=True)
        residuals = -share * sizes
        residuals[self.pairs.searchsorted(found)] += counts
        people = min(np.count_nonzero(group) for group in groups)
        variance = _clustered_variance(sides[0], sides[1], residuals) / total**2
        # The variance is itself estimated, from few people.
        variance *= people / (people - 1) * (stdtrit(people - 1, _TAIL) / ndtri(_TAIL)) ** 2
        least = min(total**2 / (group @ group) for group in groups)  # one trial a person
        measured = share * (1 - share) / variance if variance > 0 else most
        return float(min(most, max(least, measured)))


def _clustered_variance(speakers: Array, claimed: Array, residuals: Array) -> float:
    """Return the variance of the residuals' sum, when pairs that share a person may covary."""

    def squares(groups: Array, values: Array) -> float:
        return float(np.square(np.bincount(groups, values)).sum())

    by_speaker = squares(speakers, residuals)
    if np.array_equal(speakers, claimed):
        return by_speaker
    by_person = squares(np.append(speakers, claimed), np.tile(residuals, 2))
    # Pairs of the same two people are in both people's sums.
    couples = np.minimum(speakers, claimed).astype(np.int64) << 32 | np.maximum(speakers, claimed)
    twice = squares(np.unique(couples, return_inverse=True)[1], residuals)
    return max(by_person - twice, by_speaker, squares(claimed, residuals))


def sign_flip_test(differences: Array, *, draws: int = 20_000) -> float:
    """Return the two-sided p-value that speakers' differences are as likely either way round.

    All patterns of signs are tried if there are at most ``draws``, else a seeded sample.
    """
    sizes = differences[np.abs(differences) > 1e-15]
    if 2 ** len(sizes) <= draws:
        signs = np.array(list(itertools.product((1, -1), repeat=len(sizes))))
    else:
        signs = np.random.default_rng(0).choice(np.array([1, -1], np.int8), (draws, len(sizes)))
        signs[0] = 1
    return float(np.mean(np.abs(signs @ sizes) >= abs(sizes.sum()) - 1e-12))

"""A threshold for any false acceptance rate, from a limited number of strangers' scores."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from asmlip.arrays import Array

DEFAULT_FAR = 0.01
MIN_SCORES = 6
_TAIL = 10  # the highest scores, which are too few to be read as a quantile
_SHIPPED_PEOPLE = 20  # how many strangers a shipped threshold counts for against a looser one


@dataclass(frozen=True)
class Calibration:
    """A summary of ``count`` scores of strangers' claims, which names nobody."""

    count: int
    ranks: list[int]  # rising from 1, the highest score
    scores: list[float]  # at those ranks
    spread: float  # the deviation of the upper half from the median
    people: int = 0  # who made the claims
    ceiling: float = 0.0  # a threshold above this is brought down towards it,
    excess: float = 0.0  # by this much at most

    @classmethod
    def fit(cls, impostor: Array, people: int = 0) -> Self:
        """Summarise at least `MIN_SCORES` finite scores."""
        falling = np.sort(impostor)[::-1]
        count = len(falling)
        ranks = np.unique(np.geomspace(1, count, 1000).round().astype(int))
        # Only the upper half: log-likelihood ratios have a long lower tail that says nothing here.
        spread = np.sqrt(np.mean((falling[: count // 2] - np.median(falling)) ** 2))
        return cls(count, ranks.tolist(), falling[ranks - 1].tolist(), float(spread), people)

    def held_to(self, ceiling: float, far: float) -> Self:
        """Return the calibration with no threshold above ``ceiling`` at rates down to ``far``."""
        return replace(self, ceiling=ceiling, excess=max(self.threshold(far) - ceiling, 0))

    def threshold(self, far: float) -> float:
        """Return a score that a new stranger reaches with a chance of about ``far`` at most.

        That chance is k / (count + 1) for the k-th highest score. Near the top and beyond it, a
        normal tail is drawn on from each of the highest scores, and the strictest one decides.
        """
        quantile = NormalDist().inv_cdf
        candidates, observed = [], -math.inf
        for rank, score in zip(self.ranks, self.scores, strict=True):
            chance = rank / (self.count + 1)
            if chance <= far:
                observed = score
            elif rank <= _TAIL:
                candidates.append(score + self.spread * (quantile(chance) - quantile(far)))
        strictest = math.nextafter(max([observed, *candidates]), math.inf)
        return min(strictest, max(self.ceiling, strictest - self.excess))

    def blended(self, far: float, shipped: float | None) -> float:
        """Return `threshold`, but go under a shipped one only as far as the evidence allows."""
        fitted = self.threshold(far)
        if shipped is None or fitted >= shipped:
            return fitted
        return shipped + (fitted - shipped) * trust_in(self.people)


def trust_in(people: int) -> float:
    """Return how far so many people may loosen what ships. A few seldom include look-alikes."""
    return people / (people + _SHIPPED_PEOPLE)


def far_per_speaker(far: float, speakers: int) -> float:
    """Return the rate for one claim at which a stranger matches any of ``speakers`` at ``far``."""
    return max(-math.expm1(math.log1p(-far) / speakers), math.ulp(0))

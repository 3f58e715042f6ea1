"""A threshold for any false acceptance rate, from a limited number of impostor scores."""

import dataclasses
import json
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from asmlip.arrays import Array

DEFAULT_FAR = 0.01
MIN_SCORES = 6
_TAIL = 10  # the highest scores, which are too few to be read as a quantile


@dataclass(frozen=True)
class Calibration:
    """A summary of ``count`` impostor scores, which names nobody."""

    count: int
    ranks: list[int]  # rising from 1, the highest score
    scores: list[float]  # at those ranks
    spread: float  # the deviation of the upper half from the median
    floor: float | None = None  # no threshold is lower

    @classmethod
    def fit(cls, impostor: Array, floor: float | None = None) -> Self:
        """Summarise at least `MIN_SCORES` finite scores."""
        falling = np.sort(impostor)[::-1]
        count = len(falling)
        ranks = np.unique(np.geomspace(1, count, 1000).round().astype(int))
        # Only the upper half: log-likelihood ratios have a long lower tail that says nothing here.
        spread = np.sqrt(np.mean((falling[: count // 2] - np.median(falling)) ** 2))
        return cls(count, ranks.tolist(), falling[ranks - 1].tolist(), float(spread), floor)

    def threshold(self, far: float) -> float:
        """Return a score that a new impostor reaches with a chance of about ``far`` at most.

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
        floor = -math.inf if self.floor is None else self.floor
        return math.nextafter(max(observed, floor, *candidates), math.inf)

    def to_bytes(self) -> bytes:
        """Return the fields as JSON."""
        return json.dumps(dataclasses.asdict(self)).encode()

    @classmethod
    def from_bytes(cls, content: bytes | None) -> Self | None:
        """Undo `to_bytes`, if there is anything to read."""
        return cls(**json.loads(content)) if content else None


def far_per_speaker(far: float, speakers: int) -> float:
    """Return the rate for one claim at which a stranger matches any of ``speakers`` at ``far``."""
    return max(-math.expm1(math.log1p(-far) / speakers), math.ulp(0))

"""Whether two stretches of one recording show the same person, with no gallery to go by."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asmlip.arrays import Array, unit_length
from asmlip.systems.default.background import load_background
from asmlip.systems.default.features import Looks
from asmlip.systems.default.network import DIMENSIONS

_MOST_LOOKS, _LATEST = 64, 8
_TYPICAL_STEADINESS = 0.6  # which counts for one pair of looks
# The likeness at which the same person and two people are as likely, as a line over steadiness.
_NEUTRAL, _SLOPE = 0.45, 0.3
_LEAST_STEADINESS = 0.3
_FOR_A_TURN, _MOST_FOR_TURNS = 0.03, 0.12  # off that likeness, for each unit of the head's turn
_NATS = 25.0  # for each unit of likeness, with many looks
_LOOK_NOISE = 3.0  # the number of looks that give half of that


class _Summary(NamedTuple):
    """Steadiness is the mean cosine between the clear looks themselves.

    Dividing their mean by its root is Spearman's correction for attenuation: few or varied looks
    then seem no less alike.
    """

    mean: Array
    steadiness: float
    looks: int
    turn: float  # of the head, as in `lip_shapes`


@dataclass(frozen=True, eq=False)
class Appearance:
    """Some looks at one mouth, as the default system's features with the shipped background."""

    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, later: "Appearance") -> "Appearance":
        """Pool the looks. Beyond a limit the earlier ones are thinned, so memory is bounded."""
        if not (len(self) and len(later)):
            return self if len(self) else later
        rows = np.vstack([self.rows, later.rows])
        if len(rows) > _MOST_LOOKS:
            # Steps of uneven length keep both mirrored and plain looks.
            kept = np.linspace(0, len(rows) - _LATEST - 1, _MOST_LOOKS * 2 // 3).astype(int)
            rows = np.vstack([rows[kept], rows[-_LATEST:]])
        return Appearance(rows)

    @cached_property
    def _summary(self) -> _Summary:
        looks = Looks.from_rows(self.rows) if len(self) else None
        if looks is None or not (clear := looks.evidence > 0).any():
            return _Summary(np.zeros(DIMENSIONS, np.float32), _TYPICAL_STEADINESS, 0, 0.0)
        units = unit_length(looks.looks[clear] / np.sqrt(1 + load_background().spread))
        total, count = units.sum(axis=0), len(units)
        cosines = float(total @ total) - count + 2 * _TYPICAL_STEADINESS
        steadiness = max(cosines / (count * (count - 1) + 2), _LEAST_STEADINESS)
        turn = float(looks.shapes[clear, -1].mean())
        return _Summary(total / (count * steadiness**0.5), steadiness, count, turn)

    def sameness(self, other: "Appearance") -> float:
        """Return rough log odds that two appearances are one person's.

        Steady faces, as in a studio, must be more alike than those that move, or are seen from
        different sides.
        """
        ours, theirs = self._summary, other._summary
        neutral = _NEUTRAL + _SLOPE * (ours.steadiness * theirs.steadiness) ** 0.5
        neutral -= min(_FOR_A_TURN * abs(ours.turn - theirs.turn), _MOST_FOR_TURNS)
        fewest = min(ours.looks, theirs.looks)
        return _NATS * (float(ours.mean @ theirs.mean) - neutral) * fewest / (fewest + _LOOK_NOISE)


NOTHING = Appearance(np.empty((0, 0), np.float32))

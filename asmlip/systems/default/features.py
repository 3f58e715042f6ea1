"""A clip's features: one row for each look, with the state that the lips were in."""

from typing import NamedTuple, Self

import numpy as np

import hmm
from asmlip.arrays import Array, unit_length
from asmlip.systems.default.background import Background
from asmlip.systems.default.network import DIMENSIONS
from asmlip.systems.default.observations import SHAPE_DIMENSIONS, STEP, Observations

_COVERED = 0.0  # log odds
_LEAST_POSTERIOR = 0.02  # so that a look may still choose a state that the shape speaks against


class Looks(NamedTuple):
    """L looks at one mouth, and the K states of the background's HMM."""

    looks: Array  # (L, 256) of unit length, less the background's mean for their states
    states: Array  # (L, K) posteriors, from the shapes of all frames
    shapes: Array  # (L, 4)
    evidence: Array  # (L,) how many independent looks each counts for; 0 if the lips are covered

    @classmethod
    def of(cls, seen: Observations, background: Background) -> Self:
        states = hmm.posteriors(background.speech, seen.shapes).states[seen.frames]
        looks = unit_length(background.project(seen.looks) - states @ background.state_offsets)
        states = (states + _LEAST_POSTERIOR) / (1 + _LEAST_POSTERIOR * states.shape[1])
        independent = 1 + (len(seen.shapes) - 1) / STEP
        evidence = np.where(seen.covered > _COVERED, 0, independent / len(looks))
        return cls(looks, states, seen.shapes[seen.frames], evidence)

    @classmethod
    def from_rows(cls, rows: Array) -> Self:
        looks, states, shapes, evidence = np.hsplit(rows, [DIMENSIONS, -SHAPE_DIMENSIONS - 1, -1])
        return cls(looks, states, shapes, evidence[:, 0])

    def to_rows(self) -> Array:
        return np.column_stack(self).astype(np.float32)

    @property
    def shares(self) -> Array:
        """Each look's part in the clip's mean. Covered ones count only if there are no others."""
        weights = self.evidence if self.evidence.any() else np.ones_like(self.evidence)
        return weights / weights.sum()

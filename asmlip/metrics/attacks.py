"""The share of presentation attacks that pass, by kind, as ISO/IEC 30107-3 reports it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from asmlip.arrays import Array
from asmlip.metrics.ranking import probe_thresholds
from asmlip.metrics.rates import Rate, Threshold, TrialGroups
from asmlip.metrics.scores import Scores


@dataclass(frozen=True)
class AttackRates:
    """The shares of attacks that passed. Intervals allow for attacks on one person being alike."""

    kinds: dict[str, Rate]
    pooled: Rate
    worst: str  # the kind with the highest rate, which an attacker would choose

    @classmethod
    def of(cls, attacks: Mapping[str, Scores], passed: Mapping[str, Array]) -> Self:
        """Count the trials of each kind that are marked in ``passed``."""
        targets = {
            kind: np.array([model.speaker for model in scores.models])[scores.model]
            for kind, scores in attacks.items()
        }
        kinds = {kind: _rate(targets[kind], passed[kind]) for kind in attacks}
        pooled = _rate(*(np.concatenate([part[k] for k in kinds]) for part in (targets, passed)))
        return cls(kinds, pooled, max(kinds, key=lambda kind: kinds[kind].value))

    @classmethod
    def at(cls, attacks: Mapping[str, Scores], threshold: Threshold) -> Self:
        """Count the attacks whose scores reach a threshold. One without a score does not."""
        passed = {
            kind: scores.values >= probe_thresholds(scores, threshold)[scores.probe]
            for kind, scores in attacks.items()
        }
        return cls.of(attacks, passed)


def _rate(targets: Array, passed: Array) -> Rate:
    names, people = np.unique(targets, return_inverse=True)
    return TrialGroups(people, people, len(names)).rate(passed)

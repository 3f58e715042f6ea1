"""The worst errors of a system, for a person to look at."""

from dataclasses import dataclass

import numpy as np

from asmlip.metrics.performance import Performance
from asmlip.metrics.ranking import probe_thresholds
from asmlip.metrics.scores import Template


@dataclass(frozen=True)
class Mistake:
    """A probe that was named or judged wrongly, and the speaker it was compared with."""

    kind: str
    probe: Template
    claimed: str
    score: float
    limit: float  # the right speaker's score for a wrong name, and else the threshold


def worst_mistakes(performance: Performance, each: int = 2) -> list[Mistake]:
    """Return the clearest wrong names, false accepts and false rejects, each probe only once."""
    scores, ranking = performance.verification.scores, performance.ranking
    if ranking is None:
        return []
    at = probe_thresholds(scores, performance.decisions.threshold)
    impostor = np.bincount(scores.probe[scores.impostor], minlength=len(at)) > 0
    mistakes: dict[int, Mistake] = {}
    for kind, wrong, score, limit in (
        ("Wrong name", ranking.rival >= ranking.own, ranking.rival, ranking.own),
        ("False accept", impostor & (ranking.rival >= at), ranking.rival, at),
        ("False reject", ranking.own < at, ranking.own, at),
    ):
        wrong[list(mistakes)] = False
        probes = np.flatnonzero(wrong)
        with np.errstate(invalid="ignore"):  # both may be infinite
            margins = np.abs(score[probes] - limit[probes])
        for index in probes[np.argsort(-margins, kind="stable")[:each]]:
            probe = scores.probes[index]
            claimed = probe.speaker if score is ranking.own else str(ranking.rival_of(index))
            mistakes[index] = Mistake(kind, probe, claimed, score[index], limit[index])
    return list(mistakes.values())

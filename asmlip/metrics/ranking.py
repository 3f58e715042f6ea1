"""Where each probe's own speaker ranks, and the rates that follow from that."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from asmlip.arrays import Array
from asmlip.metrics.rates import Rate, Threshold, TrialGroups
from asmlip.metrics.scores import Scores


@dataclass(frozen=True)
class OpenSet:
    """Identification that may answer "unknown"."""

    detection: Rate  # enrolled speakers' probes that are named rightly and accepted
    false_alarms: Rate  # strangers' probes that are given any name
    threshold: Threshold


@dataclass(frozen=True)
class Ranking:
    """Each probe's best scores. One that does not exist is NaN."""

    scores: Scores
    own: Array  # (P,) against its own speaker
    rival: Array  # (P,) against anybody else
    rival_model: Array  # (P,) whose model that was, or -1
    rank: Array  # (P,) of its own speaker, from 1. A tie loses; a failure or stranger has inf.

    @classmethod
    def of(cls, scores: Scores) -> Self | None:
        """Rank the speakers, unless some probe did not meet each model of its fold once."""
        count = len(scores.probes)
        models = Counter(model.fold for model in scores.models)
        complete = sum(models[probe.fold] for probe in scores.probes) == len(scores.values)
        if scores.anonymous or not complete or not scores.distinct:
            return None
        genuine, rival = np.full(count, np.nan), np.full(count, -np.inf)
        np.fmax.at(genuine, scores.probe[scores.genuine], scores.values[scores.genuine])
        wrong = ~scores.genuine & ~np.isnan(scores.values)
        np.maximum.at(rival, scores.probe, np.where(wrong, scores.values, -np.inf))
        best = np.flatnonzero(wrong & (scores.values == rival[scores.probe]))
        rival_model = np.full(count, -1)
        rival_model[scores.probe[best]] = scores.model[best]
        rival[rival_model < 0] = np.nan
        ahead = scores.probe[wrong & (scores.values >= genuine[scores.probe])]
        rank = np.where(np.isnan(genuine), np.inf, 1 + np.bincount(ahead, minlength=count))
        return cls(scores, genuine, rival, rival_model, rank)

    def cmc(self) -> Array:
        """Return the share of enrolled speakers' probes within rank 1, 2, and so on."""
        most = max(Counter(model.fold for model in self.scores.models).values())
        ranks = np.sort(self.rank[~self.scores.stranger])
        return ranks.searchsorted(np.arange(1, most + 1), side="right") / len(ranks)

    def within(self, rank: int) -> Rate:
        return probe_rate(self.scores, self.rank <= rank, ~self.scores.stranger)

    def confusion(self) -> dict[str, dict[str | None, int]]:
        """Count the names given to each enrolled speaker's probes. None is a failed probe."""
        counts: dict[str, dict[str | None, int]] = {}
        for index in np.flatnonzero(~self.scores.stranger).tolist():
            speaker = self.scores.probes[index].speaker
            named = speaker if self.rank[index] == 1 else self.rival_of(index)
            row = counts.setdefault(speaker, {})
            row[named] = row.get(named, 0) + 1
        return counts

    def rival_of(self, probe: int) -> str | None:
        model = self.rival_model[probe]
        return self.scores.models[model].speaker if model >= 0 else None

    def open_set(self, threshold: Threshold) -> OpenSet:
        at, stranger = probe_thresholds(self.scores, threshold), self.scores.stranger
        return OpenSet(
            probe_rate(self.scores, (self.rank == 1) & (self.own >= at), ~stranger),
            probe_rate(self.scores, self.rival >= at, stranger),
            threshold,
        )


def probe_rate(scores: Scores, hits: Array, among: Array) -> Rate:
    """Return the share of the probes marked in ``among`` that are marked in ``hits``."""
    speakers = scores.probe_speaker[among]
    return TrialGroups(speakers, speakers, scores.people).rate(hits[among])


def probe_thresholds(scores: Scores, threshold: Threshold) -> Array:
    """Return the threshold that applies to each probe."""
    by_fold = [threshold[f] if isinstance(threshold, dict) else threshold for f in scores.folds]
    return np.array(by_fold)[scores.probe_fold]

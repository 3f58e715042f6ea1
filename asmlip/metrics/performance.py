"""Every measure of one system's scores, and the paired comparison of two systems."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.metrics.ranking import OpenSet, Ranking, probe_rate, probe_thresholds
from asmlip.metrics.rates import ErrorRates, Rate, Threshold, Trials, sign_flip_test
from asmlip.metrics.roc import Roc, check_share, far_threshold
from asmlip.metrics.scores import Scores

Measure: TypeAlias = Literal["rank1", "eer", "hter"]

EPC_WEIGHTS = np.linspace(0, 1, 21)
"""The weights on FAR at which the expected performance curve is measured."""


class Verification:
    """The genuine and impostor trials that count, ready for any threshold."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.genuine = scores.values[scores.genuine]
        self.impostor = scores.values[scores.impostor]
        self.roc = self._roc(self.genuine, self.impostor, scores.source)

    @cached_property
    def folds(self) -> dict[str, Roc]:
        scores = self.scores
        if len(scores.folds) == 1:
            return {scores.folds[0]: self.roc}
        own, other = (scores.probe_fold[scores.probe[kind]] for kind in self._kinds)
        return {
            fold: self._roc(
                self.genuine[own == index],
                self.impostor[other == index],
                f"{scores.source}, fold {fold}",
            )
            for index, fold in enumerate(scores.folds)
        }

    def fold_thresholds(self) -> Threshold:
        """Return each fold's own EER threshold, or the only one."""
        found = {fold: roc.eer_threshold() for fold, roc in self.folds.items()}
        return found if len(found) > 1 else found.popitem()[1]

    def errors(self, threshold: Threshold) -> tuple[Array, Array]:
        """Mark the falsely rejected genuine trials and the falsely accepted impostor trials."""
        if not isinstance(threshold, dict):
            return ~(self.genuine >= threshold), self.impostor >= threshold
        at = probe_thresholds(self.scores, threshold)
        own, other = (at[self.scores.probe[kind]] for kind in self._kinds)
        return ~(self.genuine >= own), self.impostor >= other

    def rates(self, threshold: Threshold) -> ErrorRates:
        (own, other), (rejected, accepted) = self._trials, self.errors(threshold)
        return ErrorRates(other.rate(accepted), own.rate(rejected), threshold)

    def by_speaker(self, threshold: Threshold) -> Array:
        """Return each speaker's part of the mean of FAR and FRR."""
        (own, other), (rejected, accepted) = self._trials, self.errors(threshold)
        return (own.by_speaker(rejected) + other.by_speaker(accepted)) / 2

    @property
    def _kinds(self) -> tuple[Array, Array]:
        return self.scores.genuine, self.scores.impostor

    @cached_property
    def _trials(self) -> list[Trials]:
        scores = self.scores
        speakers, claimed = scores.probe_speaker[scores.probe], scores.model_speaker[scores.model]
        people = 0 if scores.anonymous else len(scores.speakers)
        return [Trials.of(speakers[kind], claimed[kind], people) for kind in self._kinds]

    @staticmethod
    def _roc(genuine: Array, impostor: Array, source: str) -> Roc:
        for kind, values in (("genuine", genuine), ("impostor", impostor)):
            if not len(values):
                raise InputError(f"{source}: there are no {kind} trials, so no error rates.")
        return Roc.of(genuine, impostor)


@dataclass(frozen=True)
class Performance:
    """What `measure` finds in test scores. A measure that the scores don't allow is None."""

    rank1: Rate | None
    ranks: dict[int, Rate]  # probes within a few ranks
    cmc: list[float]  # the share within every rank, from 1
    confusion: dict[str, dict[str | None, int]]  # speaker -> name given, or None -> probes
    open_set: OpenSet | None  # at the threshold of `hter`, or else of `eer`
    open_set_at_far: OpenSet | None  # where at most the share `far` of strangers is named
    impostors: Literal["strangers", "all"]
    eer: ErrorRates  # of all folds' scores pooled
    dev_eer: ErrorRates | None
    hter: ErrorRates | None  # at each fold's dev threshold, or at the given one
    epc: list[float]  # the HTER at dev thresholds for each of `EPC_WEIGHTS`
    far: float
    at_far: ErrorRates  # where at most the share `far` of impostor trials is accepted
    prior: float
    min_dcf: float  # relative to the better of always accepting and always rejecting
    at_min_dcf: ErrorRates
    cllr: float
    min_cllr: float
    failed: Rate  # probes without any score
    verification: Verification = field(repr=False)
    ranking: Ranking | None = field(repr=False)

    @property
    def decisions(self) -> ErrorRates:
        """The headline operating point: `hter` if there is one, or else `eer`."""
        return self.hter or self.eer


@dataclass(frozen=True)
class Comparison:
    """A paired test of two systems on the same trials, with the speaker as the unit."""

    measure: Measure
    difference: float  # the first system's rate minus the second's
    p_value: float


def measure(
    test: Scores,
    dev: Scores | None = None,
    *,
    threshold: float | None = None,
    far: float = 0.01,
    prior: float = 0.01,
) -> Performance:
    """Measure identification and verification.

    The HTER is taken at ``threshold``, or else at each fold's EER threshold on ``dev``. ``far``
    is the fixed false accept rate, and ``prior`` the share of true claims that the DCF expects.
    """
    check_share("far", far)
    check_share("prior", prior)
    if threshold is not None and np.isnan(threshold):
        raise InputError("threshold must be a number.")
    if dev and (absent := [fold for fold in test.folds if fold not in dev.folds]):
        raise InputError(f"{dev.source}: fold {absent[0]} of {test.source} has no dev scores.")
    trials, tuning = Verification(test), Verification(dev) if dev else None
    eer = trials.rates(trials.roc.eer_threshold())
    chosen = tuning.fold_thresholds() if tuning and threshold is None else threshold
    hter = None if chosen is None else trials.rates(chosen)
    cheapest = trials.rates(trials.roc.least_cost_threshold(1 - prior))
    cost = prior * cheapest.frr.value + (1 - prior) * cheapest.far.value

    ranking = Ranking.of(test)
    cmc = ranking.cmc().tolist() if ranking else []
    ranks = {n: ranking.within(n) for n in (1, 2, 3, 5, 10) if ranking and n <= len(cmc)}
    open_set = open_set_at_far = None
    if ranking and test.stranger.any():
        open_set = ranking.open_set((hter or eer).threshold)
        open_set_at_far = ranking.open_set(far_threshold(ranking.rival[test.stranger], far))
    return Performance(
        rank1=ranks.get(1),
        ranks=ranks,
        cmc=cmc,
        confusion=ranking.confusion() if ranking else {},
        open_set=open_set,
        open_set_at_far=open_set_at_far,
        impostors="strangers" if test.stranger.any() and not test.anonymous else "all",
        eer=eer,
        dev_eer=tuning.rates(tuning.roc.eer_threshold()) if tuning else None,
        hter=hter,
        epc=_expected_performance(tuning, trials) if tuning else [],
        far=far,
        at_far=trials.rates(trials.roc.far_threshold(far)),
        prior=prior,
        min_dcf=cost / min(prior, 1 - prior),
        at_min_dcf=cheapest,
        cllr=trials.roc.cllr(),
        min_cllr=trials.roc.min_cllr(),
        failed=_failed(test),
        verification=trials,
        ranking=ranking,
    )


def compare(first: Performance, second: Performance) -> list[Comparison]:
    """Test whether two systems differ in rank-1, and in HTER or else EER.

    If neither is better, each speaker's difference is as likely to have either sign.
    """
    a, b = first.verification.scores, second.verification.scores
    same = set(a.probes) == set(b.probes) and set(a.models) == set(b.models)
    if not same or len(a.values) != len(b.values) or a.anonymous:
        raise InputError(f"{a.source} and {b.source} must hold the same trials, with speakers.")
    order = [b.speakers.index(speaker) for speaker in a.speakers]
    parts: dict[Measure, list[Array]] = {}
    if first.ranking and second.ranking:
        parts["rank1"] = [
            np.bincount(s.probe_speaker, r.rank == 1, len(order)) / np.sum(~s.stranger)
            for s, r in ((a, first.ranking), (b, second.ranking))
        ]
    tuned = first.hter and second.hter
    parts["hter" if tuned else "eer"] = [
        side.verification.by_speaker((side.decisions if tuned else side.eer).threshold)
        for side in (first, second)
    ]
    differences = {name: one - other[order] for name, (one, other) in parts.items()}
    return [Comparison(n, float(d.sum()), sign_flip_test(d)) for n, d in differences.items()]


def _expected_performance(dev: Verification, test: Verification) -> list[float]:
    accepts, rejects = np.sum(
        [
            roc.errors([dev.folds[fold].least_cost_threshold(weight) for weight in EPC_WEIGHTS])
            for fold, roc in test.folds.items()
        ],
        axis=0,
    )
    return ((accepts / test.roc.n_impostor + rejects / test.roc.n_genuine) / 2).tolist()


def _failed(scores: Scores) -> Rate:
    """Count probes without a score, or single trials where ids don't tell probes apart."""
    missing, count = np.isnan(scores.values), len(scores.probes)
    if not scores.distinct:
        speakers = scores.probe_speaker[scores.probe]
        return Trials.of(speakers, speakers, len(scores.speakers) * (not scores.anonymous)).rate(
            missing
        )
    scored = np.zeros(count, bool)
    scored[scores.probe[~missing]] = True
    return probe_rate(scores, ~scored, np.ones(count, bool))

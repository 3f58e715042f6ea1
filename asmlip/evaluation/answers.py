"""What a gallery would have answered for each test probe and attack, and those answers' rates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from asmlip.arrays import Array
from asmlip.evaluation.protocol import Fold
from asmlip.io import Row
from asmlip.io.table import write_table
from asmlip.metrics import AttackRates, Rate, Scores, tables
from asmlip.metrics.formats import Cell, ResultTable
from asmlip.metrics.performance import Verification
from asmlip.metrics.ranking import probe_rate
from asmlip.recognition import Recogniser

ANSWER_TABLES = ("identify", "verify", "verify-attacks")
ATTACK_COLUMNS = (
    "fold", "probe_template_id", "bio_ref_subject_id", "probe_attack_type", "accepted", "refused"
)  # fmt: skip


class AttackAnswer(NamedTuple):
    """What `verify` makes of an attack, as a claim to be the row's speaker."""

    row: Row
    accepted: bool
    refusal: str


@dataclass(frozen=True)
class FoldAnswers:
    """The answers about one fold's P probes, from a gallery of its N enrolled speakers."""

    rows: list[Row]
    names: list[str]  # from `identify`; empty for unknown or refused
    refusals: list[str]  # empty where the probe was answered
    accepted: Array  # (P, N) the claims that `verify` accepts
    thresholds: tuple[float, float] | None  # of `identify` and of `verify`

    @classmethod
    def of(
        cls,
        fold: Fold,
        rows: list[Row],
        refusals: Mapping[Row, str],
        recogniser: Recogniser,
        scores: Array,
    ) -> Self:
        speakers = list(recogniser.models)
        causes = [refusals.get(row, "") for row in rows]
        scores = np.where([[bool(cause)] for cause in causes], np.nan, scores)
        names = [speakers[row.argmax()] if row.any() else "" for row in recogniser.identify(scores)]
        claims = dict(zip(speakers, recogniser.verify(scores).T, strict=True))
        accepted = [claims.get(name, np.zeros(len(rows), bool)) for name in fold.enrolled]
        thresholds = recogniser.threshold(speakers=len(speakers)), recogniser.threshold()
        return cls(rows, names, causes, np.transpose(accepted), thresholds)

    @classmethod
    def refused(cls, fold: Fold, rows: list[Row], refusals: Mapping[Row, str], cause: str) -> Self:
        """Return the answers of a gallery that cannot decide at all."""
        causes = [refusals.get(row, cause) for row in rows]
        nothing = np.zeros((len(rows), len(fold.enrolled)), bool)
        return cls(rows, [""] * len(rows), causes, nothing, None)

    def split(self, fold: Fold) -> tuple[Self, list[AttackAnswer]]:
        """Return the answers about the test probes, which come first, and about the attacks."""
        count = len(fold.role("test"))
        tests = {name: getattr(self, name)[:count] for name in ("rows", "names", "refusals")}
        columns = {speaker: column for column, speaker in enumerate(fold.enrolled)}
        attacks = [
            AttackAnswer(row, bool(self.accepted[at, columns[row.speaker]]), self.refusals[at])
            for at, row in enumerate(self.rows[count:], count)
        ]
        return replace(self, accepted=self.accepted[:count], **tests), attacks


@dataclass(frozen=True)
class Answers:
    """The rates of an untuned gallery. The first four share out enrolled people's probes."""

    named: Rate
    unknown: Rate
    misnamed: Rate
    refused: Rate
    strangers_named: Rate | None  # None without strangers
    true_claims_rejected: Rate  # by `verify`, refusals included
    false_claims_accepted: Rate  # strangers', where there are any
    identify_thresholds: dict[str, float]  # by fold
    verify_thresholds: dict[str, float]
    attacks_accepted: AttackRates | None  # by `verify`: the IAPAR. None without attacks.
    attacks_refused: AttackRates | None  # by the gallery's checks, whatever their scores

    @classmethod
    def of(
        cls, folds: Sequence[FoldAnswers], attacks: Sequence[AttackAnswer], scores: Scores
    ) -> Self:
        """Count the answers about the probes of ``scores``."""
        names = np.array([name for fold in folds for name in fold.names])
        refused = np.array([bool(cause) for fold in folds for cause in fold.refusals])
        right = names == [probe.speaker for probe in scores.probes]
        answered, enrolled, stranger = names != "", ~scores.stranger, scores.stranger
        accepted = np.concatenate([fold.accepted.ravel() for fold in folds]).astype(float)
        as_scores = Scores(accepted, scores.probe, scores.model, scores.probes, scores.models)
        claims = Verification(as_scores).rates(0.5)
        thresholds = {fold.rows[0].fold: fold.thresholds for fold in folds if fold.thresholds}

        def attack_rates(marks: Sequence[bool]) -> AttackRates | None:
            kinds = np.array([attack.row.kind for attack in attacks])
            passed = {kind: np.array(marks)[kinds == kind] for kind in scores.attacks}
            return AttackRates.of(scores.attacks, passed) if attacks else None

        return cls(
            named=probe_rate(scores, right, enrolled),
            unknown=probe_rate(scores, ~answered & ~refused, enrolled),
            misnamed=probe_rate(scores, answered & ~right, enrolled),
            refused=probe_rate(scores, refused, enrolled),
            strangers_named=probe_rate(scores, answered, stranger) if stranger.any() else None,
            true_claims_rejected=claims.frr,
            false_claims_accepted=claims.far,
            identify_thresholds={fold: pair[0] for fold, pair in thresholds.items()},
            verify_thresholds={fold: pair[1] for fold, pair in thresholds.items()},
            attacks_accepted=attack_rates([attack.accepted for attack in attacks]),
            attacks_refused=attack_rates([bool(attack.refusal) for attack in attacks]),
        )


def answer_tables(systems: Mapping[str, Answers]) -> list[ResultTable]:
    """Return a table for `identify`, one for `verify`, and one for any attacks."""
    identify: list[list[Cell]] = [
        ["identify, untuned", "Named", "Right", "Unknown", "Misnamed", "Refused"]
    ]
    verify: list[list[Cell]] = [
        ["verify, untuned", "True claims rejected", "False claims accepted"]
    ]
    attacks: list[list[Cell]] = [
        ["Attacks on verify, untuned", "Kind", "IAPAR", tables.INTERVAL, "Accepted", "Refused"]
    ]
    if any(a.strangers_named for a in systems.values()):
        identify[0].append("Strangers named")
    for label, a in systems.items():
        shares = filter(None, (a.named, a.unknown, a.misnamed, a.refused, a.strangers_named))
        identify.append(
            [label, tables.percent_cell(a.named.value), *map(tables.counts_cell, shares)]
        )
        claims = a.true_claims_rejected, a.false_claims_accepted
        verify.append([label, *map(tables.counts_cell, claims)])
        if a.attacks_accepted and a.attacks_refused:
            refused = tables.by_kind(a.attacks_refused)
            for kind, rate in tables.by_kind(a.attacks_accepted).items():
                attacks.append(
                    [label, kind, *tables.cells(rate), tables.counts_cell(refused[kind])]
                )
    parts = zip(ANSWER_TABLES, (identify, verify, attacks), strict=True)
    return [ResultTable(name, rows) for name, rows in parts if len(rows) > 1]


def write_attack_decisions(path: Path, attacks: Sequence[AttackAnswer]) -> None:
    write_table(
        path,
        ATTACK_COLUMNS,
        (
            (row.fold, row.id, row.speaker, row.kind, int(accepted), refusal)
            for row, accepted, refusal in attacks
        ),
    )


def write_decisions(path: Path, folds: Sequence[FoldAnswers]) -> None:
    write_table(
        path,
        ("fold", "probe_template_id", "probe_subject_id", "speaker", "refused"),
        (
            (row.fold, row.id, row.speaker, name, refusal)
            for fold in folds
            for row, name, refusal in zip(fold.rows, fold.names, fold.refusals, strict=True)
        ),
    )

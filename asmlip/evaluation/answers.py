"""What a gallery would have answered for each test probe, and the rates of those answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from asmlip.arrays import Array
from asmlip.evaluation.protocol import Fold
from asmlip.io import Row
from asmlip.io.table import write_table
from asmlip.metrics import Rate, Scores, tables
from asmlip.metrics.performance import Verification
from asmlip.metrics.ranking import probe_rate
from asmlip.recognition import Recogniser


@dataclass(frozen=True)
class FoldAnswers:
    """The answers about one fold's P test probes, from a gallery of its N enrolled speakers."""

    rows: list[Row]
    names: list[str]  # from `identify`; empty for unknown or refused
    refusals: list[str]  # empty where the probe was answered
    accepted: Array  # (P, N) the claims that `verify` accepts
    thresholds: tuple[float, float] | None  # of `identify` and of `verify`

    @classmethod
    def of(
        cls, fold: Fold, refusals: Mapping[Row, str], recogniser: Recogniser, scores: Array
    ) -> Self:
        rows, speakers = fold.role("test"), list(recogniser.models)
        causes = [refusals.get(row, "") for row in rows]
        scores = np.where([[bool(cause)] for cause in causes], np.nan, scores)
        names = [speakers[row.argmax()] if row.any() else "" for row in recogniser.identify(scores)]
        claims = dict(zip(speakers, recogniser.verify(scores).T, strict=True))
        accepted = [claims.get(name, np.zeros(len(rows), bool)) for name in fold.enrolled]
        thresholds = recogniser.threshold(speakers=len(speakers)), recogniser.threshold()
        return cls(rows, names, causes, np.transpose(accepted), thresholds)

    @classmethod
    def refused(cls, fold: Fold, refusals: Mapping[Row, str], cause: str) -> Self:
        """Return the answers of a gallery that cannot decide at all."""
        rows = fold.role("test")
        causes = [refusals.get(row, cause) for row in rows]
        nothing = np.zeros((len(rows), len(fold.enrolled)), bool)
        return cls(rows, [""] * len(rows), causes, nothing, None)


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

    @classmethod
    def of(cls, folds: Sequence[FoldAnswers], scores: Scores) -> Self:
        """Count the answers about the probes of ``scores``."""
        names = np.array([name for fold in folds for name in fold.names])
        refused = np.array([bool(cause) for fold in folds for cause in fold.refusals])
        right = names == [probe.speaker for probe in scores.probes]
        answered, enrolled, stranger = names != "", ~scores.stranger, scores.stranger
        accepted = np.concatenate([fold.accepted.ravel() for fold in folds]).astype(float)
        as_scores = Scores(accepted, scores.probe, scores.model, scores.probes, scores.models)
        claims = Verification(as_scores).rates(0.5)
        thresholds = {fold.rows[0].fold: fold.thresholds for fold in folds if fold.thresholds}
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
        )


def answer_tables(systems: Mapping[str, Answers]) -> list[list[list[str]]]:
    """Return a table for `identify` and one for `verify`, each with its header."""

    def cell(rate: Rate | None) -> str:
        return tables.counts(rate) if rate else ""

    identify = [["identify, untuned", "Named", "Right", "Unknown", "Misnamed", "Refused"]]
    verify = [["verify, untuned", "True claims rejected", "False claims accepted"]]
    for label, a in systems.items():
        counts = map(cell, (a.named, a.unknown, a.misnamed, a.refused))
        identify.append([label, tables.percent(a.named.value), *counts])
        verify.append([label, cell(a.true_claims_rejected), cell(a.false_claims_accepted)])
    if any(strangers := [cell(a.strangers_named) for a in systems.values()]):
        for row, text in zip(identify, ["Strangers named", *strangers], strict=True):
            row.append(text)
    return [identify, verify]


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

"""A gallery's results as a notebook shows them."""

from collections.abc import Sequence

from asmlip.gallery.results import Check, Decision, Enrolment, Rates
from asmlip.metrics.formats import ResultTable


def as_html(result: object) -> str | None:
    """Return a result's tables, or None for a notebook to show its ``repr``."""
    match result:
        case Decision():
            tables = [_decisions([result])]
        case list() if all(isinstance(item, Decision) for item in result):
            tables = [_decisions(result)]
        case Enrolment():
            tables = [_enrolment(result)]
        case Rates():
            tables = [_rates(result)]
        case Check():
            tables = [_standings(result), _rates(result.rates)]
        case _:
            return None
    return "".join(table._repr_html_() for table in tables)


def _decisions(decisions: Sequence[Decision]) -> ResultTable:
    rows = [["Clip", "Answer", "Score", "Threshold", "Candidates", "Note"]]
    for decision in decisions:
        rows.append(
            [
                decision.clip,
                decision.speaker or ("(refused)" if decision.error else "(not accepted)"),
                _number(decision.score),
                _number(decision.threshold),
                ", ".join(f"{name} ({_number(score)})" for name, score in decision.candidates),
                _note(decision),
            ]
        )
    return ResultTable("decisions", rows)


def _note(decision: Decision) -> str:
    if decision.phrase_mismatch:
        return f"The words do not match: {decision.phrase_mismatch}."
    return decision.error or (None if decision.accepted else decision.hint) or ""


def _enrolment(result: Enrolment) -> ResultTable:
    speaker = result.speaker
    counts = result.added, len(result.repeated), len(result.errors), len(speaker.clips)
    rows = [
        ["Speaker", "Added", "Held already", "Refused", "Clips now", "Seconds now"],
        [speaker.name, *map(str, counts), f"{speaker.seconds:.1f}"],
    ]
    return ResultTable("enrolment", rows, " ".join([*result.errors, *result.warnings]))


def _standings(check: Check) -> ResultTable:
    rows = [["Speaker", "Recognised", "Lowest score", "Confusable with"]]
    for one in check.speakers:
        counts = f"{one.recognised}/{one.tested}"
        rows.append(
            [one.speaker, counts, _number(one.lowest_score), ", ".join(one.confusable_with)]
        )
    return ResultTable("standings", rows)


def _rates(rates: Rates) -> ResultTable:
    verify, identify = _number(rates.threshold), _number(rates.identify_threshold)
    rows = [
        ["Held-out clips", "Count", "Threshold"],
        ["verify: true claims rejected", f"{rates.false_rejects}/{rates.true_claims}", verify],
        ["verify: false claims accepted", f"{rates.false_accepts}/{rates.false_claims}", verify],
        ["identify: named rightly", f"{rates.named}/{rates.true_claims}", identify],
        ["identify: misnamed", f"{rates.misnamed}/{rates.true_claims}", identify],
        ["identify: strangers named", f"{rates.strangers_named}/{rates.strangers_clips}", identify],
    ]
    return ResultTable("rates", rows, " ".join([*rates.errors, *rates.warnings]))


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"

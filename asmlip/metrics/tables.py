"""Results as rows of text, for the terminal and for the report."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from asmlip.metrics.performance import Comparison, Performance
from asmlip.metrics.rates import ErrorRates, Rate, Threshold

Table: TypeAlias = Sequence[Sequence[str]]
"""A header, then rows."""

TULIPS1 = {
    "asm-td-shape": "72.9%",
    "asm-td-intensity": "89.6%",
    "asm-td": "91.7%",
    "asm-ti-shape": "83.3%",
    "asm-ti-intensity": "95.8%",
    "asm-ti": "97.9%",
}
"""Rank-1 accuracy in Table 1 of Luettin, Thacker and Beet (1996), on 48 probes of Tulips1."""

_INTERVAL = "95% interval"
_MEASURES = {"rank1": "rank-1", "eer": "EER", "hter": "HTER"}


def percent(share: float) -> str:
    """Return two decimals, or more where those would make a rare event look impossible."""
    return f"{share:.4%}" if 0 < min(share, 1 - share) < 1e-4 else f"{share:.2%}"


def interval(rate: Rate | ErrorRates) -> str:
    decimals = 2 if rate.high - rate.low > 1e-3 else 4
    return f"{100 * rate.low:.{decimals}f}–{100 * rate.high:.{decimals}f}"


def counts(rate: Rate | ErrorRates) -> str:
    if isinstance(rate, Rate):
        return f"{rate.count}/{rate.total}"
    return f"FA {counts(rate.far)}, FR {counts(rate.frr)}"


def cells(rate: Rate | ErrorRates) -> list[str]:
    return [percent(rate.value), interval(rate), counts(rate)]


def headlines(systems: Mapping[str, Performance]) -> list[Table]:
    """Return one table for each of rank-1, EER, HTER and failures that the scores allow."""
    tables = []
    if rank1 := {label: own.rank1 for label, own in systems.items() if own.rank1}:
        tables.append([["Identification", "Rank-1", _INTERVAL, "Right"]])
        tables[-1] += [[label, *cells(rate)] for label, rate in rank1.items()]
        if not TULIPS1.keys().isdisjoint(rank1):
            published = ["Paper, on Tulips1", *(TULIPS1.get(label, "") for label in rank1)]
            tables[-1] = [[*row, cell] for row, cell in zip(tables[-1], published, strict=True)]
    strangers = any(own.impostors == "strangers" for own in systems.values())
    title = "Verification" + ", strangers" * strangers
    for header, rates in (
        ([title, "EER"], {label: own.eer for label, own in systems.items()}),
        (["At the dev threshold", "HTER"], {k: own.hter for k, own in systems.items() if own.hter}),
    ):
        if rates:
            tables.append([[*header, _INTERVAL, "False accepts", "False rejects"]])
            tables[-1] += [
                [label, percent(rate.value), interval(rate), counts(rate.far), counts(rate.frr)]
                for label, rate in rates.items()
            ]
    if any(own.failed.count for own in systems.values()):
        tables.append([["Failures to acquire", "Rate", _INTERVAL, "Test probes"]])
        tables[-1] += [[label, *cells(own.failed)] for label, own in systems.items()]
    return list(tables)


def paired(comparisons: Mapping[tuple[str, str], Sequence[Comparison]]) -> list[Table]:
    """Return the paired tests of the first system against each of the others."""
    if not comparisons:
        return []
    baseline = next(iter(comparisons))[0]
    rows = [
        [
            second,
            _MEASURES[test.measure],
            f"{0 - 100 * test.difference:+.2f}",
            f"{test.p_value:.3g}",
        ]
        for (first, second), tests in comparisons.items()
        if first == baseline
        for test in tests
    ]
    return [[[f"Compared with {baseline}", "Measure", "Difference, points", "p, paired"], *rows]]


def details(performance: Performance, title: str = "Measure") -> Table:
    """Return every measure of one system."""
    p, far = performance, f"{100 * performance.far:g}%"
    rows = [[title, "Value", _INTERVAL, "Counts"]]

    def add(name: str, value: Rate | ErrorRates | str) -> None:
        rows.append([name, *([value, "", ""] if isinstance(value, str) else cells(value))])

    def add_threshold(threshold: Threshold) -> None:
        for fold, value in threshold.items() if isinstance(threshold, dict) else [("", threshold)]:
            add("  threshold" + f", fold {fold}" * bool(fold), f"{value:.6g}")

    for rank, rate in p.ranks.items():
        add(f"Rank-{rank}", rate)
    add("EER" + ", strangers as impostors" * (p.impostors == "strangers"), p.eer)
    add_threshold(p.eer.threshold)
    if p.hter:
        add("HTER", p.hter)
        add("  FAR", p.hter.far)
        add("  FRR", p.hter.frr)
        add_threshold(p.hter.threshold)
    add(f"FRR at FAR ≤ {far}", p.at_far.frr)
    add("  FAR", p.at_far.far)
    for name, open_set in (
        (f"Open-set DIR at the {'HTER' if p.hter else 'EER'} threshold", p.open_set),
        (f"Open-set DIR at false alarms ≤ {far}", p.open_set_at_far),
    ):
        if open_set:
            add(name, open_set.detection)
            add("  false alarms", open_set.false_alarms)
    rows.append([f"Minimum DCF, prior {p.prior:g}", f"{p.min_dcf:.4f}", "", counts(p.at_min_dcf)])
    add("Cllr, bits", f"{p.cllr:.4f}")
    add("Minimum Cllr, bits", f"{p.min_cllr:.4f}")
    add("Failures to acquire", p.failed)
    return rows


def text(tables: Iterable[Table]) -> str:
    """Align each table's columns: names to the left, and figures to the right."""
    blocks = []
    for table in tables:
        widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
        lines = []
        for name, *figures in table:
            aligned = [cell.rjust(width) for cell, width in zip(figures, widths[1:], strict=True)]
            lines.append("  ".join([name + " " * (widths[0] - _width(name)), *aligned]).rstrip())
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _width(cell: str) -> int:
    return len(cell) + sum(unicodedata.east_asian_width(letter) == "W" for letter in cell)

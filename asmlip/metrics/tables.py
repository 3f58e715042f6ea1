"""Results as rows of text, for the terminal and for the report."""

import io
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from asmlip.metrics.performance import Comparison, Performance
from asmlip.metrics.rates import ErrorRates, Rate, Threshold

Rows: TypeAlias = Sequence[Sequence[str]]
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
_ERROR_COLUMNS = (_INTERVAL, "False accepts", "False rejects")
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


def headlines(systems: Mapping[str, Performance]) -> list[Rows]:
    """Return one table for each of rank-1, EER, HTER and failures that the scores allow."""
    rank1 = [["Identification", "Rank-1", _INTERVAL, "Right"]]
    rank1 += [[label, *cells(p.rank1)] for label, p in systems.items() if p.rank1]
    if any(row[0] in TULIPS1 for row in rank1):
        rank1[0].append("Paper, on Tulips1")
        rank1[1:] = [[*row, TULIPS1.get(row[0], "")] for row in rank1[1:]]
    strangers = any(p.impostors == "strangers" for p in systems.values())
    eer = [["Verification, strangers" if strangers else "Verification", "EER", *_ERROR_COLUMNS]]
    eer += [[label, *_error_cells(p.eer)] for label, p in systems.items()]
    hter = [["At the dev threshold", "HTER", *_ERROR_COLUMNS]]
    hter += [[label, *_error_cells(p.hter)] for label, p in systems.items() if p.hter]
    failed = [["Failures to acquire", "Rate", _INTERVAL, "Test probes"]]
    if any(p.failed.count for p in systems.values()):
        failed += [[label, *cells(p.failed)] for label, p in systems.items()]
    return [rows for rows in (rank1, eer, hter, failed) if len(rows) > 1]


def _error_cells(rate: ErrorRates) -> list[str]:
    return [percent(rate.value), interval(rate), counts(rate.far), counts(rate.frr)]


def paired(comparisons: Mapping[tuple[str, str], Sequence[Comparison]]) -> list[Rows]:
    """Return the paired tests of the first system against each of the others."""
    if not comparisons:
        return []
    baseline = next(iter(comparisons))[0]
    rows = [[f"Compared with {baseline}", "Measure", "Difference, points", "p, paired"]]
    for (first, second), tests in comparisons.items():
        for test in tests if first == baseline else []:
            points = f"{-100 * test.difference:+z.2f}"
            rows.append([second, _MEASURES[test.measure], points, f"{test.p_value:.3g}"])
    return [rows]


def details(performance: Performance, title: str = "Measure") -> Rows:
    """Return every measure of one system."""
    p, far = performance, f"{100 * performance.far:g}%"
    rows = [[title, "Value", _INTERVAL, "Counts"]]

    def add(name: str, value: Rate | ErrorRates | str) -> None:
        rows.append([name, *([value, "", ""] if isinstance(value, str) else cells(value))])

    def add_threshold(threshold: Threshold) -> None:
        for fold, value in threshold.items() if isinstance(threshold, dict) else [("", threshold)]:
            add(f"  threshold, fold {fold}" if fold else "  threshold", f"{value:.6g}")

    for rank, rate in p.ranks.items():
        add(f"Rank-{rank}", rate)
    add("EER, strangers as impostors" if p.impostors == "strangers" else "EER", p.eer)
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


def bob(rates: Mapping[str, ErrorRates]) -> Rows:
    """Return what `bob_rates` found."""
    names = {"eer": "EER", "test_eer": "Test EER", "hter": "HTER"}
    rows = [["As in bob", "Value", _INTERVAL, "Counts", "Threshold"]]
    for key, rate in rates.items():
        rows.append([f"{names[key]}, all false claims", *cells(rate), f"{rate.threshold:.6g}"])
    return rows


def text(tables: Iterable[Rows]) -> str:
    """Align each table's columns: names to the left, and figures to the right."""
    output = io.StringIO()
    # Without a limit to its width, rich neither wraps nor cuts a cell.
    console = Console(file=output, width=sys.maxsize, force_terminal=False, force_jupyter=False)
    for rows in tables:
        table = Table.grid("", *(Column(justify="right") for _ in rows[0][1:]), padding=(0, 2))
        for row in rows:
            table.add_row(*(Text(re.sub(r"\s", " ", cell)) for cell in row))  # Text is not markup
        console.print(table, "")
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines()).rstrip()

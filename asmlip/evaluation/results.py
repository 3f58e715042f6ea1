"""What an evaluation found, and the same as JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asmlip.evaluation.answers import Answers, answer_tables
from asmlip.evaluation.folds import Failure
from asmlip.metrics import tables
from asmlip.metrics.performance import Comparison, Performance
from asmlip.metrics.to_json import plain


@dataclass(frozen=True)
class Evaluation:
    """The results of `evaluate`. Systems are keyed by their labels, in the order given."""

    systems: dict[str, Performance]
    answers: dict[str, Answers]  # of a gallery with no tuning
    comparisons: dict[tuple[str, str], list[Comparison]]  # of every two systems
    failures: list[Failure]
    notes: list[str]  # what may flatter or skew the results
    settings: dict[str, Any]  # what it takes to repeat the run
    folders: dict[str, Path]  # where each system's score files are
    report: Path | None
    seconds: dict[str, float]  # how long each step took, such as "asm-ti: scoring"

    def table(self) -> str:
        """Return the headline rates as text, with counts and intervals."""
        rates = [*tables.headlines(self.systems), *answer_tables(self.answers)]
        return tables.text([*rates, *tables.paired(self.comparisons)])


def results_json(evaluation: Evaluation) -> dict[str, Any]:
    """Return the content of ``results.json``."""
    return {
        "systems": {
            label: {
                "folder": evaluation.folders[label].name,
                **plain(performance),
                "answers": evaluation.answers[label],
            }
            for label, performance in evaluation.systems.items()
        },
        "comparisons": [
            {"first": first, "second": second, **plain(comparison)}
            for (first, second), comparisons in evaluation.comparisons.items()
            for comparison in comparisons
        ],
        "failures": evaluation.failures,
        "notes": evaluation.notes,
        "settings": evaluation.settings,
    }

"""Experiments: protocols through systems to scores, and scores to rates with intervals."""

import importlib
from typing import TYPE_CHECKING

from asmlip.evaluation.fusion import Fusion, fuse
from asmlip.evaluation.performance import Comparison, Performance, compare, measure
from asmlip.evaluation.rates import ErrorRates, Rate
from asmlip.evaluation.score_files import read_scores
from asmlip.evaluation.scores import Scores

if TYPE_CHECKING:
    from asmlip.evaluation.experiment import evaluate
    from asmlip.evaluation.export import Export, export_features
    from asmlip.evaluation.results import Evaluation
else:

    def __getattr__(name: str) -> object:
        """Import the tracker and its kernels only for the names that need them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "export" if "export" in name.lower() else "experiment"
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)


__all__ = [
    "Comparison",
    "ErrorRates",
    "Evaluation",
    "Export",
    "Fusion",
    "Performance",
    "Rate",
    "Scores",
    "compare",
    "evaluate",
    "export_features",
    "fuse",
    "measure",
    "read_scores",
]

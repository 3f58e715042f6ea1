"""Experiments: a protocol through systems, to scores, decisions, rates and a report."""

from asmlip.evaluation.experiment import evaluate
from asmlip.evaluation.export import export_features
from asmlip.evaluation.results import Evaluation
from asmlip.metrics import compare, fuse, measure, read_scores

__all__ = ["Evaluation", "compare", "evaluate", "export_features", "fuse", "measure", "read_scores"]

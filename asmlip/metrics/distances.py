"""Results of negated distances, with their thresholds as distances again."""

from dataclasses import replace
from typing import Any, TypeVar

from asmlip.metrics.performance import Performance
from asmlip.metrics.ranking import OpenSet
from asmlip.metrics.rates import ErrorRates, Threshold

Point = TypeVar("Point", bound=ErrorRates | OpenSet)


def negated(threshold: Threshold) -> Threshold:
    if isinstance(threshold, dict):
        return {fold: -value for fold, value in threshold.items()}
    return -threshold


def at_distance(point: Point) -> Point:
    """Return an operating point at which a distance at or below the threshold accepts."""
    return replace(point, threshold=negated(point.threshold))


def as_distances(performance: Performance) -> Performance:
    """Return a copy to show to a user, with `at_distance` applied to every operating point."""
    points: dict[str, Any] = {
        name: at_distance(value)
        for name, value in vars(performance).items()
        if isinstance(value, ErrorRates | OpenSet)
    }
    return replace(performance, **points)

"""Enrolled speakers in one file, and decisions about new clips."""

from asmlip.gallery.gallery import Gallery
from asmlip.gallery.results import Check, Decision, Enrolment, Rates, Speaker, Turn
from asmlip.gallery.timeline.files import write_timeline
from asmlip.gallery.timeline.session import LiveSession

__all__ = [
    "Check",
    "Decision",
    "Enrolment",
    "Gallery",
    "LiveSession",
    "Rates",
    "Speaker",
    "Turn",
    "write_timeline",
]

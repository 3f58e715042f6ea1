"""Enrolled speakers in one file, and decisions about new clips."""

from asmlip.gallery.gallery import Gallery
from asmlip.gallery.results import Check, Decision, Enrolment, Rates, Speaker

__all__ = ["Check", "Decision", "Enrolment", "Gallery", "Rates", "Speaker"]

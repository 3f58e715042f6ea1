"""Front ends and speaker models, behind one small interface."""

from asmlip.systems.base import IncrementalSystem, Sample, System
from asmlip.systems.registry import SYSTEM_NAMES, make_system

__all__ = ["SYSTEM_NAMES", "IncrementalSystem", "Sample", "System", "make_system"]

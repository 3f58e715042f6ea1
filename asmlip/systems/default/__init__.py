"""The default system: a learned description of the mouth, aligned by an HMM of the lips' shape."""

from asmlip.systems.default.system import Default

__all__ = ["Default"]

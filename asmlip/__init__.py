"""Speaker identification and verification from silent video of the lips."""

__version__ = "0.2.0"

"""From a clip to a name. The evaluator and the gallery both go this way, and only this way."""

from asmlip.recognition.background import train_background
from asmlip.recognition.clips import CheckedClip, check_clip, read_clip
from asmlip.recognition.recogniser import Outcomes, Recogniser, StoredSample

__all__ = [
    "CheckedClip",
    "Outcomes",
    "Recogniser",
    "StoredSample",
    "check_clip",
    "read_clip",
    "train_background",
]

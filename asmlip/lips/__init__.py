"""The shape and profile models, and the tracker that fits them to video."""

from asmlip.lips.model import LipModel, load_lips
from asmlip.lips.modes import Modes, profile_modes, shape_modes
from asmlip.lips.mouth import Mouth
from asmlip.lips.movement import moving_frames
from asmlip.lips.profiles import sample_profiles
from asmlip.lips.tracker.choosing import track
from asmlip.lips.tracker.follow import Sighting, follow_faces
from asmlip.lips.tracker.reading import read_mouth, retrack
from asmlip.lips.tracker.tracks import Face, Track, track_faces
from asmlip.lips.training.train import train_lips

__all__ = [
    "Face",
    "LipModel",
    "Modes",
    "Mouth",
    "Sighting",
    "Track",
    "follow_faces",
    "load_lips",
    "moving_frames",
    "profile_modes",
    "read_mouth",
    "retrack",
    "sample_profiles",
    "shape_modes",
    "track",
    "track_faces",
    "train_lips",
]

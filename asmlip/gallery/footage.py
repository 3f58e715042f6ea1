"""From a clip to what a gallery keeps of it, and from that to features."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from asmlip.arrays import Array, Arrays
from asmlip.errors import InputError
from asmlip.gallery.setup import Setup
from asmlip.io import FRAME_RATE, Clip
from asmlip.lips import Mouth, moving_frames, read_mouth, retrack

MIN_FRAMES = 8
_LEAST_CONFIDENCE = 0.6  # of the typical frame; the tracker finds doubtful lips in any pattern


@dataclass(frozen=True)
class Footage:
    """A clip, ready to be enrolled or scored."""

    kept: Arrays  # the whole tracked mouth, or the content of a feature file
    fingerprints: Array
    frames: int  # usable ones
    probe: Array
    enrolment: Array | None


def read_footage(setup: Setup, clip: Clip, *, enrol: bool = False) -> Footage | InputError:
    """Track a clip and extract its features. An error is returned, so that a batch goes on."""
    try:
        if setup.system.reads_feature_files:
            from asmlip.evaluation.overlap import feature_fingerprints
            from asmlip.systems.features import read_feature_file

            kept = {"features": getattr(setup.system, "read", read_feature_file)(clip)}
            fingerprints = feature_fingerprints(kept["features"])
        else:
            mouth = read_mouth(clip, setup.lips)
            kept, fingerprints = _arrays(mouth), mouth.fingerprints
    except InputError as error:
        return error
    footage = use_kept(setup, kept, str(clip), enrol=enrol)
    if isinstance(footage, InputError):
        return footage
    return dataclasses.replace(footage, fingerprints=fingerprints)


def use_kept(
    setup: Setup, kept: Arrays, source: str, *, enrol: bool = False, refit: bool = False
) -> Footage | InputError:
    """Extract features from what a gallery keeps. With ``refit``, find the contours anew."""
    system, no_fingerprints = setup.system, np.zeros(0, np.uint64)
    try:
        if system.reads_feature_files != ("features" in kept):
            raise InputError("video and feature files cannot take each other's place.")
        if system.reads_feature_files:
            features = kept["features"]
            _require_length(len(features))
            return Footage(kept, no_fingerprints, len(features), features, features)
        mouth = Mouth(
            kept["video"],
            kept["contours"],
            kept["confidence"],
            float(kept["coverage"]),
            no_fingerprints,
        )
        if refit:
            mouth = retrack(mouth, setup.lips)
        moving = _usable_frames(mouth)
        # Each step gets a copy, so a system that works in place spoils nothing.
        enrolment = system.extract_enrolment(mouth[moving], setup.lips) if enrol else None
        probe = np.asarray(system.extract(mouth[moving], setup.lips))
        return Footage(_arrays(mouth), no_fingerprints, int(moving.sum()), probe, enrolment)
    except InputError as error:
        return InputError(f"{source}: {error}")


def _arrays(mouth: Mouth) -> dict[str, Array]:
    names = ("video", "contours", "confidence", "coverage")
    return {name: np.asarray(getattr(mouth, name)) for name in names}


def _usable_frames(mouth: Mouth) -> Array:
    found = mouth.confidence[mouth.confidence > 0]
    if not found.size or np.median(found) < _LEAST_CONFIDENCE:
        raise InputError("no mouth can be made out. The speaker must face the camera, well lit.")
    _require_length(len(mouth.video))
    moving = moving_frames(mouth)
    if not moving.any():
        raise InputError(
            "the mouth never moves, as in a photograph. Use a clip in which the person speaks."
        )
    _require_length(int(moving.sum()))
    return moving


def _require_length(frames: int) -> None:
    if frames < MIN_FRAMES:
        raise InputError(
            f"too few usable frames: {frames}, where {MIN_FRAMES} "
            f"({MIN_FRAMES / FRAME_RATE:g} s of speech) are needed. Use a longer clip."
        )

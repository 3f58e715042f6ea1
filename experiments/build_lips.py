"""Rebuild the shipped lip model from the GRID clips and the face stills."""

import argparse
from pathlib import Path

from tracking_error import SHARED

from asmlip.io import read_landmarks
from asmlip.lips import train_lips
from asmlip.lips.model import MODELS

EXAMPLES = 160_000


def person(clip):
    """Return a GRID clip's speaker, or a name for the person in a still."""
    if clip.parent.name != "faces":
        return clip.parent.name
    kind, number, *_ = clip.stem.split("_")
    return f"{'young-adult' if kind == 'canada' else 'london'}-{number}"


def labelled(data, without=()):
    """Return the landmarks that models may be trained on, less those of some speakers."""
    landmarks = read_landmarks(data / "faces/landmarks.csv")
    landmarks |= read_landmarks(data / "grid/landmarks.csv")
    return {clip: frames for clip, frames in landmarks.items() if person(clip) not in without}


def build_lips(data, without=(), examples=EXAMPLES, jobs=None):
    landmarks = labelled(data, without)
    speakers = [person(clip) for clip in landmarks]
    return train_lips(landmarks, base=None, examples=examples, speakers=speakers, jobs=jobs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED / "data")
    parser.add_argument("--out", type=Path, default=MODELS / "lips.npz")
    parser.add_argument("--without", nargs="*", default=[], metavar="SPEAKER")
    parser.add_argument("--examples", type=int, default=EXAMPLES)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    build_lips(options.data, options.without, options.examples, options.jobs).save(options.out)


if __name__ == "__main__":
    main()

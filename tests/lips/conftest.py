from pathlib import Path

import numpy as np
import pytest

from asmlip.io import Clip, Frame, read_frames, read_landmarks
from asmlip.lips import load_lips
from asmlip.lips.tracker.follow import follow


@pytest.fixture(scope="session")
def lips():
    return load_lips()


@pytest.fixture(scope="session")
def talker(shared):
    """A function from a GRID speaker to the frames of a sentence and their complex landmarks."""
    landmarks = read_landmarks(shared / "data/grid/landmarks.csv")

    def load(speaker):
        path = min(path for path in landmarks if path.parent.name == speaker)
        video = np.array([frame.image for frame in read_frames(path)])
        return video, np.array(list(landmarks[path].values())) @ (1, 1j)

    return load


@pytest.fixture(scope="session")
def fits(lips):
    """A function from frames to the tracker's complex contours and confidence."""

    def run(video, **options):
        frames = (Frame(k, k / 25, np.ascontiguousarray(image)) for k, image in enumerate(video))
        found = list(follow(frames, Clip(Path("clip.mp4"), **options), lips))
        return np.array([fit.points for fit in found]), np.array([fit.confidence for fit in found])

    return run

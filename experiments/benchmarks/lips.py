"""Tracking against MediaPipe, and a whole file to a score against decoding it.

MediaPipe needs an environment of its own: name its interpreter in MEDIAPIPE_PYTHON.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from asmlip.io import Clip, read_frames
from asmlip.lips import load_lips, read_mouth
from asmlip.lips.tracker.follow import follow
from asmlip.systems import Sample, make_system
from benchmarks import Result, best_time
from benchmarks.reading import GRID_CLIP, plain

_MEDIAPIPE = """
import sys, time, av, mediapipe
frames = [frame.to_ndarray(format="rgb24") for frame in av.open(sys.argv[1]).decode(video=0)]
mesh, times = mediapipe.solutions.face_mesh.FaceMesh(), []
for _ in range(4):
    mesh.process(frames[0])
    start = time.process_time()
    for frame in frames:
        assert mesh.process(frame).multi_face_landmarks
    times.append((time.process_time() - start) / len(frames))
print(min(times))
"""


def tracking() -> Iterator[Result]:
    lips, frames = load_lips(), list(read_frames(GRID_CLIP))
    # The first block holds the search for the face, so it is taken off.
    first, whole = (
        best_time(lambda part=part: list(follow(part, Clip(GRID_CLIP), lips)))
        for part in (frames, frames * 5)
    )
    command = [os.environ["MEDIAPIPE_PYTHON"], "-c", _MEDIAPIPE, GRID_CLIP]
    peer = float(subprocess.run(command, capture_output=True, check=True).stdout)
    seconds = (whole - first) / (4 * len(frames))
    yield Result("lip tracking, a frame", seconds, "MediaPipe Face Mesh", peer, 20)


def run() -> Iterator[Result]:
    if "MEDIAPIPE_PYTHON" in os.environ:
        yield from tracking()
    else:
        print("MEDIAPIPE_PYTHON is not set, so tracking is not compared.", file=sys.stderr)

    lips, system = load_lips(), make_system("default")
    clips = [sorted(folder.iterdir())[:2] for folder in sorted(GRID_CLIP.parents[1].glob("s*"))]
    samples = [
        Sample(system.extract_enrolment(read_mouth(first), lips), first.parent.name)
        for first, _ in clips
    ]
    shared = system.train(samples)
    models = [system.enrol(shared, [sample]) for sample in samples]

    def score(path: Path) -> None:
        system.score(shared, models, [Sample(system.extract(read_mouth(path), lips))])

    ours, theirs = (
        sum(best_time(partial(work, path), budget=0.3) for _, path in clips) / len(clips)
        for work in (score, plain)
    )
    yield Result("a GRID file to `default` scores", ours, "PyAV, only decoding", theirs, 0.4)

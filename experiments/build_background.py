"""Rebuild the default system's shipped background and threshold from GRID and the face stills."""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from build_lips import labelled, person
from tracking_error import SHARED

from asmlip.lips import load_lips, moving_frames, read_mouth
from asmlip.lips.appearance import appearance
from asmlip.lips.cameras import refilm
from asmlip.lips.model import MODELS
from asmlip.parallel import parallel_map
from asmlip.systems import Sample
from asmlip.systems.background import fit_background
from asmlip.systems.default import Default

GROUPS = (("s1", "s3", "s4", "s26", "s30", "s33"), ("s2", "s5", "s31", "s32", "s34"))
"""GRID's speakers in two halves, each held out in turn."""


def views(lips, task):
    """Return a clip's speech, and its appearance as filmed and through simulated cameras."""
    seed, clip = task
    rng, mouth = np.random.default_rng(seed), read_mouth(clip, lips)
    if len(mouth.video) == 1:
        seen = [mouth, *(refilm(mouth, lips, rng) for _ in range(24))]
    else:
        mouth = mouth[moving_frames(mouth)]
        starts = rng.integers(len(mouth.video) - 5, size=8)
        seen = [mouth, *(refilm(mouth[start : start + 6], lips, rng) for start in starts)]
    return mouth, [appearance(view) for view in seen]


def gather(data, lips, without=()):
    """Return the talking people's mouths, and everybody's appearance."""
    clips = list(labelled(data, without))
    mouths, talking, still = defaultdict(list), defaultdict(list), defaultdict(list)
    results = parallel_map(partial(views, lips), enumerate(clips), label="Refilming")
    for clip, (mouth, rows) in zip(clips, results, strict=True):
        if len(mouth.video) == 1:
            still[person(clip)] += rows
        else:
            mouths[person(clip)].append(mouth)
            talking[person(clip)] += rows
    return mouths, talking, still


def stranger_scores(system, mouths, lips, camera):
    """Score pieces of a second against each other speaker, enrolled alone from a few such pieces.

    Everybody is filmed by the same ``camera``, the hardest case: what it adds, they share.
    """
    rng, pieces = np.random.default_rng(camera), {}
    for name, clips in mouths.items():
        pieces[name] = []
        for clip in (clips[k] for k in rng.choice(len(clips), 6, replace=False)):
            start = rng.integers(max(len(clip.video) - 25, 1))
            piece = clip[start : start + 25]
            pieces[name].append(
                refilm(piece, lips, np.random.default_rng(camera)) if camera else piece
            )
    probes = {name: [Sample(system.extract(p, lips)) for p in own] for name, own in pieces.items()}
    scores = []
    for name, own in pieces.items():
        samples = [Sample(system.extract_enrolment(piece, lips), name) for piece in own[:2]]
        shared = system.train(samples)
        strangers = [probe for other in probes if other != name for probe in probes[other]]
        scores += system.score(shared, [system.enrol(shared, samples)], strangers)[:, 0].tolist()
    return scores


def measure_strangers(mouths, talking, still, lips):
    """Return the mean and deviation of held-out strangers' scores, averaged over cameras."""
    scores = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for number, group in enumerate(GROUPS):
            others = {name: rows for name, rows in talking.items() if name not in group}
            fit_background(others, still).save(path := Path(scratch, f"{number}.npz"))
            held_out = {name: mouths[name] for name in group}
            for camera in range(10):
                scores[camera] += stranger_scores(
                    Default(background=str(path)), held_out, lips, camera
                )
    fits = [(float(np.mean(own)), float(np.std(own))) for own in scores.values()]
    print("Strangers' mean and deviation for each camera:", np.round(fits, 3).tolist())
    return tuple(np.mean(fits, axis=0).tolist())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED / "data")
    parser.add_argument("--out", type=Path, default=MODELS / "background.npz")
    options = parser.parse_args()
    lips = load_lips()
    mouths, talking, still = gather(options.data, lips)
    strangers = measure_strangers(mouths, talking, still, lips)
    replace(fit_background(talking, still), strangers=strangers).save(options.out)


if __name__ == "__main__":
    main()

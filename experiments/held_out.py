"""Run the default system's variants so that no probe's speaker is in a lip model or background."""

import os
from dataclasses import replace

from build_background import GROUPS, gather
from build_lips import build_lips

from asmlip.evaluation import evaluate, measure, read_scores
from asmlip.io import read_protocol
from asmlip.lips import load_lips
from asmlip.systems.background import fit_background

EXAMPLES = 60_000


def models_without(group, data, folder):
    """Return the paths of a lip model and a background that lack some speakers; build them once."""
    lips, background = (
        folder / f"{kind}-without-{'-'.join(group)}.npz" for kind in ("lips", "background")
    )
    if not lips.exists():
        build_lips(data, group, EXAMPLES).save(lips)
    if not background.exists():
        _, talking, still = gather(data, load_lips(lips), group)
        fit_background(talking, still).save(background)
    return lips, background


def run_held_out(protocol, systems, out, options):
    """Return {label: (performance, test scores)} for {label: system}.

    Everybody is enrolled in each run, and each probe is scored in the run that lacks its speaker.
    """
    rows, cache = read_protocol(protocol), options.cache or options.out / "cache"
    common = {"cache": cache, "jobs": options.jobs, "report": False}
    if not {row.speaker for row in rows} & set(load_lips().trained_on):
        result = evaluate(rows, systems, out, **common)
        return {
            label: (result.systems[label], read_scores(folder / "scores-test.csv"))
            for label, folder in result.folders.items()
        }
    files = {label: [] for label in systems}
    for number, group in enumerate(GROUPS, 1):
        lips, background = models_without(group, options.data, options.models)
        own = {
            label: replace(system, background=os.fspath(background))
            if hasattr(system, "background")
            else system
            for label, system in systems.items()
        }
        kept = [row for row in rows if row.role == "enroll" or row.speaker in group]
        result = evaluate(kept, own, out / f"half-{number}", lips=lips, **common)
        for label, folder in result.folders.items():
            files[label].append(folder / "scores-test.csv")
    results = {}
    for label, (first, second) in files.items():
        joined = out / f"{first.parent.name}.csv"
        joined.write_bytes(first.read_bytes() + second.read_bytes().partition(b"\n")[2])
        scores = read_scores(joined)
        results[label] = measure(scores), scores
    return results

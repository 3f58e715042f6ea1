"""The default system on the five protocols and the other-camera test, or its ablation."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from held_out import run_held_out
from other_camera import write_other_camera
from script import markdown, parser_for, print_result
from tracking_error import SHARED

from asmlip.io import read_protocol, write_protocol
from asmlip.io.corpora import avletters
from asmlip.metrics.tables import counts, interval, percent
from asmlip.systems.default import Default
from asmlip.systems.sequence import TextIndependent

PROTOCOLS = ("letters", "letters-relit", "sessions", "session-words", "strangers")


@dataclass(frozen=True)
class WithoutHmm(Default):
    """Every state has the speaker's mean, which leaves a correlation of averages."""

    def enrol(self, shared, samples):
        model = super().enrol(shared, samples)
        mean = np.mean([sample.features.mean(axis=0) for sample in samples], axis=0)
        return model | {"means": np.broadcast_to(mean, model["means"].shape)}


@dataclass(frozen=True)
class MovementAlone(TextIndependent):
    """Luettin's TI models on how the shape changes: nothing of how the mouth looks at rest."""

    def frames(self, mouth, lips):
        weights = lips.shape.weights(mouth.contours, 10)
        return np.hstack([weights - weights.mean(axis=0), np.gradient(weights, axis=0)])


ABLATION = {
    "default": Default(),
    "no cohort": Default(cohort=False),
    "no cohort, no HMM": WithoutHmm(cohort=False),
    "no cohort, no word models": Default(cohort=False, words=False),
    "no cohort, no simulated cameras": Default(cohort=False, cameras=0),
    "no cohort, no adaptation to the gallery": Default(cohort=False, adapt=False),
    "movement alone": MovementAlone(),
}


def development(options):
    """Write the design of ``letters.csv`` on the letters E to H, with degraded probes."""
    clips = {row.clip.path.name: row.clip for row in avletters(options.data / "avletters")}
    rows = []
    for row in read_protocol(options.protocols / "letters.csv"):
        word = "EFGH"["ABCD".index(row.word)]
        clip = clips[word + row.clip.path.name[1:]]
        rows.append(replace(row, word=word, clip=clip, id=clip.path.stem))
    write_protocol(path := options.out / "development" / "letters.csv", rows)
    return write_other_camera(path, path.parent, seed=1)


def cell(rate):
    return f"{percent(rate.value)} ({counts(rate)}; {interval(rate)})" if rate else ""


def table(options):
    paths = {name: options.protocols / f"{name}.csv" for name in PROTOCOLS}
    paths["other camera"] = write_other_camera(paths["letters"], options.out / "degraded")
    if options.ablation:
        paths = {"E–H, degraded": development(options), **paths}
    systems = ABLATION if options.ablation else {"default": Default()}
    results = {
        name: run_held_out(path, systems, options.out / str(number), options)
        for number, (name, path) in enumerate(paths.items())
    }
    if options.ablation:
        rows = [
            [label, *(brief(column[label][0]) for column in results.values())] for label in systems
        ]
        return markdown(["Variant", *results], rows)
    rows = []
    for name, column in results.items():
        performance, scores = column["default"]
        true = scores.probe_speaker[scores.probe] == scores.model_speaker[scores.model]
        rejected = ~(scores.values[true] >= Default().threshold(0.01))
        rates = (performance.rank1, performance.eer, performance.hter)
        rows.append([name, *map(cell, rates), f"{rejected.sum()}/{true.sum()}"])
    return markdown(["Protocol", "Rank-1", "EER", "HTER", "Under the shipped threshold"], rows)


def brief(performance):
    wrong = performance.rank1.total - performance.rank1.count
    return f"{wrong} · {100 * (performance.hter or performance.eer).value:.2f}"


if __name__ == "__main__":
    parser = parser_for(__doc__, "default")
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--data", type=Path, default=SHARED / "data")
    parser.add_argument("--protocols", type=Path, default=SHARED / "protocols")
    parser.add_argument("--models", type=Path, default=Path("results/held-out-models"))
    print_result(parser, table)

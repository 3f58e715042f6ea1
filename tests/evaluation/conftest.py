from dataclasses import dataclass

import numpy as np
import pytest

from asmlip.io import Clip, Row
from asmlip.systems import System


@pytest.fixture(scope="session")
def nearest():
    """A user's system. It is local, so workers get it by value, as they would from a notebook."""

    @dataclass(frozen=True)
    class Nearest(System):
        def extract(self, mouth, lips):
            return mouth.video[:, ::6, ::6].reshape(len(mouth.video), -1).astype(float)

        def enrol(self, shared, samples):
            return {"mean": np.mean([sample.features.mean(0) for sample in samples], axis=0)}

        def score(self, shared, models, probes):
            assert all(probe.speaker is None for probe in probes)
            return [
                [-np.linalg.norm(p.features.mean(0) - m["mean"]) for m in models] for p in probes
            ]

    return Nearest


@pytest.fixture(scope="session")
def on_files(nearest):
    return type("OnFiles", (nearest,), {"reads_feature_files": True})


@pytest.fixture
def feature_rows(tmp_path):
    """Make a protocol of feature files: each speaker says each word once in each role."""

    def make(speakers=("a", "b", "c"), roles=("enroll", "test"), words=("one", "two"), noise=0.3):
        random, rows = np.random.default_rng(0), []
        centres = random.normal(size=(len(speakers), 6))
        for role in roles:
            for speaker, centre in zip(speakers, centres, strict=True):
                for word in words:
                    path = tmp_path / f"{len(rows)}.npy"
                    np.save(path, centre + noise * random.normal(size=(12, 6)))
                    rows.append(Row(Clip(path), speaker, path.stem, word, role=role))
        return rows

    return make


@pytest.fixture(scope="session")
def video_rows(tmp_path_factory):
    from asmlip.synthetic import write_corpus

    folder = tmp_path_factory.mktemp("videos")
    return write_corpus(folder, speakers=3, words=["one"], takes=3, jobs=1)

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pytest

from asmlip.gallery import Gallery
from asmlip.io import Clip
from asmlip.synthetic import render_take
from asmlip.systems import IncrementalSystem

NAMES = ("Ada Quill", "Bo Marsh", "Cy Wren", "Di Frost")


@dataclass(frozen=True)
class Brightness(IncrementalSystem):
    """A user's own system, whose every score can be worked out by hand.

    It hears only the grey level that `recording` paints on the cheeks.
    """

    gain: float = 1.0

    def extract(self, mouth, lips):
        return self.gain * np.median(mouth.video[:, 2:8, 30:66], axis=(1, 2))[:, None]

    def statistics(self, samples):
        return {"speakers": np.array(1), "sum": self.enrol({}, samples)["level"]}

    def train_from(self, totals):
        return {"mean": totals["sum"] / totals["speakers"]}

    def enrol(self, shared, samples):
        return {"level": np.mean([np.median(sample.features) for sample in samples])}

    def score(self, shared, models, probes):
        levels = np.array([[np.median(probe.features)] for probe in probes])
        return 1e-3 * shared["mean"] - abs(levels - [model["level"] for model in models])

    def threshold(self, far):
        return -8 - NormalDist().inv_cdf(far)


@pytest.fixture(scope="session")
def brightness():
    return Brightness


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """Return a synthetic clip. The band above the lips is 100 + 20 × speaker + take."""
    folder = tmp_path_factory.mktemp("clips")

    def record(speaker, take=1, *, level=None, word="one", frames=16):
        level = level or 100 + 20 * speaker + take
        path = folder / f"{speaker}-{word}-{take}-{level}-{frames}.npy"
        if not path.exists():
            video = render_take(speaker, word, take, frames=frames).video
            video[:, :16] = level
            np.save(path, video)
        return Clip(path, view="mouth")

    return record


@pytest.fixture(scope="session")
def _four_people(tmp_path_factory, recording):
    gallery = Gallery(tmp_path_factory.mktemp("template") / "people", system=Brightness())
    for speaker, name in enumerate(NAMES):
        gallery.enroll(name, [recording(speaker, 1), recording(speaker, 2)])
    return gallery.path.read_bytes()


@pytest.fixture
def people(tmp_path, _four_people):
    """A gallery of four with two clips each."""
    path = tmp_path / "people.gallery"
    path.touch(0o600)
    path.write_bytes(_four_people)
    return Gallery(path, system=Brightness())

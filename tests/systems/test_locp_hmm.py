import numpy as np
import pytest
from scipy.spatial.distance import cdist

from asmlip.errors import InputError
from asmlip.lips import Mouth
from asmlip.synthetic import render_take
from asmlip.systems import Sample, make_system
from asmlip.systems.base import by_speaker
from asmlip.texture import top_codes


def sample(system, speaker, take, frames=None):
    video = render_take(speaker, "one", take, frames=frames).video[:, :72, :96]
    return Sample(system.extract(Mouth(video, None, None, 1.0, None), None), str(speaker), "one")


@pytest.mark.parametrize("name", ["locp-hmm-td", "locp-hmm-ti"])
def test_the_hmms_name_each_speaker_from_texture(name):
    system = make_system(name)
    enrolment = [sample(system, speaker, take) for speaker in range(3) for take in (1, 2)]
    probes = [Sample(sample(system, speaker, 3).features, word="one") for speaker in range(3)]
    shared = system.train(enrolment)
    models = [system.enrol(shared, own) for own in by_speaker(enrolment).values()]
    scores = system.score(shared, models, probes)
    assert scores.argmax(axis=1).tolist() == [0, 1, 2]
    np.testing.assert_allclose(system.score(shared, models, probes[1:2]), scores[1:2], rtol=1e-9)


def test_each_frame_is_its_windows_histogram_projected_even_in_a_long_clip():
    system = make_system("locp-hmm-ti:grid=1x1,window=5,anchors=12")
    shared = system.fit_projection([sample(system, speaker, 1) for speaker in range(3)])
    video = sample(system, 0, 2, frames=140).features
    codes = top_codes(video).astype(int) + 256 * np.arange(3)[:, None, None]
    windows = [codes[max(t - 2, 0) : t + 3].ravel() for t in range(140)]
    histograms = [np.bincount(window, minlength=768) / window.size for window in windows]
    expected = np.exp(-cdist(histograms, shared["anchors"]) / shared["scale"]) @ shared["weights"]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert shared["anchors"].shape == (12, 768)
    np.testing.assert_allclose(system.export(shared, video), expected, atol=1e-5)


@pytest.mark.parametrize("setting", ["window=0", "grid=5x5x3", "anchors=0", "radius=0", "states=0"])
def test_an_impossible_setting_is_refused(setting):
    with pytest.raises(InputError, match=f": {setting.partition('=')[0]} "):
        make_system(f"locp-hmm-td:{setting}")

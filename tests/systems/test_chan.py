import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.metrics.pairwise import additive_chi2_kernel, cosine_similarity

from asmlip.errors import InputError
from asmlip.lips import Mouth
from asmlip.systems import Sample, make_system
from asmlip.systems.base import by_speaker
from asmlip.systems.chan import mouth_window
from asmlip.texture import fit_discriminant


def textured_mouth(speaker, take):
    pattern = gaussian_filter(np.random.default_rng(speaker).normal(128, 200, (72, 96)), 2)
    video = pattern + np.random.default_rng([speaker, take]).normal(0, 4, (8 + take, 72, 96))
    frames = len(video)
    video = video.clip(0, 255).astype(np.uint8)
    return Mouth(video, np.zeros((frames, 40, 2)), np.ones(frames), 1.0, np.zeros(0, np.uint64))


def run(spec):
    system = make_system(spec)
    enrolment, probes = (
        [
            Sample(system.extract(textured_mouth(speaker, take), None), name(speaker), "one")
            for speaker in range(4)
            for take in takes
        ]
        for takes, name in (((1, 2), str), ((3,), lambda _: None))
    )
    shared = system.train(enrolment)
    models = [system.enrol(shared, own) for own in by_speaker(enrolment).values()]
    return enrolment, probes, lambda some: system.score(shared, models, some)


@pytest.mark.parametrize("name", ["locp-kda", "lbp-kda", "locp-lda", "lbp-lda", "locp-chi2"])
def test_each_system_names_the_speaker_and_scores_each_probe_on_its_own(name):
    _, probes, score = run(name)
    scores = score(probes)
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(score(probes[2:3]), scores[2:3], atol=1e-9)


def test_kda_sums_cosines_over_blocks_and_averages_over_clips():
    enrolment, probes, score = run("locp-kda:grid=2x1x2")
    expected = 0
    for block in range(4):
        known, unknown = (np.array([s.features[block] for s in x]) for x in (enrolment, probes))
        fit = fit_discriminant(known, [s.speaker for s in enrolment])
        expected += cosine_similarity(fit.project(unknown), fit.project(known))
    np.testing.assert_allclose(score(probes), expected.reshape(4, 4, 2).mean(axis=2), atol=1e-9)


def test_chi_square_agrees_with_scikit_learn():
    enrolment, probes, score = run("lbp-chi2")
    known, unknown = (np.array([s.features.ravel() for s in x], float) for x in (enrolment, probes))
    expected = additive_chi2_kernel(unknown, known).reshape(4, 4, 2).mean(axis=2)
    np.testing.assert_allclose(score(probes), expected, rtol=1e-5)
    np.testing.assert_allclose(probes[0].features.sum(axis=1), 1, rtol=1e-5)


def test_the_window_is_the_centre_of_the_steady_video():
    mouth = textured_mouth(0, 0)
    np.testing.assert_array_equal(mouth_window(mouth), mouth.video[:, 10:61, 17:78])


@pytest.mark.parametrize("setting", ["points=40", "radius=30", "grid=5x3", "overlap=1", "delta=0"])
def test_an_impossible_setting_is_refused_before_any_work(setting):
    with pytest.raises(InputError, match=f": {setting.partition('=')[0]} "):
        make_system(f"locp-kda:{setting}")

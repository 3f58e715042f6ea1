import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

from asmlip.errors import InputError
from asmlip.lips import Mouth, load_lips
from asmlip.synthetic import render_take
from asmlip.systems import Sample, make_system


@pytest.fixture(scope="module")
def mouths():
    takes = {(s, t): render_take(s, "one", t) for s in range(3) for t in (1, 2)}
    return {
        key: Mouth(take.video, take.contours, np.ones(len(take.video)), 1.0, np.zeros(0, np.uint64))
        for key, take in takes.items()
    }


def samples(system, mouths, take):
    return [Sample(system.extract(mouths[s, take], load_lips()), str(s), "one") for s in range(3)]


@pytest.mark.parametrize("mode", ["td", "ti"])
@pytest.mark.parametrize(("suffix", "size"), [("", 30), ("-shape", 10), ("-intensity", 20)])
def test_each_system_has_the_papers_features_and_identifies(mouths, mode, suffix, size):
    system = make_system(f"asm-{mode}{suffix}")
    enrolment, probes = samples(system, mouths, 1), samples(system, mouths, 2)
    shared = system.train(enrolment)
    assert system.export(shared, probes[0].features).shape == (len(mouths[0, 2].video), size)
    models = [system.enrol(shared, [sample]) for sample in enrolment]
    assert system.score(shared, models, probes).argmax(axis=1).tolist() == [0, 1, 2]


def test_features_are_shape_weights_then_the_training_profiles_principal_components(mouths):
    system = make_system("asm-ti:shape_modes=4,profile_modes=6")
    enrolment = samples(system, mouths, 1)
    features = np.concatenate([sample.features for sample in enrolment])
    frames = system.export(system.train(enrolment), features)
    contours = np.concatenate([mouths[s, 1].contours for s in range(3)])
    assert_allclose(frames[:, :4], load_lips().shape.weights(contours, 4), atol=1e-6)
    profiles = features[:, 4:].astype(float)
    left, spread, _ = np.linalg.svd(profiles - profiles.mean(axis=0), full_matrices=False)
    assert_allclose(abs(frames[:, 4:]), abs(left * spread)[:, :6], atol=1e-4)


def test_modes_beyond_the_rank_of_the_training_frames_carry_nothing(mouths):
    system = make_system("asm-ti-intensity:profile_modes=200")
    enrolment = samples(system, mouths, 1)
    rank = sum(len(sample.features) for sample in enrolment) - 1
    frames = system.export(system.train(enrolment), samples(system, mouths, 2)[0].features)
    assert frames[:, 0].all() and frames[:, rank:].size and not frames[:, rank:].any()


def test_a_clip_with_fewer_frames_than_states_is_refused(mouths):
    mouth = mouths[0, 1]
    short = dataclasses.replace(mouth, video=mouth.video[:3], contours=mouth.contours[:3])
    with pytest.raises(InputError, match="too short: 4 states need 4 frames, and it has 3"):
        make_system("asm-td").extract(short, load_lips())
    assert len(make_system("asm-td:states=3").extract(short, load_lips())) == 3

"""The recipes and the systems built on them, through the front end that adds nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmm
from asmlip.arrays import from_bytes, to_bytes
from asmlip.errors import InputError
from asmlip.systems import Sample, make_system
from asmlip.systems.base import by_speaker

WORDS = ("one", "two")


def take(seed):
    rng = np.random.default_rng(seed)
    samples = []
    for speaker in range(3):
        for turn, word in enumerate(WORDS):
            time = np.linspace(0, 3, rng.integers(7, 14))[:, None]
            frames = np.sin(time * [1, 2, 3] + turn) + 2 * np.eye(3)[speaker]
            samples.append(Sample(frames + rng.normal(0, 0.2, frames.shape), str(speaker), word))
    return samples


def trained(name):
    system, samples = make_system(name), take(0)
    shared = from_bytes(to_bytes(system.train(samples)))
    models = [system.enrol(shared, own) for own in by_speaker(samples).values()]
    return system, shared, [from_bytes(to_bytes(model)) for model in models]


def distinct(models, name):
    return len({getattr(model, name).tobytes() for model in models})


def test_td_ties_all_variances_and_each_words_transitions():
    system, shared, speakers = trained("features-td")
    by_word = [[system.hmms(shared, speaker)[word] for speaker in speakers] for word in WORDS]
    models = by_word[0] + by_word[1]
    assert all(model.tied_variances for model in models) and distinct(models, "variances") == 1
    for name in ("transitions", "end"):
        assert [distinct(group, name) for group in (*by_word, models)] == [1, 1, 2]
    assert distinct(models, "means") == 6
    assert all(distinct(group, "weights") > 1 for group in by_word)


def test_ti_ties_only_the_variances():
    system, shared, speakers = trained("features-ti:states=3,mixtures=2")
    models = [system.hmms(shared, speaker)[None] for speaker in speakers]
    assert models[0].means.shape == (3, 2, 3)
    assert models[0].start.tolist() == [1, 0, 0] and not models[0].end[:2].any()
    assert_array_equal(models[0].transitions > 0, np.eye(3) + np.eye(3, k=1))
    assert all(model.tied_variances for model in models)
    assert [distinct(models, n) for n in ("variances", "means", "weights", "transitions")] == [
        1,
        3,
        3,
        3,
    ]


@pytest.mark.parametrize("name", ["features-td", "features-ti"])
def test_scores_are_ratios_per_frame_that_identify_and_stand_alone(name):
    system, shared, speakers = trained(name)
    probes = [Sample(sample.features, word=sample.word) for sample in take(1)]
    scores = system.score(shared, speakers, probes)
    assert scores.argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2]
    assert_array_equal(system.score(shared, speakers, probes[3:4])[0], scores[3])

    word, place = ("two", 1) if system.needs_word else (None, 0)
    parent = hmm.HMM(**{field: shared[f"parent_{field}"][place] for field in hmm.model.FIELDS})
    frames = probes[3].features
    own, background = (
        hmm.decode(model, frames).log_likelihood
        for model in (system.hmms(shared, speakers[2])[word], parent)
    )
    assert_allclose(scores[3, 2], (own - background) / len(frames))


@pytest.mark.parametrize(("word", "message"), [(None, "needs the word"), ("six", "'six' is not")])
def test_td_refuses_a_missing_or_unknown_word(word, message):
    system, shared, speakers = trained("features-td")
    with pytest.raises(InputError, match=message):
        system.score(shared, speakers, [Sample(np.zeros((9, 3)), word=word)])


@pytest.mark.parametrize(
    "setting", ["states=0", "mixtures=-1", "shape_modes=25", "profile_modes=0"]
)
def test_an_impossible_setting_is_refused(setting):
    with pytest.raises(InputError, match=f"{setting.split('=')[0]} must be a whole number from 1"):
        make_system(f"asm-ti:{setting}")

from dataclasses import replace

import numpy as np
import pytest

import hmm
from asmlip.errors import InputError
from asmlip.evaluation import evaluate
from asmlip.lips import load_lips, read_mouth
from asmlip.synthetic import render_take
from asmlip.systems import Sample, make_system

SYSTEM = make_system("default")
WORDS = ("one", "two")


@pytest.fixture(scope="module")
def mouths(tmp_path_factory):
    path, found = tmp_path_factory.mktemp("clips") / "clip.npy", {}
    for key in [(s, word, take) for s in range(4) for word in WORDS for take in (1, 2)]:
        np.save(path, render_take(*key, frames=25).video)
        found[key] = read_mouth(path)
    return found


@pytest.fixture(scope="module")
def enrolment(mouths):
    return [
        [Sample(SYSTEM.extract_enrolment(mouths[s, w, 1], load_lips()), str(s), w) for w in WORDS]
        for s in range(4)
    ]


def probe(mouth, word=None):
    return Sample(SYSTEM.extract(mouth, load_lips()), word=word)


def scores(enrolment, probes, system=SYSTEM):
    shared = system.train([sample for own in enrolment for sample in own])
    return system.score(shared, [system.enrol({}, own) for own in enrolment], probes)


def test_one_clip_of_one_speaker_tells_them_from_strangers(mouths, enrolment):
    found = scores([enrolment[0][:1]], [probe(mouths[s, "two", 2]) for s in range(4)])[:, 0]
    assert found[0] > max(found[1:]) + 0.1


def test_light_changes_scores_little(mouths, enrolment):
    mouth = mouths[2, "one", 2]
    relit = 255 * (mouth.video / 255) ** 1.5 * np.linspace(0.6, 1.3, 96)
    relit = replace(mouth, video=relit.clip(0, 255).astype(np.uint8))
    plain, other = scores(enrolment, [probe(mouth), probe(relit)])
    assert plain.argmax() == other.argmax() == 2
    assert abs(plain[2] - other[2]) < 0.1


def test_a_score_depends_on_no_other_probe(mouths, enrolment):
    probes = [probe(mouths[s, "one", 2], word) for s, word in enumerate(["one", None, "two", "x"])]
    together = scores(enrolment, probes)
    assert np.array_equal(together, np.vstack([scores(enrolment, [one]) for one in probes]))


def test_a_clip_ten_times_as_long_scores_the_same(mouths, enrolment):
    short = probe(mouths[1, "two", 2])
    once, often = scores(enrolment, [short, Sample(np.tile(short.features, (10, 1)))])
    np.testing.assert_allclose(often, once, atol=0.02)


def test_the_word_counts_only_when_every_speaker_has_it(mouths, enrolment):
    probes = [probe(mouths[0, "two", 2], word) for word in ("two", None)]
    assert not np.array_equal(*scores(enrolment, probes))
    assert np.array_equal(*scores([*enrolment[:3], enrolment[3][:1]], probes))


def test_a_speakers_hmm_gives_the_score(mouths, enrolment):
    system, clip = make_system("default:cohort=no,adapt=no"), probe(mouths[3, "one", 2])
    shared = system.train(enrolment[3])
    model = system.hmms(shared, system.enrol({}, enrolment[3]))[None]
    frames = system.export(shared, clip.features)
    states = hmm.decode(model, frames).states
    correlation = np.mean(np.sum(frames * model.means[states, 0], axis=1))
    assert scores(enrolment[3:], [clip], system)[0, 0] == pytest.approx(correlation, abs=0.02)


def test_a_single_frame_enrols_and_scores(mouths):
    mouth = mouths[0, "one", 1][:1]
    own = [Sample(SYSTEM.extract_enrolment(mouth, load_lips()), "0")]
    assert scores([own], [probe(mouth)])[0, 0] > 0.7


def test_fewer_false_accepts_need_a_higher_threshold():
    assert 0 < SYSTEM.threshold(0.1) < SYSTEM.threshold(0.01) < SYSTEM.threshold(1e-6)


def test_a_file_that_is_no_background_is_refused(tmp_path):
    load_lips().save(tmp_path / "Lips.npz")
    with pytest.raises(InputError, match=r"Lips\.npz: not a background model"):
        make_system(f"default:background={tmp_path / 'Lips.npz'}")


def test_real_speakers_are_named_under_other_light(shared, tmp_path):
    protocol = shared / "protocols/letters-relit.csv"
    result = evaluate(protocol, ["default"], tmp_path, report=False, jobs=1).systems["default"]
    assert result.rank1.value >= 0.99
    assert result.eer.value <= 0.008

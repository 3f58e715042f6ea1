"""The movement and still systems: what each sees, and what it cannot."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from asmlip.errors import InputError
from asmlip.gallery import Gallery
from asmlip.io import read_protocol, write_protocol
from asmlip.lips import Mouth
from asmlip.systems import Sample, make_system
from asmlip.systems.base import by_speaker
from asmlip.systems.movement.dynamics import Dynamics

MOVEMENT = make_system("movement")
EXPERIMENTS = Path(__file__).parents[2] / "experiments"


def mouth_of(contours):
    return Mouth(
        np.zeros((len(contours), 72, 96), np.uint8), contours, np.ones(len(contours)), 1, None
    )


def speak(rng, delay, frames=150):
    """Return contours whose lower lip follows the upper by ``delay`` frames."""
    wave = lfilter([1], [1, -1.2, 0.6], rng.normal(size=frames + 20))
    contours = rng.normal(0, 0.05, (frames, 40, 2))
    contours[:, 1:10, 1] += wave[10:-10, None]
    contours[:, 11:20, 1] += np.roll(wave, delay)[10:-10, None]
    return contours


def clip(contours, speaker=None, word=None):
    return Sample(MOVEMENT.extract(mouth_of(contours), None), speaker, word)


def scores(enrolment, probes, system=MOVEMENT):
    shared = system.train(enrolment)
    models = [system.enrol(shared, clips) for clips in by_speaker(enrolment).values()]
    return system.score(shared, models, probes)


def test_movement_tells_who_leads_and_a_clip_played_backwards_is_the_opposite_person():
    rng, delays = np.random.default_rng(0), (-3, -1, 1, 3)
    enrolment = [clip(speak(rng, delay), str(delay)) for delay in delays for _ in range(3)]
    probes = [speak(rng, delay) for delay in delays]
    assert scores(enrolment, list(map(clip, probes))).argmax(axis=1).tolist() == [0, 1, 2, 3]
    backwards = [clip(contours[::-1]) for contours in probes]
    assert scores(enrolment, backwards).argmax(axis=1).tolist() == [3, 2, 1, 0]


def test_movement_sees_neither_the_lips_shape_nor_how_far_they_move():
    rng = np.random.default_rng(1)
    enrolment = [clip(speak(rng, delay), str(delay), "one") for delay in (-2, 0, 2)]
    contours = speak(rng, 2)
    reshaped = 3 * contours + rng.normal(0, 10, (40, 2))
    plain, other = scores(enrolment, [clip(contours, word="one"), clip(reshaped, word="one")])
    assert_allclose(plain, other, atol=1e-4)


def test_moments_keep_little_of_a_clip_once_it_is_shuffled():
    rng = np.random.default_rng(2)
    contours = speak(rng, 2, frames=60)

    def moments(contours):
        return Dynamics.of(clip(contours).features.astype(float), np.eye(17)).moments()

    shuffled = np.mean([moments(rng.permutation(contours)) for _ in range(50)], axis=0)
    backwards = moments(contours[::-1])
    rhythm = slice(3 * 17 * 17, 3 * 17 * 17 + 5 * 17)
    assert_allclose(backwards[rhythm], -moments(contours)[rhythm], atol=1e-9)
    assert abs(shuffled @ moments(contours)) < 0.25


def test_a_word_counts_only_if_everybody_enrolled_it_and_each_probe_stands_alone():
    rng = np.random.default_rng(3)
    enrolment = [clip(speak(rng, delay, 20), str(delay), "one") for delay in (-2, 0, 2)]
    enrolment.append(clip(speak(rng, 2, 5), "2", "two"))
    contours = speak(rng, 2, 6)
    probes = [clip(contours, word=word) for word in (None, "two", "three", "one")]
    found = scores(enrolment, probes)
    assert_array_equal(found[1:3], found[[0, 0]])
    assert np.isfinite(found).all() and not np.allclose(found[3], found[0])
    assert_array_equal(scores(enrolment, probes[3:]), found[3:])
    assert_array_equal(scores(enrolment, probes[3:], make_system("movement:words=no")), found[:1])


@pytest.mark.parametrize(
    ("contours", "message"),
    [(np.ones((4, 40, 2)), "needs 5 frames, and it has 4"), (np.ones((9, 40, 2)), "never move")],
)
def test_movement_refuses_what_does_not_move(contours, message):
    with pytest.raises(InputError, match=message):
        clip(contours)


def test_still_is_the_default_system_on_the_middle_frame():
    rng = np.random.default_rng(4)
    video = rng.integers(0, 256, (9, 72, 96), dtype=np.uint8)
    mouth = replace(mouth_of(rng.uniform(20, 60, (9, 40, 2))), video=video)
    still, expected = make_system("still"), make_system("default").extract(mouth[4:5], None)
    assert_array_equal(still.extract(mouth, None), expected)
    assert_array_equal(still.extract_enrolment(mouth, None), expected)


@pytest.fixture(scope="module")
def letters(shared):
    """One fold of real people: four letters enrolled, and another take of each as a probe."""
    rows = [row for row in read_protocol(shared / "protocols/letters.csv") if row.fold == "1"]
    people = list(by_speaker(rows))[:5]
    return [row for row in rows if row.speaker in people and row.clip.path.name[1] in "12"]


@pytest.mark.parametrize("system", ["movement", "still"])
def test_a_gallery_ranks_real_people_and_reopens(letters, system, tmp_path):
    gallery, people = Gallery(tmp_path / "people", system=system), list(by_speaker(letters))[:3]
    for name in people:
        gallery.enroll(name, [r.clip for r in letters if (r.speaker, r.role) == (name, "enroll")])
    probes = [r for r in letters if r.speaker in people and (r.role, r.word) == ("test", "B")]
    reopened = Gallery(tmp_path / "people")
    assert [
        found.candidates[0][0] for found in reopened.identify([r.clip for r in probes])
    ] == people


def test_on_real_people_shuffling_and_borrowed_motion_defeat_movement_but_not_still(
    letters, tmp_path, monkeypatch, capsys
):
    write_protocol(tmp_path / "few.csv", letters)
    monkeypatch.syspath_prepend(EXPERIMENTS)
    words = [tmp_path / "few.csv", "--leakage", "few", "--out", tmp_path, "--jobs", 1]
    monkeypatch.setattr(sys, "argv", ["controls.py", *map(str, words)])
    runpy.run_path(str(EXPERIMENTS / "controls.py"), run_name="__main__")
    lines = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()]
    rank1 = {
        tuple(cells[:2]): float(cells[2].split()[0])
        for cells in lines
        if len(cells) == 3 and "/" in cells[2]
    }
    real = next(cells for cells in lines if cells[0] == "few")
    assert min(float(cell.split()[0]) for cell in real[1:]) >= 90
    assert rank1["probes shuffled", "movement"] <= 40  # chance is 20
    assert rank1["all clips shuffled", "movement"] <= 40
    assert rank1["own face, another's motion: probes", "movement"] <= 40
    assert rank1["own face, another's motion: probes", "still"] >= 90

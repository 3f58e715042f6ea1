"""What release 0.1.0 stored still opens whole, and the papers' systems still give its scores."""

import numpy as np
import pytest

import hmm
from asmlip.evaluation import evaluate
from asmlip.gallery import Gallery
from asmlip.io import Clip, read_protocol
from asmlip.lips import load_lips, track

NAMES = ["Ada", "Zoë van der Berg", "007"]


def probes():
    return [row for row in read_protocol("protocol.csv") if row.role == "test"]


@pytest.mark.parametrize("name", ["default", "calibrated", "settings", "asm-ti", "own-lips"])
def test_a_gallery_keeps_its_people_and_ranks_them_first(released, name):
    gallery = Gallery(f"{name}.gallery")
    decisions = gallery.identify([row.clip for row in probes()])
    assert [d.candidates[0][0] for d in decisions] == [row.speaker for row in probes()]
    held = {speaker.name: [clip.word for clip in speaker.clips] for speaker in gallery.speakers()}
    assert held == {speaker: ["one", "four"] for speaker in NAMES}
    assert gallery.enroll("Ada", probes()[0].clip, word="one").added == 1


def test_a_gallery_with_its_own_lip_model_keeps_its_scores_and_calibration(released, expected):
    gallery, before = Gallery("own-lips.gallery"), expected["galleries"]["own-lips"]
    decisions = gallery.identify([row.clip for row in probes()], top=3)
    for decision, scores in zip(decisions, before["scores"], strict=True):
        assert dict(decision.candidates) == pytest.approx(scores, rel=0.02, abs=0.02)
    assert gallery.threshold() == pytest.approx(before["threshold"])


def test_a_lip_model_tracks_as_it_did(released, expected):
    found = track(Clip(released / "1-one-1.npy", view="mouth"), load_lips("own.lips"))
    np.testing.assert_allclose(found.contours, expected["contours"], atol=0.05)


def test_hmm_files_score_as_they_did(released, expected):
    one, two = hmm.load("one-hmm.npz"), hmm.load("two-hmms.npz")
    assert two["tied"] == one
    scores = hmm.score([one, two["Zoë"]], [expected["hmms"]["sequence"]])
    np.testing.assert_allclose(scores, expected["hmms"]["scores"], rtol=1e-9)


def test_the_papers_systems_give_the_same_scores(released, expected):
    options = {"lips": "own.lips", "tracks": "tracks.csv", "report": False, "jobs": 1}
    result = evaluate("protocol.csv", list(expected["scores"]), "out", **options)
    assert len(result.systems) == 14
    for label, scores in expected["scores"].items():
        found = result.systems[label].verification.scores.values
        np.testing.assert_allclose(found, scores, atol=2e-3 * np.ptp(scores), err_msg=label)


@pytest.mark.parametrize("name", ["default", "calibrated", "settings"])
def test_a_default_gallery_moves_to_todays_default_once(released, capsys, name):
    fresh = Gallery("fresh", system="default:words=no" if name == "settings" else None)
    fresh.enroll_list(row for row in read_protocol("protocol.csv") if row.role == "enroll")
    clips = [row.clip for row in probes()]
    for says_so in (True, False):
        decisions = Gallery(f"{name}.gallery").identify(clips)
        assert ("Rebuilding them" in capsys.readouterr().err) == says_so
        assert [decision.speaker for decision in decisions] == [row.speaker for row in probes()]
    expected = [decision.score for decision in fresh.identify(clips)]
    assert [decision.score for decision in decisions] == pytest.approx(expected, rel=0.25)
    assert Gallery(f"{name}.gallery").check().rates.far == (0.05 if name == "calibrated" else 0.01)

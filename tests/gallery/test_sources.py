"""Asking a gallery about arrays, streams, parts of files, lists, and clips of several faces."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest

from asmlip.gallery import Gallery
from asmlip.io import Clip, read_frames, write_video
from asmlip.io.grey import resize
from asmlip.lips import read_mouth, track
from asmlip.lips.tracker import reading
from asmlip.synthetic import render_take


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    gallery = Gallery(tmp_path_factory.mktemp("sources") / "people")
    for speaker, name in enumerate(("Ada", "Bo", "Cy"), 1):
        gallery.enroll(name, [render_take(speaker, word).video for word in ("one", "two")])
    return gallery


@pytest.fixture(scope="module")
def in_turn(tmp_path_factory):
    """A video of Ada for a second, and then of Bo."""
    path = tmp_path_factory.mktemp("turns") / "both.mp4"
    write_video(path, np.vstack([render_take(s, take=2, frames=25).video for s in (1, 2)]))
    return path


def test_a_clip_scores_the_same_however_it_is_handed_over(gallery, tmp_path):
    write_video(path := tmp_path / "a.mp4", render_take(2, take=2).video)
    video = np.array([frame.image for frame in read_frames(path)])
    sources = [path, video, io.BytesIO(path.read_bytes()), Clip(iter(video), fps=25), list(video)]
    decisions = gallery.identify(sources) + gallery.identify(iter(video)) + gallery.identify(video)
    assert {(decision.speaker, round(decision.score, 3)) for decision in decisions} == {
        ("Bo", round(decisions[0].score, 3))
    }


def test_arrays_of_features_are_clips_too(tmp_path):
    rng, gallery = np.random.default_rng(0), Gallery(tmp_path / "people", system="features-ti")
    for level in range(4):
        gallery.enroll(f"p{level}", list(rng.normal(3 * np.eye(4)[level], 1, (3, 60, 4))))
    [decision] = gallery.identify(rng.normal([0, 0, 3, 0], 1, (60, 4)))
    assert decision.candidates[0][0] == "p2"


def test_clips_in_memory_never_touch_the_disk(gallery):
    script = f"""
import os, sys
from asmlip import parallel
from asmlip.gallery import Gallery
from asmlip.synthetic import render_take
gallery, videos = Gallery({str(gallery.path)!r}), [render_take(1, take=2, frames=200).video] * 4
gallery.identify(videos[0]), gallery.timeline(videos[0])
parallel._SECONDS_ALONE = 0
def watch(event, args):
    if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and "pycache" not in str(args[0]):
        print("wrote", args[0])
sys.addaudithook(watch)
print(*(d.speaker for d in gallery.identify(videos)), gallery.timeline(videos[0])[0].label)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "Ada Ada Ada Ada Ada\n", result.stderr


def test_no_command_answers_for_a_mixture_but_each_takes_a_part(gallery, in_turn, cli, tmp_path):
    for command in (("identify",), ("verify", "--speaker", "Bo"), ("enroll", "--speaker", "Bo")):
        result = cli(*command, gallery.path, in_turn)
        assert result.exit_code == 2
        assert "person 1 at 0.0–1.0 s; person 2 at 1.0–2.0 s" in result.stderr
    assert ": Ada (" in cli("identify", gallery.path, in_turn, "--end", 1).stdout
    assert cli("verify", gallery.path, "--speaker", "Bo", in_turn, "--start", 1).exit_code == 0
    assert (
        "1.0 s usable"
        in cli("enroll", tmp_path / "g", "--speaker", "Bo", in_turn, "--start", 1).stdout
    )
    cli("track", in_turn, "--start", 0.4, "--end", 0.8, "--out", tmp_path / "t.csv")
    rows = (tmp_path / "t.csv").read_text().splitlines()[1:]
    assert [int(row.split(",")[1]) for row in rows] == list(range(10, 20))
    assert (
        "before the end" in cli("identify", gallery.path, in_turn, "--start", 1, "--end", 1).stderr
    )


def test_a_list_is_answered_row_by_row_past_a_missing_file(gallery, in_turn, cli, tmp_path):
    rows = f"{in_turn};0;1;Ada\nabsent.mp4;;;Bo\n{in_turn};1;;Ada\n"
    (table := tmp_path / "list.csv").write_text(f"Path;Start;End;Speaker\n{rows}")

    def answers(field, *words):
        result = cli(*words, gallery.path, "--list", table, "--json")
        assert result.exit_code == 2 and "absent.mp4: no such file" in result.stderr
        return [json.loads(line)[field] for line in result.stdout.splitlines()]

    assert answers("speaker", "identify") == ["Ada", None, "Bo"]
    assert answers("accepted", "verify") == [True, False, False]
    assert answers("accepted", "verify", "--speaker", "Bo") == [False, False, True]
    table.write_text(f"path\n{in_turn}\n")
    assert ": Bo (" in cli("identify", gallery.path, "--list", table, "--start", 1).stdout
    assert "line 2: no speaker" in cli("verify", gallery.path, "--list", table).stderr


@pytest.fixture(scope="module")
def beside_a_listener(shared):
    """A small speaker on the right of a large listener."""
    video = np.array([f.image for f in read_frames(shared / "cases/listener-s4-speaker-s5.mp4")])
    small = np.array([resize(picture, 160, 200) for picture in video[..., 360:]])
    return np.dstack([video[..., :360], np.pad(small, [(0, 0), (64, 64), (0, 0)], "edge")])


def test_the_only_one_who_speaks_is_chosen_whatever_their_size(shared, beside_a_listener):
    assert track(shared / "cases/listener-s4-speaker-s5.mp4").contours[..., 0].min() > 360
    assert track(beside_a_listener).contours[..., 0].min() > 360
    chosen, asked = read_mouth(iter(beside_a_listener)), read_mouth(Clip(beside_a_listener, face=2))
    assert np.array_equal(chosen.video, asked.video)


def test_a_long_clip_of_several_faces_is_read_again_to_the_same_mouth(
    beside_a_listener, monkeypatch
):
    video = np.vstack([beside_a_listener, beside_a_listener[::-1]] * 2)
    once = read_mouth(video)
    monkeypatch.setattr(reading, "_SPARE_FRAMES", 0)
    again = read_mouth(video)
    assert np.array_equal(once.video, again.video) and len(once) == 300
    assert np.array_equal(once.fingerprints, again.fingerprints)

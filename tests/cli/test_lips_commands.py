import numpy as np
import pytest
from PIL import Image

from asmlip.io import read_frames, read_landmarks, write_video
from asmlip.lips import load_lips
from asmlip.synthetic import render_take


@pytest.fixture
def clips(tmp_path):
    paths = [tmp_path / folder / "take 1.mp4" for folder in ("Zoë", "王")]
    for speaker, path in enumerate(paths):
        write_video(path, render_take(speaker, frames=12).video)
    return paths


def test_track_writes_landmarks_and_overlays_and_goes_on_after_a_bad_clip(cli, clips, tmp_path):
    (bad := tmp_path / "notes.mp4").write_text("not a video")
    out, overlays = tmp_path / "tracks.csv", tmp_path / "overlays"
    result = cli("track", clips[0], bad, clips[1], "--out", out, "--overlay", overlays)
    assert result.exit_code == 2
    assert "notes.mp4" in result.stderr
    assert result.stdout.count("lips in 12 of 12 frames") == 2
    assert out.read_text(encoding="utf-8-sig").splitlines()[0].endswith("x39,y39,confidence")
    tracks = read_landmarks(out)
    assert list(tracks) == clips
    assert abs(tracks[clips[1]][5] - render_take(1, frames=12).contours[5]).mean() < 2.5
    videos = sorted(overlays.glob("*.mp4"))
    assert [len(list(read_frames(video))) for video in videos] == [12, 12]
    red, green, _ = np.asarray(Image.open(overlays / "contact-sheet.png"), int).T
    assert np.sum(green - red > 100) > 1000


def test_the_contact_sheet_numbers_the_faces_of_a_clip_that_needs_a_choice(cli, shared, tmp_path):
    clip, out = shared / "cases/late-s1-s26.mp4", tmp_path / "tracks.csv"
    result = cli("track", clip, "--out", out, "--overlay", tmp_path)
    assert (result.exit_code, out.exists()) == (2, False)
    assert "--face N" in result.stderr
    red, green, _ = np.asarray(Image.open(tmp_path / "contact-sheet.png"), int).transpose(2, 0, 1)
    # Each face's strip starts with the whole frame, 160 pixels wide, and its number on it.
    first, second = (np.nonzero(strip)[1] for strip in np.split(red - green > 100, 2))
    assert first.max() < 80 < second.min() < second.max() < 160


def test_track_overwrites_neither_a_clip_nor_an_earlier_result_with_nothing(cli, clips, tmp_path):
    content, earlier = clips[0].read_bytes(), tmp_path / "tracks.csv"
    earlier.write_text("corrected by me")
    assert cli("track", *clips, "--out", clips[0]).exit_code == 2
    assert cli("track", "--out", *clips).exit_code == 2
    assert cli("track", tmp_path / "absent.mp4", "--out", earlier).exit_code == 2
    assert (clips[0].read_bytes(), earlier.read_text()) == (content, "corrected by me")


def test_a_track_can_be_trained_on_and_the_model_used(cli, clips, tmp_path):
    tracks, model = tmp_path / "tracks.csv", tmp_path / "my.lips"
    cli("track", *clips, "--out", tracks)
    result = cli("train-lips", tracks, "--out", model, "--examples", 200)
    assert (result.exit_code, result.stdout) == (0, f"{model}: trained on 2 of 2 clips.\n")
    assert "Zoë" in load_lips(model).trained_on
    assert "12 of 12" in cli("track", clips[0], "--lips", model, "--out", tracks).stdout


@pytest.mark.parametrize("figure", ["modes", "profiles"])
def test_plot_draws_three_rows_of_six_different_mouths(cli, tmp_path, figure):
    assert cli("plot", figure, "--out", tmp_path / "figure.png").exit_code == 0
    image = np.asarray(Image.open(tmp_path / "figure.png").convert("L"), float)[40:, 45:]
    rows = [np.array_split(row, 6, axis=1) for row in np.array_split(image, 3)]
    assert min(panel.std() for row in rows for panel in row) > 10
    for above, below in zip(rows[0], rows[2], strict=True):
        assert abs(above[:150] - below[:150]).mean() > 1
    assert "must end in" in cli("plot", figure, "--out", tmp_path / "figure.doc").stderr

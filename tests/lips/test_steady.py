import numpy as np
import pytest
from PIL import Image

from asmlip.errors import InputError
from asmlip.io import Clip, write_video
from asmlip.lips import moving_frames, read_mouth, retrack
from asmlip.lips.shape import as_complex, pose
from asmlip.synthetic import render_take


@pytest.fixture
def mouth_of(tmp_path):
    def read(video, fps=None, **options):
        np.save(tmp_path / "clip.npy", np.asarray(video))
        return read_mouth(Clip(tmp_path / "clip.npy", fps=fps), **options)

    return read


def test_the_window_is_the_same_however_the_camera_was_held(mouth_of, talker):
    video = talker("s3")[0][15:45]
    moved = [Image.fromarray(image).resize((720, 576)).rotate(10, 2) for image in video]
    plain, other = mouth_of(video), mouth_of(moved)
    assert np.corrcoef(plain.video.ravel(), other.video.ravel())[0, 1] > 0.97
    centres, axes = pose(as_complex(other.contours))
    assert abs(axes.mean() - 48) < 1.5
    labelled = np.median(abs(pose(talker("s3")[1][15:45])[1]))
    assert (plain.width, other.width) == pytest.approx((labelled, 2 * labelled), rel=0.05)
    assert abs(centres.mean() - (47.5 + 35.5j)) < 4


def test_ends_are_trimmed_short_gaps_bridged_and_long_ones_cut_out(mouth_of):
    video = render_take(2, frames=60).video.copy()
    video[np.r_[0:4, 10:13, 30:40, 58:60]] = 0
    mouth = mouth_of(video)
    assert len(mouth.video) == 60 - 4 - 10 - 2
    assert mouth.coverage == 41 / 60
    assert np.flatnonzero(mouth.confidence == 0).tolist() == [6, 7, 8]
    assert np.array_equal(mouth.video[8], mouth.video[5])
    assert len(mouth.fingerprints) == 41


def test_any_rate_becomes_25_frames_a_second_and_all_footage_is_fingerprinted(mouth_of):
    mouth = mouth_of(render_take(0, frames=60).video, fps=60)
    assert len(mouth.video) == 25
    assert len(mouth.fingerprints) >= 58


def test_a_long_clip_has_no_seams(mouth_of):
    take = render_take(3, frames=1)
    mouth = mouth_of(
        take.video.repeat(500, axis=0), landmarks=dict.fromkeys(range(500), take.contours[0])
    )
    assert len(mouth.video) == 500
    assert np.ptp(mouth.video, axis=0).max() <= 1


def test_a_gap_in_the_timestamps_is_cut_out_and_not_smoothed_over(shared):
    path = shared / "cases/long-gap.mkv"  # 40 frames, 110 minutes of nothing, and 35 more
    contour = render_take(3, frames=1).contours[0]
    landmarks = {index: contour + (100 if index < 40 else 130) for index in range(75)}
    mouth = read_mouth(path, landmarks=landmarks)
    assert (len(mouth.video), len(mouth.fingerprints), mouth.coverage) == (75, 75, 1)
    assert np.ptp(mouth.contours, axis=0).max() < 0.01


def test_given_landmarks_take_the_trackers_place(mouth_of, lips):
    take = render_take(1)
    mouth = mouth_of(take.video, landmarks=dict(enumerate(take.contours)))
    expected = lips.shape.weights(take.contours, 10)
    np.testing.assert_allclose(lips.shape.weights(mouth.contours, 10), expected, atol=1e-4)
    with pytest.raises(InputError, match="cover none"):
        mouth_of(take.video, landmarks={999: take.contours[0]})


def test_retracking_a_stored_window_finds_the_same_lips(mouth_of, lips):
    mouth = mouth_of(render_take(4).video)
    assert abs(retrack(mouth, lips).contours - mouth.contours).mean() < 0.6


@pytest.mark.parametrize(("noise", "wave"), [(2, 0), (8, 0), (3, 1)])
def test_a_photograph_does_not_move(talker, tmp_path, noise, wave):
    photo, rng = Image.fromarray(talker("s33")[0][30]), np.random.default_rng(0)
    poses = (
        photo.rotate(4 * wave * np.sin(k / 5), 2, translate=(wave * k / 3, 0)) for k in range(40)
    )
    frames = ((image + rng.normal(0, noise, (288, 360))).clip(0, 255) for image in poses)
    write_video(tmp_path / "photo.mp4", (frame.astype(np.uint8) for frame in frames))
    assert not moving_frames(read_mouth(tmp_path / "photo.mp4")).any()


def test_speech_moves_and_a_long_pause_does_not(mouth_of, talker):
    video = talker("s1")[0]
    moving = moving_frames(mouth_of(np.concatenate([video, video[-1:].repeat(50, axis=0)])))
    assert moving[25:50].all()
    assert not moving[85:].any()


def test_every_spoken_letter_moves(shared):
    for clip in sorted((shared / "data/avletters").glob("E2_*")):
        assert moving_frames(read_mouth(clip)).mean() > 0.7, clip


def test_lips_that_barely_part_in_few_frames_move(shared):
    for name in ("e004", "e008", "e012"):
        clip = Clip(shared / f"data/essex/{name}.mp4", start=0.4)
        assert moving_frames(read_mouth(clip)).all(), name

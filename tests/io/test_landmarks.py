import numpy as np
import pytest

from asmlip.errors import InputError
from asmlip.io import read_landmarks, write_landmarks


def ellipses(outer, inner):
    """A mouth centred on (50, 40), each loop running from the left over the top."""
    turns = [np.linspace(0, 2 * np.pi, count, endpoint=False) for count in (outer, inner)]
    loops = [
        (-a * np.cos(t), -b * np.sin(t)) for t, a, b in zip(turns, (25, 20), (12, 4), strict=True)
    ]
    return np.hstack(loops).T + np.array([50, 40])


MOUTH = ellipses(20, 20)


@pytest.fixture
def save(tmp_path):
    (tmp_path / "a.mp4").touch()

    def write(shapes, indices=None):
        indices = np.arange(len(shapes)) if indices is None else np.array(indices)
        track = (tmp_path / "a.mp4", indices, np.array(shapes), np.zeros(len(shapes)))
        write_landmarks(tmp_path / "out/t.csv", [track])
        return tmp_path / "out/t.csv"

    return write


def save_pts(path, mouth):
    points = np.r_[np.zeros((48, 2)), mouth] + 1
    lines = "".join(f"{x} {y}\r\n" for x, y in points)
    path.write_text(f"version: 1\r\nn_points:  68\r\n{{\r\n{lines}}}")


def test_a_track_reads_back_with_each_frame_once(save, tmp_path):
    path = save([MOUTH, MOUTH, MOUTH + 1], [3, 3, 7])
    assert [line[:11] for line in path.read_text().splitlines()[1:]] == [
        "../a.mp4,3,",
        "../a.mp4,7,",
    ]
    frames = read_landmarks(path)[tmp_path / "a.mp4"]
    assert list(frames) == [3, 7]
    assert frames[7] == pytest.approx(MOUTH + 1, abs=0.006)


def test_a_track_corrected_in_a_spreadsheet_is_read(save, tmp_path):
    path = save([MOUTH] * 2)
    header, doubted, other = path.read_text().replace(",", ";").replace(".", ",").splitlines()
    text = [header.upper(), doubted, other.rpartition(";")[0] + ";", "../a.mp4;2" + ";" * 81]
    path.write_text("\r\n".join(text).replace(",,/a,", "..\\a."), encoding="utf-16")
    frames = read_landmarks(path)[tmp_path / "a.mp4"]
    assert list(frames) == [0, 1]
    assert frames[0] == pytest.approx(MOUTH, abs=0.006)


def test_every_bad_shape_is_named(save):
    holed = np.where(np.arange(40)[:, None] == 5, np.nan, MOUTH)
    path = save([MOUTH * 0, MOUTH * (1, 0), MOUTH / 100, MOUTH * (1, -1), holed, MOUTH])
    with pytest.raises(InputError) as caught:
        read_landmarks(path)
    causes = ("corners coincide", "is a line", "in pixels", "over the top", "missing")
    for line, (message, cause) in enumerate(
        zip(str(caught.value).splitlines()[1:], causes, strict=True)
    ):
        assert f"line {line + 2}: ../a.mp4, frame {line}" in message
        assert cause in message


def test_conflicting_rows_are_refused(save):
    path = save([MOUTH, MOUTH + 1])
    path.write_text(path.read_text().replace("a.mp4,1,", "a.mp4,0,"))
    with pytest.raises(InputError, match=r"line 3.*already has other points"):
        read_landmarks(path)


def test_pts_counts_from_one_and_is_resampled_on_the_contour(tmp_path):
    save_pts(tmp_path / "face.PTS", ellipses(12, 8))
    (tmp_path / "face.JPG").touch()
    points = read_landmarks(tmp_path / "face.PTS")[tmp_path / "face.JPG"][0]
    assert points[::5] == pytest.approx(MOUTH[::5], abs=0.01)
    assert np.hypot(*((points[:20] - (50, 40)) / (25, 12)).T) == pytest.approx(1, abs=0.03)
    assert read_landmarks(tmp_path).keys() == {tmp_path / "face.JPG"}


def test_bad_pts_files_are_all_named(tmp_path):
    save_pts(tmp_path / "a.pts", ellipses(12, 8))
    save_pts(tmp_path / "b.pts", np.zeros((20, 2)))
    save_pts(tmp_path / "c.pts", ellipses(12, 7))
    with pytest.raises(
        InputError, match=r"(?s)a.pts: no image.*b.pts.*degenerate.*c.pts.*67 points"
    ):
        read_landmarks(tmp_path)


def test_resampled_mouths_are_spaced_like_the_shipped_models(shared):
    def across(name):
        clips = read_landmarks(shared / "data" / name / "landmarks.csv").values()
        shapes = np.array([shape for frames in clips for shape in frames.values()]) @ (1, 1j)
        return ((shapes - shapes[:, :1]) / (shapes[:, 10:11] - shapes[:, :1])).real.mean(axis=0)

    helen, ours = across("helen-mouths"), across("faces")
    assert helen[:20] == pytest.approx(ours[:20], abs=0.015)
    assert helen[20:] == pytest.approx(ours[20:], abs=0.05)  # iBUG's inner corners lie further in

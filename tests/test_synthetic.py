import numpy as np
from scipy.ndimage import map_coordinates

from asmlip.io import read_frames
from asmlip.lips import track
from asmlip.synthetic import render_take, write_corpus


def test_the_seed_fixes_a_take_and_nothing_else_repeats():
    takes = [render_take(1), render_take(2), render_take(1, take=2), render_take(1, seed=1)]
    assert np.array_equal(render_take(1).video, takes[0].video)
    assert len({take.video[0].tobytes() for take in takes}) == 4


def test_a_long_take_keeps_talking():
    take = render_take(3, "four", frames=80)
    assert (take.video.shape, take.contours.shape) == ((80, 75, 100), (80, 40, 2))
    assert np.ptp(take.contours[-20:, 35, 1] - take.contours[-20:, 25, 1]) > 4


def test_the_true_contours_lie_on_the_drawn_lips():
    for speaker in range(1, 7):
        take = render_take(speaker)
        closed, contour = take.video[0].astype(float), take.contours[0]
        seam, lip = contour[[23, 25, 27]], (contour[[17, 15, 13]] + contour[[37, 35, 33]]) / 2
        dark, light = (map_coordinates(closed, p.T[::-1], order=1).mean() for p in (seam, lip))
        assert dark < 0.7 * light


def test_the_tracker_follows_the_written_corpus(tmp_path):
    rows = write_corpus(tmp_path, speakers=3, words=["one"], jobs=1)
    assert [(row.id, row.role) for row in rows][2:4] == [
        ("s03/one/1", "enroll"),
        ("s01/one/2", "test"),
    ]
    for speaker, row in enumerate(rows[:3], 1):
        truth, found = render_take(speaker), track(row.clip)
        assert np.abs([f.image for f in read_frames(row.clip)] - 1.0 * truth.video).mean() < 3
        assert found.coverage == 1
        assert np.linalg.norm(found.contours - truth.contours, axis=2).mean() < 1.5

import itertools
import math

import numpy as np
import pytest
from skimage.feature import local_binary_pattern

from asmlip.errors import InputError
from asmlip.texture import top_codes, top_histograms
from asmlip.texture.histograms import spans


def ring_level(plane, row, column, angle, radius, unit):
    """A ring point's grey level, with weights rounded to 1/unit, or unrounded."""
    down, along = round(-radius * math.sin(angle), 9), round(radius * math.cos(angle), 9)
    rows = [(math.floor(down), 1 - down % 1), (math.ceil(down), down % 1)]
    columns = [(math.floor(along), 1 - along % 1), (math.ceil(along), along % 1)]
    levels = [int(plane[row + i, column + j]) for i, _ in rows for j, _ in columns]
    weights = [u * v for _, u in rows for _, v in columns]
    if unit:
        weights = [round(unit * weight) for weight in weights]
        weights[weights.index(max(weights))] += unit - sum(weights)
    return round(sum(w * g for w, g in zip(weights, levels, strict=True)) / (unit or 1), 9)


def naive_codes(volume, code="locp", points=8, radius=3, unit=2**14):
    m = math.ceil(radius)
    padded = np.pad(volume, ((m, m), (0, 0), (0, 0)), "edge")
    codes = np.zeros((len(volume), 3, volume.shape[1] - 2 * m, volume.shape[2] - 2 * m), int)
    for index in np.ndindex(codes.shape):
        t, y, x = index[0] + m, index[2] + m, index[3] + m
        plane, row, column = [(padded[t], y, x), (padded[:, y], t, x), (padded[..., x], t, y)][
            index[1]
        ]
        g = [int(plane[row, column])]
        for p in range(points):
            g.append(ring_level(plane, row, column, 2 * math.pi * p / points, radius, unit))
        bit = 0
        for p in range(points):
            if code == "lbp":
                bit = int(g[p + 1] >= g[0])
            elif g[p + 1] != g[p]:
                bit = int(g[p + 1] > g[p])
            codes[index] += bit * 2**p
    return codes


def noise(shape, levels=256):
    return np.random.default_rng(0).integers(0, levels, shape, dtype=np.uint8)


@pytest.mark.parametrize("code", ["locp", "lbp"])
@pytest.mark.parametrize("levels", [2, 256])
@pytest.mark.parametrize(("points", "radius"), [(8, 3), (4, 1), (5, 1.5), (12, 2)])
def test_codes_equal_a_per_pixel_loop(code, levels, points, radius):
    volume = noise((4, 10, 15), levels)
    codes = top_codes(volume, code=code, points=points, radius=radius)
    np.testing.assert_array_equal(codes, naive_codes(volume, code, points, radius))


def test_integer_weights_change_almost_no_code():
    volume = noise((8, 16, 20))
    assert np.mean(top_codes(volume) != naive_codes(volume, unit=None)) < 1e-3


def test_flat_video_ties_at_every_grey_level():
    for level in range(256):
        volume = np.full((2, 9, 30), level, np.uint8)
        assert not top_codes(volume).any()
        assert (top_codes(volume, code="lbp") == 255).all()


def test_a_tie_repeats_the_bit_before_it():
    frame = np.array([[0, 9, 0], [2, 5, 9], [0, 2, 0]], np.uint8)  # the chain is 5, 9, 9, 2, 2
    assert top_codes(frame[None], points=4, radius=1)[0, 0, 0, 0] == 0b0011


def test_lbp_agrees_with_scikit_image_on_each_plane():
    volume = noise((20, 21, 22))
    codes = top_codes(volume, code="lbp")[3:-3]
    for axis in range(3):
        slices = [local_binary_pattern(plane, 8, 3) for plane in np.moveaxis(volume, axis, 0)]
        assert np.mean(np.stack(slices, axis)[3:-3, 3:-3, 3:-3] != codes[:, axis]) < 1e-3


def test_codes_ignore_gain_and_offset():
    volume = noise((5, 20, 20), 60)
    np.testing.assert_array_equal(top_codes(volume), top_codes(3 * volume + 40))


@pytest.mark.parametrize("frames", [1, 2, 11])
@pytest.mark.parametrize(("grid", "overlap"), [((5, 5, 3), 0.7), ((5, 1, 3), 0.5), ((2, 3, 4), 0)])
def test_histograms_count_the_codes_of_each_block(frames, grid, overlap):
    volume = noise((frames, 61, 51)).transpose(0, 2, 1)
    codes = top_codes(volume)
    axes = [spans(n, k, overlap) for n, k in zip((frames, 45, 55), grid[::-1], strict=True)]
    expected = [
        np.hstack([np.bincount(codes[a:b, p, c:d, e:f].ravel(), minlength=256) for p in range(3)])
        for (a, b), (c, d), (e, f) in itertools.product(*axes)
    ]
    histograms = top_histograms(volume, grid=grid, overlap=overlap)
    np.testing.assert_array_equal(histograms, expected)
    assert histograms.sum(axis=1).all()


def test_blocks_cover_the_axis_with_the_given_overlap():
    assert spans(160, 3, 0.7).tolist() == [[0, 100], [30, 130], [60, 160]]


@pytest.mark.parametrize(
    "setting",
    [
        {"code": "ltp"},
        {"points": 1},
        {"points": 32},
        {"points": 7.5},
        {"radius": 0},
        {"radius": 26},
        {"radius": math.nan},
        {"grid": (5, 3)},
        {"grid": (0, 5, 3)},
        {"grid": (56, 1, 1)},
        {"grid": (5, 5, 10**9)},
        {"overlap": 1},
        {"overlap": -0.1},
    ],
    ids=str,
)
def test_an_impossible_setting_is_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        top_histograms(noise((3, 51, 61)), **setting)


@pytest.mark.parametrize("volume", [np.zeros((3, 51, 61)), noise((51, 61)), noise((0, 51, 61))])
def test_only_a_grey_volume_is_taken(volume):
    with pytest.raises(InputError, match="uint8"):
        top_histograms(volume)

import numpy as np
import pytest

from asmlip.errors import InputError
from asmlip.lips import track, train_lips
from asmlip.lips.sampling import grid, sample
from asmlip.lips.training import augment
from asmlip.lips.training.optimiser import orthogonalised
from asmlip.synthetic import render_take


def labelled(folder, speakers, raise_by=0.0):
    landmarks = {}
    for speaker in speakers:
        take, path = render_take(speaker), folder / f"p{speaker}" / "clip.npy"
        path.parent.mkdir(exist_ok=True)
        np.save(path, take.video)
        contours = take.contours.copy()
        contours[:, 2:9, 1] -= raise_by
        landmarks[path] = dict(enumerate(contours))
    return landmarks


def miss(lips, landmarks):
    """Return the mean offset of the tracked points from the labels, for each point."""
    offsets = [
        track(path, lips).contours - list(labels.values()) for path, labels in landmarks.items()
    ]
    return np.vstack(offsets)


def test_a_model_from_scratch_finds_new_peoples_lips(tmp_path):
    lips = train_lips(labelled(tmp_path, range(10)), base=None, examples=2500, jobs=1)
    assert lips.trained_on == tuple(f"p{k}" for k in range(10))
    assert np.linalg.norm(miss(lips, labelled(tmp_path, [20, 21])), axis=-1).mean() < 3.5


def test_corrections_are_learned_and_the_same_seed_gives_the_same_model(tmp_path, lips):
    corrected = labelled(tmp_path, [0], raise_by=5)
    first, second = (train_lips(corrected, base=lips, examples=600, jobs=1) for _ in range(2))
    assert first.digest == second.digest
    assert {"p0", "s1"} <= set(first.trained_on)
    before, after = (miss(model, corrected)[:, 2:9, 1].mean() for model in (lips, first))
    assert abs(after) < 0.6 * abs(before)


def test_labels_that_do_not_fit_their_clip_are_named(tmp_path, lips):
    ((path, labels),) = labelled(tmp_path, [0]).items()
    with pytest.raises(InputError, match=r"clip\.npy: frame 500 has landmarks"):
        train_lips({path: {500: labels[0]}}, base=lips)
    with pytest.raises(InputError, match=r"clip\.npy: frame 0's landmarks lie outside"):
        train_lips({path: {0: labels[0] + 500}}, base=lips)


def test_an_orthogonal_step_keeps_the_directions_and_makes_their_lengths_equal():
    matrix = np.random.default_rng(0).normal(size=(30, 8)) * np.arange(1, 9)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(orthogonalised(matrix), left @ right, atol=1e-3)


def test_a_varied_contour_stays_on_the_lips(lips):
    """The source is dark inside its outer contour, so every variant must be too."""
    from matplotlib.path import Path

    shape, places = lips.shape.mean, grid(*augment.SOURCE_SIZE) / augment.SOURCE_WIDTH
    outline = Path(np.c_[shape.real, shape.imag][:20])
    inside = outline.contains_points(np.c_[places.real.ravel(), places.imag.ravel()])
    source = np.where(inside, 30, 200).astype(np.uint8).reshape(places.shape)
    rng, steps = np.random.default_rng(0), []
    for _ in range(40):
        image, contour = augment.vary(source, shape, rng)
        within, beyond = sample(image[None], (contour[13:18] + np.array([[-1.5j], [1.5j]]))[None])[
            0
        ]
        steps.append(beyond.mean() / within.mean())
    assert np.percentile(steps, 20) > 1.5

"""Training a lip model from labelled frames."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io import Clip, Landmarks, read_frames
from asmlip.lips.crop import around
from asmlip.lips.model import LipModel
from asmlip.lips.pca import PCA, fit_pca
from asmlip.lips.profiles import sample_profiles, standardise
from asmlip.lips.sampling import middle
from asmlip.lips.shape import (
    MIRRORED,
    as_complex,
    as_pairs,
    fit_shape_model,
    from_rows,
    normalise,
    pose,
)
from asmlip.lips.tracker.network import random_layers
from asmlip.lips.tracker.stages import CONFIDENCE_SHAPES, STAGES
from asmlip.lips.training import augment
from asmlip.lips.training.confidence import train_confidence
from asmlip.lips.training.search import Examples, train_search
from asmlip.parallel import parallel_map

_FRAMES_A_CLIP, _FEWEST_FRAMES, _MOST_FRAMES = 40, 2_000, 20_000
_MISSES = 16  # crops of each clip that show no mouth
_PROFILE_MODES = 40
_PASSES = 14
_CHUNK = 500


@dataclass(frozen=True)
class _Source:
    """What is kept of one clip."""

    crops: Array  # (N, H, W) level crops round the mouth
    shapes: Array  # (N, 40) normalised contours
    elsewhere: Array  # (M, H, W) crops that miss the mouth


def train_lips(
    landmarks: Landmarks,
    *,
    base: LipModel | None,
    examples: int | None = None,
    speakers: Sequence[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    skipped: Callable[[InputError], None] | None = None,
) -> LipModel:
    """Return a lip model trained on labelled frames, as `read_landmarks` gives them.

    Training goes on from ``base``, such as ``load_lips()``. With None it starts from nothing,
    which needs a hundred people or so to work on strangers. ``examples`` is the number of
    randomly varied pictures to learn from. ``speakers`` names who is in the clips, for reports
    to flag; the default is the clips' folders' names. A clip that cannot be read is passed to
    ``skipped``, or else raises.
    """
    if examples is None:
        examples = min(100 * len(landmarks), 20_000) + (2_000 if base else 8_000)
    if examples < 100:
        raise InputError(f"Training needs at least 100 examples, not {examples}.")
    clips = max(len(landmarks), 1)
    most = max(min(_FRAMES_A_CLIP, _MOST_FRAMES // clips), _FEWEST_FRAMES // clips, 1)
    read = partial(_read_source, most=most, seed=seed)
    sources = []
    for source in parallel_map(read, landmarks.items(), jobs=jobs, label="Reading"):
        if isinstance(source, _Source):
            sources.append(source)
        elif skipped is None:
            raise source
        else:
            skipped(source)
    if not sources:
        raise InputError("There is no labelled frame to train on.")

    rng = np.random.default_rng(seed)
    varied = _vary_all(sources, examples, rng, jobs)
    # Every clip counts alike, so that a few long videos do not outweigh many people's stills.
    chosen = [(source, rng.integers(len(source.crops), size=8)) for source in sources]
    shapes = np.concatenate([source.shapes[frames] for source, frames in chosen])
    shapes = np.vstack([shapes, -shapes[:, MIRRORED].conj()])
    distorted = varied.contours[:20_000]
    shown = np.flatnonzero(varied.has_mouth)[:10_000]
    profiles = standardise(sample_profiles(varied.images[shown], as_pairs(varied.contours[shown])))
    if base:
        shapes = np.vstack([shapes, from_rows(_draw(base.shape.pca, max(len(shapes), 2000), rng))])
        distorted = np.vstack([distorted, shapes])
        profiles = np.vstack([profiles, _draw(base.profiles, len(profiles), rng)])
        *search, confidence = copy.deepcopy([*base.search, base.confidence])
    else:
        search = [random_layers(stage.layer_shapes, rng) for stage in STAGES]
        confidence = random_layers(CONFIDENCE_SHAPES, rng)
    model = fit_shape_model(shapes, distorted)
    passes, rate = (5, 4e-4) if base else (_PASSES, 2e-3)
    train_search(search, model, varied, passes, rate, seed)
    train_confidence(confidence, search, model, varied, rate / 4 if base else rate, seed)

    names = [path.parent.name for path in landmarks] if speakers is None else speakers
    trained_on = tuple(sorted({*names, *(base.trained_on if base else ())}))
    lips = LipModel(model, fit_pca(profiles, _PROFILE_MODES), tuple(search), confidence, trained_on)
    return LipModel.from_arrays(lips.to_arrays())  # rounded as its file will be


def _draw(model: PCA, count: int, rng: np.random.Generator) -> Array:
    """Return random rows from a model, which stand in for the data that it was fitted to."""
    return model.rows(rng.standard_normal((count, len(model.modes))) * model.deviations)


def _read_source(item: tuple[Path, dict[int, Array]], most: int, seed: int) -> _Source | InputError:
    path, labels = item
    rng = np.random.default_rng(
        [seed, *as_pairs(as_complex(labels[min(labels)])).view(np.uint32)[0]]
    )
    indices = np.array(sorted(labels))
    shapes = normalise(as_complex(np.array([labels[index] for index in indices])))
    # Most of a video is a closed mouth, so unusual shapes are likelier to be kept.
    novelty = (
        np.abs(shapes - np.median(shapes.real, 0) - 1j * np.median(shapes.imag, 0)).mean(1) + 0.003
    )
    wanted = set(rng.choice(indices, min(most, len(indices)), False, novelty / novelty.sum()))
    crops, kept, elsewhere = [], [], list[Array]()
    try:
        for frame in read_frames(Clip(path)):
            if frame.index not in wanted:
                continue
            points = as_complex(labels[frame.index])
            centre, axis = (value.item() for value in pose(points))
            height, width = frame.image.shape
            if not (0 <= centre.real < width and 0 <= centre.imag < height):
                raise InputError(
                    f"{path}: frame {frame.index}'s landmarks lie outside "
                    f"its {width}×{height} pixels."
                )
            crops.append(_level(frame.image, centre, axis, augment.SOURCE_SIZE))
            kept.append(normalise(points))
            while len(elsewhere) < _MISSES:
                size = rng.lognormal(0.1, 0.5)
                miss = complex(
                    rng.uniform(-1.5, 1.5), rng.choice([-1, -1, 1]) * rng.uniform(1.2, 2.8)
                )
                place = centre + axis * miss * max(size, 1)
                elsewhere.append(_level(frame.image, place, axis * size, augment.SIZE))
            if len(crops) == len(wanted):
                return _Source(np.array(crops), np.array(kept), np.array(elsewhere))
        raise InputError(f"{path}: frame {max(wanted)} has landmarks, but the clip ends before it.")
    except InputError as error:
        return error


def _level(image: Array, centre: complex, axis: complex, size: tuple[int, int]) -> Array:
    crop = around([image], centre, abs(axis))
    return crop.window(np.array(centre), axis / augment.SOURCE_WIDTH, size)


def _vary_all(
    sources: Sequence[_Source], count: int, rng: np.random.Generator, jobs: int | None
) -> Examples:
    tasks = []
    for first in range(0, count, _CHUNK):
        drawn = [sources[k] for k in rng.integers(len(sources), size=min(_CHUNK, count - first))]
        picks = [
            (source, rng.integers(len(source.crops)), rng.integers(_MISSES)) for source in drawn
        ]
        pictures = [(s.crops[k], s.shapes[k], s.elsewhere[j]) for s, k, j in picks]
        tasks.append((pictures, int(rng.integers(2**32))))
    parts = parallel_map(_vary, tasks, jobs=jobs, label="Varying")
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _vary(task: tuple[list[tuple[Array, Array, Array]], int]) -> tuple[Array, Array, Array]:
    pictures, seed = task
    rng = np.random.default_rng(seed)
    has_mouth = np.arange(len(pictures)) % 6 != 5
    images, contours = [], []
    for (crop, shape, elsewhere), shown in zip(pictures, has_mouth, strict=True):
        if shown:
            image, contour = augment.vary(crop, shape, rng)
        else:
            image = augment.no_mouth(elsewhere, rng)
            contour = middle(augment.SIZE) + rng.uniform(36, 54) * shape
        images.append(image)
        contours.append(contour)
    return np.array(images), np.array(contours, np.complex64), has_mouth

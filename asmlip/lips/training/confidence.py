"""Training the confidence network, which tells a good fit from the best found elsewhere."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.shape import ShapeModel, pose
from asmlip.lips.tracker.network import Adam, Layers, activations, gradients, probability
from asmlip.lips.tracker.stages import run_stages
from asmlip.lips.training.augment import clouds
from asmlip.lips.training.search import BATCH, FEWEST_STEPS, Examples, shake


def train_confidence(
    network: Layers,
    search: list[Layers],
    model: ShapeModel,
    examples: Examples,
    rate: float,
    seed: int,
) -> None:
    """Train ``network`` in place, then again with fresh fits to nothing that still fooled it."""
    rng = np.random.default_rng(seed)

    def fits(
        examples: Examples, pictures: Array, tries: int, spread: float
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the inputs for fits from the best of some starts, and how good they are."""
        for which in np.array_split(pictures, len(pictures) // BATCH + 1):
            truth = examples.contours[which]
            starts = shake(truth.repeat(tries, axis=0), rng, spread)
            step = run_stages([0], search, model, examples.images, which.repeat(tries), starts)
            best = step.verdict.reshape(-1, tries).argmax(axis=1) + tries * np.arange(len(which))
            stages = [[0, 1, 2, 3, 3], [1, 2, 3]][rng.integers(2)]  # as searched, or as tracked
            step = run_stages(stages, search, model, examples.images, which, step.points[best])
            error = np.abs((step.points - truth) / pose(truth)[1]).mean(axis=1)
            good = examples.has_mouth[which] * np.clip((0.17 - error) / 0.12, 0, 1)
            yield step.seen.astype(np.float16), good.astype(np.float32)

    empty = np.flatnonzero(~examples.has_mouth)
    mouths = np.flatnonzero(examples.has_mouth)[: 3 * len(empty)]
    # The search needs no lesson in clouds, but the profile model explains them well.
    some = empty[::3]
    sky = Examples(np.array([clouds(rng) for _ in some]), examples.contours[some], some < 0)
    everywhere = np.arange(len(some))
    cases = [
        *fits(examples, mouths, 1, 0.15),
        *fits(examples, mouths[::3], 1, 0.5),
        *fits(examples, np.tile(empty, 2), 8, 0.45),
        *fits(sky, everywhere, 8, 0.45),
    ]
    _learn(network, cases, rate, rng)
    fresh = fits(examples, np.tile(empty, 4), 6, 0.5), fits(sky, np.tile(everywhere, 4), 6, 0.5)
    for seen, good in chain(*fresh):
        fooled = probability(activations(network, seen.astype(np.float32))[-1][:, 0]) > 0.03
        cases += [(seen[fooled], good[fooled])] * 3
    _learn(network, cases, rate / 2, rng)


def _learn(
    network: Layers, cases: list[tuple[Array, Array]], rate: float, rng: np.random.Generator
) -> None:
    inputs, wanted = map(np.concatenate, zip(*cases, strict=True))
    steps = max(4 * len(inputs) // BATCH, FEWEST_STEPS)
    optimiser = Adam(network, rate, steps)
    for _ in range(steps):
        batch = rng.integers(len(inputs), size=BATCH)
        kept = rng.random((BATCH, inputs.shape[1]), np.float32) > 0.2  # dropout
        values = activations(network, inputs[batch] * (kept / np.float32(0.8)))
        slope = (probability(values[-1]) - wanted[batch, None]) / BATCH
        optimiser.step(gradients(network, values, slope))

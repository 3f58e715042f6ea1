"""A small fully connected network: one step of the search is one of these."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from asmlip.arrays import Array

Layers: TypeAlias = Sequence[Array]
"""Each layer is (inputs + 1, outputs) float32 weights, the last row being the bias."""


def activations(layers: Layers, inputs: Array) -> list[Array]:
    """Return the inputs and each layer's outputs; all but the last are rectified."""
    values = [inputs]
    for depth, layer in enumerate(layers, 1):
        output = (layer[:-1].T @ values[-1].T).T  # for few rows, BLAS is quicker this way round
        output += layer[-1]
        values.append(output if depth == len(layers) else np.maximum(output, 0, out=output))
    return values


def probability(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def random_layers(shapes: Iterable[tuple[int, int]], rng: np.random.Generator) -> list[Array]:
    """Return an untrained network."""
    return [rng.standard_normal(shape, np.float32) * shape[0] ** -0.5 for shape in shapes]


def gradients(layers: Layers, values: Sequence[Array], output_gradient: Array) -> list[Array]:
    """Back-propagate a loss's gradient at the outputs to every layer's weights."""
    found, error = [], output_gradient
    for depth in reversed(range(len(layers))):
        gradient = np.empty_like(layers[depth])
        np.matmul(values[depth].T, error, out=gradient[:-1])
        gradient[-1] = error.sum(axis=0)
        found.append(gradient)
        if depth:
            error = (error @ layers[depth][:-1].T) * (values[depth] > 0)
    return found[::-1]


class Adam:
    """Kingma and Ba's optimiser with weight decay. It changes ``layers`` in place.

    The learning rate rises to ``rate``, then falls to nothing by the last of ``steps``.
    """

    def __init__(self, layers: Layers, rate: float, steps: int) -> None:
        self._rate, self._last = rate, steps
        self._state = [(layer, np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
        self._steps = 0

    def step(self, gradients: Iterable[Array]) -> None:
        rate = self._rate * min((self._steps + 1) / 30, 1 - self._steps / self._last)
        self._steps += 1
        unbiased = rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for (layer, mean, power), gradient in zip(self._state, gradients, strict=True):
            gradient += 1e-12  # a dead unit's averages would sink into slow subnormal numbers
            mean += 0.1 * (gradient - mean)
            power += 0.01 * (gradient * gradient - power)
            layer *= 1 - 0.05 * rate
            layer -= unbiased * mean / (np.sqrt(power) + 1e-8)

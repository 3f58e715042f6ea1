"""A small fully connected network: one step of the search is one of these."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from asmlip.arrays import Array

Layers: TypeAlias = Sequence[Array]
"""Each layer is (inputs + 1, outputs) float32 weights, the last row being the bias."""


def activations(layers: Layers, inputs: Array) -> list[Array]:
    """Return the inputs and each layer's outputs; all but the last are rectified."""
    values = [inputs]
    for depth, layer in enumerate(layers, 1):
        output = values[-1] @ layer[:-1]
        output += layer[-1]
        values.append(output if depth == len(layers) else np.maximum(output, 0, out=output))
    return values


def probability(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def layer_shapes(sizes: Iterable[int]) -> list[tuple[int, int]]:
    """Return the layers' shapes, from the numbers of inputs, of hidden units and of outputs."""
    return [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]


def random_layers(sizes: Iterable[int], rng: np.random.Generator) -> list[Array]:
    """Return an untrained network."""
    shapes = layer_shapes(sizes)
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

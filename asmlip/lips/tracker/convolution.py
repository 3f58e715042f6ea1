"""A small convolutional network without padding, run as matrix products."""

from dataclasses import dataclass

import numpy as np

from asmlip.arrays import Array, Arrays
from hmm.compiling import kernel

_CHUNK = 40_000  # numbers unfolded at a time, which fit in the processor's cache


@dataclass(frozen=True)
class Convolution:
    """One layer. Its inputs are ordered by row, column and channel."""

    weights: Array  # (size × size × channels + 1, outputs) float32, the last row being the bias
    size: int
    stride: int


@kernel(fastmath=True)
def _unfold(values: Array, size: int, stride: int, first: int, floor: float, out: Array) -> None:
    """Copy the patch under each output into ``out``, from output row ``first`` on.

    Values are raised to ``floor``, which rectifies them at no cost.
    """
    _, height, width, channels = values.shape
    rows, run = (height - size) // stride + 1, np.uint64(size * channels)
    source, target = values.reshape(-1), out.reshape(-1)
    least = np.float32(floor)
    written = np.uint64(0)  # unsigned indices spare numba its test for negative ones
    for line in range(first, first + len(out)):
        top = line // rows * height + line % rows * stride
        for column in range(out.shape[1]):
            for i in range(size):
                start = np.uint64(((top + i) * width + column * stride) * channels)
                for k in range(run):
                    target[written + k] = max(source[start + k], least)
                written += run
            target[written] = 1
            written += np.uint64(1)


def convolve(layers: tuple[Convolution, ...], images: Array) -> Array:
    """Return the (N, rows, columns, outputs) result for (N, H, W) or (N, H, W, C) images.

    All layers but the last are rectified.
    """
    values = np.ascontiguousarray(images if images.ndim == 4 else images[..., None], np.float32)
    floor = -1e30
    for layer in layers:
        inputs, outputs = layer.weights.shape
        rows, columns = ((side - layer.size) // layer.stride + 1 for side in values.shape[1:3])
        result = np.empty((len(values) * rows, columns, outputs), np.float32)
        lines = min(max(_CHUNK // (columns * inputs), 1), len(result))
        patches = np.empty((lines, columns, inputs), np.float32)
        for first in range(0, len(result), lines):
            part = result[first : first + lines].reshape(-1, outputs)
            unfolded = patches[: len(part) // columns]
            _unfold(values, layer.size, layer.stride, first, floor, unfolded)
            np.matmul(unfolded.reshape(-1, inputs), layer.weights, out=part)
        values, floor = result.reshape(len(values), rows, columns, outputs), 0.0
    return values


def arrays_of(layers: tuple[Convolution, ...], name: str) -> dict[str, Array]:
    """Return a network as named arrays, for a file."""
    layout = np.array([(layer.size, layer.stride) for layer in layers])
    return {name: layout} | {f"{name}_{k}": layer.weights for k, layer in enumerate(layers)}


def layers_from(arrays: Arrays, name: str) -> tuple[Convolution, ...]:
    """Undo `arrays_of`."""
    layout = enumerate(arrays[name].tolist())
    return tuple(Convolution(arrays[f"{name}_{k}"], size, step) for k, (size, step) in layout)

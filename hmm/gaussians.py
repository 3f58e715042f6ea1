"""All Gaussians' log-densities as one matrix product: expanded frames × `coefficients`.

`kernels.expand` turns a frame x into [x, 1, x²]. With tied variances the x² part is the same for
every Gaussian, so it is left out of the product, and `tied_term` adds it once per sequence. Frames
and means are measured from a nearby centre, or the square would cancel away its own precision.
"""

import numpy as np

from hmm.kernels import IMPOSSIBLE
from hmm.model import Array

LN2 = np.log(2)


def log2(probabilities: Array) -> Array:
    """Return base-2 logarithms, with `IMPOSSIBLE` for zero."""
    zeros = np.full(probabilities.shape, IMPOSSIBLE)
    return np.log2(probabilities, out=zeros, where=probabilities > 0)


def coefficients(weights: Array, offsets: Array, variances: Array, *, tied: bool) -> Array:
    """Return what multiplies an expanded frame to give log2(weight × density).

    weights: (...), offsets: (..., D) the means less the centre, variances: broadcast to offsets.
    """
    dimensions = offsets.shape[-1]
    precisions = 1 / (LN2 * variances)
    rows = np.empty((*weights.shape, dimensions * (1 if tied else 2) + 1))
    linear = np.multiply(offsets, precisions, out=rows[..., :dimensions])
    spread = np.vecdot(linear, offsets) + np.log2(2 * np.pi * variances).sum(axis=-1)
    rows[..., dimensions] = log2(weights) - spread / 2
    if not tied:
        rows[..., dimensions + 1 :] = precisions / -2
    return rows


def tied_term(squares: Array, variances: Array) -> Array:
    """Return the natural log-likelihood left out for frames whose summed squares are (..., D)."""
    return (squares / variances).sum(axis=-1) / -2

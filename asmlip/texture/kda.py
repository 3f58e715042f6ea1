"""Kernel discriminant analysis by spectral regression (Chan's equations 4 to 8)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError


@dataclass(frozen=True)
class Discriminant:
    """A projection that separates C classes, learned from m vectors of D values."""

    training: Array  # (m, D)
    weights: Array  # (m, C - 1), the paper's W
    scale: float  # σ of equation 6, or what the linear kernel is divided by
    linear: bool = False

    def project(self, vectors: Array) -> Array:
        """Return (n, C - 1) from the kernel values of (n, D) vectors against the training set."""
        if self.linear:
            return _centred_products(vectors, self.training) / self.scale @ self.weights
        return np.exp(-_distances(vectors, self.training) / self.scale) @ self.weights


def fit_discriminant(
    vectors: Array, labels: Sequence[object] | Array, *, delta: float = 0.01, linear: bool = False
) -> Discriminant:
    """Fit SR-KDA to (m, D) vectors, or LDA if the kernel is ``linear``.

    The linear kernel is centred and has a mean diagonal of 1, like the radial one, so that
    ``delta`` regularises both alike.

    >>> fit_discriminant(np.eye(6), list("aabbcc")).project(np.eye(6)).shape
    (6, 2)
    """
    if len(labels) != len(vectors) or len(set(labels)) < 2:
        raise InputError(
            f"A discriminant needs a label for each vector and at least two classes, not "
            f"{len(vectors)} vectors with {len(labels)} labels in {len(set(labels))} classes."
        )
    check_delta(delta)
    # Identical vectors, as from a block that is always saturated, have no scale: any will do.
    if linear:
        products = _centred_products(vectors, vectors)
        scale = float(products.diagonal().mean()) or 1.0
        kernel = products / scale
    else:
        distances = _distances(vectors, vectors)
        scale = float(distances.sum() / (len(vectors) * (len(vectors) - 1))) or 1.0
        kernel = np.exp(-distances / scale)
    return Discriminant(vectors, spectral_regression(kernel, labels, delta), scale, linear)


def check_delta(delta: float) -> None:
    """Refuse a regulariser too small to keep the kernel positive definite despite rounding."""
    if not delta >= 1e-9:
        raise InputError(f"delta must be at least 1e-9, not {delta:g}.")


def spectral_regression(kernel: Array, labels: Sequence[object] | Array, delta: float) -> Array:
    """Solve (K + δI) W = Φ through the Cholesky factor: equations 7 and 8."""
    from scipy.linalg import cho_factor, cho_solve

    regularised = kernel.astype(np.float64)
    regularised.flat[:: len(kernel) + 1] += delta
    # The transpose of a symmetric matrix is the same matrix, in the order that LAPACK wants.
    factor = cho_factor(regularised.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, responses(labels), overwrite_b=True, check_finite=False)


def responses(labels: Sequence[object] | Array) -> Array:
    """Return Φ (m, C - 1): Gram-Schmidt on the constant vector and then the class indicators.

    Class k's indicator, less its projection on the earlier vectors, is itself less its mean over
    classes k and later. That closed form needs no pass over the earlier vectors.
    """
    _, classes, sizes = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
    share = (sizes / np.cumsum(sizes[::-1])[::-1])[:-1]
    shape = len(sizes), len(share)
    by_class = (np.eye(*shape) - np.tri(*shape) * share) / np.sqrt(sizes[:-1] * (1 - share))
    return by_class.T.take(classes, axis=1).T


def _distances(vectors: Array, training: Array) -> Array:
    vectors, training = np.asarray(vectors, np.float64), np.asarray(training, np.float64)
    energy = np.vecdot(vectors, vectors)[:, None] + np.vecdot(training, training)
    squares = energy - 2 * (vectors @ training.T)
    # The root would magnify rounding errors between equal vectors.
    return np.sqrt(np.where(squares > 1e-12 * energy, squares, 0))


def _centred_products(vectors: Array, training: Array) -> Array:
    mean = training.mean(axis=0, dtype=np.float64)
    return (vectors - mean) @ (training - mean).T

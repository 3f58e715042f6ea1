"""Principal component analysis, for shapes and for profiles."""

from dataclasses import dataclass

import numpy as np

from asmlip.arrays import Array


@dataclass(frozen=True)
class PCA:
    """Any row is approximated by ``mean + weights @ modes``."""

    mean: Array  # (D,)
    modes: Array  # (K, D), orthonormal, the widest first
    deviations: Array  # (K,), of the training rows' weights

    def weights(self, rows: Array) -> Array:
        """Return the (..., K) weights of (..., D) rows."""
        return (rows - self.mean) @ self.modes.T

    def rows(self, weights: Array) -> Array:
        """Return the (..., D) rows that (..., K) weights stand for."""
        return self.mean + weights @ self.modes


def fit_pca(rows: Array, modes: int) -> PCA:
    """Return the first ``modes`` modes of (N, D) rows; those beyond their rank have no spread."""
    mean = rows.mean(axis=0, dtype=np.float64)
    scatter = np.zeros((len(mean), len(mean)))
    for chunk in np.array_split(rows, len(rows) // 8192 + 1):
        centred = chunk - mean
        scatter += centred.T @ centred
    variances, vectors = np.linalg.eigh(scatter / max(len(rows) - 1, 1))
    variances, vectors = variances[::-1][:modes], vectors.T[::-1][:modes]
    # An eigenvector's sign is arbitrary; fixing it makes the same data give the same model.
    signs = np.sign(vectors @ np.linspace(1, 2, len(mean)))
    return PCA(mean, vectors * np.where(signs, signs, 1)[:, None], np.sqrt(variances.clip(0)))

"""The deformable grey-level model: profiles across the contour (Luettin, section 2)."""

import numpy as np

from asmlip.arrays import Array
from asmlip.lips.pca import PCA
from asmlip.lips.sampling import sample
from asmlip.lips.shape import LEFT, RIGHT, as_complex, pose

STEPS = np.linspace(-0.1, 0.1, 9, dtype=np.float32)
"""Where a profile is sampled, in mouth widths outwards. A lip is about 0.2 thick."""

_NEXT, _PREVIOUS = (np.roll(np.arange(40).reshape(2, 20), k, axis=1).ravel() for k in (-1, 1))
_CORNERS = [LEFT, RIGHT, LEFT + 20, RIGHT + 20]


def normals(points: Array) -> Array:
    """Return outward normals of (..., 40) contours, one mouth width long."""
    _, axis = pose(points)
    outward = (points[..., _NEXT] - points[..., _PREVIOUS]) * np.complex64(-1j)
    # A closed mouth's contour has no tangent at the corners.
    outward[..., _CORNERS] = axis * np.array([-1, 1, -1, 1], np.float32)
    return outward * (np.abs(axis) / np.maximum(np.abs(outward), 1e-6))


def profile_points(points: Array) -> Array:
    """Return the (..., 40, 9) places where the profiles of (..., 40) contours are sampled."""
    return points[..., None] + normals(points)[..., None] * STEPS


def sample_profiles(video: Array, contours: Array) -> Array:
    """Return (T, 360) grey levels: each frame's 40 profiles, concatenated."""
    return sample(video, profile_points(as_complex(contours))).reshape(len(video), -1)


def standardise(profiles: Array) -> Array:
    """Remove each row's brightness and contrast, without which flat skin would fit best."""
    centred = profiles - profiles.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(np.mean(centred**2, axis=-1, keepdims=True) + np.float32(0.25))


def residual(model: PCA, profiles: Array) -> Array:
    """Return the share of each row's variance that the profile model cannot explain."""
    rows = standardise(profiles)
    return np.mean((rows - model.rows(model.weights(rows))) ** 2, axis=-1)

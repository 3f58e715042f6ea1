"""A tracked mouth as it might have looked in other light, through another camera."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from asmlip.lips.model import LipModel
from asmlip.lips.mouth import MOUTH_WIDTH, WINDOW, Mouth
from asmlip.lips.sampling import grid, middle, sample, to_grey
from asmlip.lips.tracker.steady import retrack


def refilm(mouth: Mouth, lips: LipModel, rng: np.random.Generator) -> Mouth:
    """Return the mouth with random light, viewpoint, framing, focus and noise, tracked afresh."""
    places = grid(*WINDOW) / np.float32(MOUTH_WIDTH)
    x, y = places.real, places.imag

    # The middle of the mouth is nearer the camera than its corners, so it moves more.
    turn = complex(*rng.normal(0, [0.03, 0.02])) / (1 + 4 * x * x + y * y) ** 2
    seen = (places + turn + 1j * y * rng.normal(0, 0.03)) * np.exp(complex(*rng.normal(0, 0.03, 2)))
    if rng.random() < 0.5:  # a tight frame, beyond which the border is repeated
        left, right, top, bottom = rng.uniform([0.5, 0.5, 0.35, 0.45], 1.1)
        seen = seen.real.clip(-left, right) + 1j * seen.imag.clip(-top, bottom)
    pixels = (seen * MOUTH_WIDTH + middle(WINDOW)).astype(np.complex64)
    video = sample(mouth.video, np.broadcast_to(pixels, mouth.video.shape))

    slope, spot = rng.normal(0, 0.3, 2), complex(*rng.uniform(-1, 1, 2))
    light = slope[0] * x + slope[1] * y + rng.normal(0, 0.25) * np.exp(-3 * abs(places - spot) ** 2)
    video = ((video + 1) / 256) ** np.float32(rng.lognormal(0, 0.3)) * np.exp(
        light, dtype=np.float32
    )
    video *= np.float32(rng.uniform(70, 170)) / video.mean()
    video = gaussian_filter(video, rng.uniform(0.2, 1.3), axes=(1, 2))
    video += rng.standard_normal(video.shape, np.float32) * np.float32(rng.uniform(0, 2.5))
    return retrack(replace(mouth, video=to_grey(video)), lips)

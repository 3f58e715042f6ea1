"""Phrases that are joined from clips of single words."""

import numpy as np

from asmlip.lips.sampling import to_8_bits

FADE = 2  # frames that two neighbouring words share


def joined(words):
    """Return the words' frames in a row, each fading into the next, so that no join is a jump.

    True and false attempts are joined alike.
    """
    video = [words[0]]
    shares = ((np.arange(FADE) + 1) / (FADE + 1))[:, None, None]
    for frames in words[1:]:
        before = video.pop()
        fade = to_8_bits((1 - shares) * before[-FADE:] + shares * frames[:FADE])
        video += [before[:-FADE], fade, frames[FADE:]]
    return np.concatenate(video)

"""How likely one face is to be speaking, given its own lips and everybody else's."""

from collections.abc import Iterable

import numpy as np

from asmlip.arrays import Array, windows

_KEPT = 600  # frames, which is more than a decoder holds
_SMOOTHED, _NEAR = 4, 25  # frames on each side
# All of these are log odds, or weights of log odds.
_CLEAR = 0.5
_NEAR_SPEECH, _FAR_FROM_SPEECH = 5.0, -1.0
_CONTRAST, _YIELDING, _OUTSHONE = 0.6, 2.0, 0.5
_LIMIT = 3.0


class Activity:
    """The speech detector's latest log odds for one face."""

    def __init__(self) -> None:
        self._times, self._odds = np.empty(0), np.empty(0)

    def add(self, times: Array, odds: Array, needed: int) -> None:
        """Take some frames, and keep at least the last ``needed``."""
        kept = np.s_[-max(_KEPT, needed + _NEAR) :]
        self._times = np.append(self._times, times)[kept]
        self._odds = np.append(self._odds, odds)[kept]

    def evidence(self, frames: int, others: Iterable["Activity"]) -> Array:
        """Return the log odds of speech in the last ``frames``, in their context.

        - Within a second of this face's clear speech, a doubtful frame is more of it.
        - The livelier anybody's speech nearby, the more movement it takes: an adaptive threshold.
        - People mostly speak one at a time, so a face loses by how far the surest one is ahead,
          now and at their liveliest nearby.
        """
        times, own = self._times[-frames - _NEAR :], self._odds[-frames - _NEAR :]
        surest = own.copy()
        for other in others:
            shared = np.isin(times, other._times)
            theirs = other._odds[other._times.searchsorted(times[shared])]
            surest[shared] = np.maximum(surest[shared], theirs)
        own_peak, peak = _peak(own), _peak(surest)
        odds = own + np.where(own_peak >= _CLEAR, _NEAR_SPEECH, _FAR_FROM_SPEECH)
        odds -= (
            _CONTRAST * peak.clip(0) + _YIELDING * (surest - own) + _OUTSHONE * (peak - own_peak)
        )
        return odds[-frames:].clip(-_LIMIT, _LIMIT)


def _peak(odds: Array) -> Array:
    return windows(windows(odds, _SMOOTHED).mean(axis=1), _NEAR).max(axis=1)

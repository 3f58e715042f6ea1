"""Speakers' models from their looks, and the similarity of a probe to each.

A speaker's HMM has the background's states and transitions. A state emits the background's lip
shape, and looks from a von Mises-Fisher distribution round the speaker's own mean for that state.
"""

from collections.abc import Sequence

import numpy as np

from asmlip.arrays import Array
from asmlip.systems.default.features import Looks

CONCENTRATION = 150.0
"""Of a state's looks: how sharply a look chooses the state that it is most like."""

_HIGHEST = 0.98  # cosine; only the enrolled footage itself goes higher
_RELEVANCE = 1.5  # looks that a state's prior counts for
_POPULATION_WEIGHT, _GALLERY_WEIGHT = 1.0, 3.0  # of their covariances, against the identity
_PRIOR_SPEAKERS = 20  # a gallery of this size has half its full weight
_NOISE_WEIGHT = 30.0  # of the identity that a probe of one look adds


def mean_look(clips: Sequence[Looks]) -> Array:
    """Return a speaker's (D,) mean, with every clip counting alike."""
    return np.mean([clip.shares @ clip.looks for clip in clips], axis=0)


def state_means(clips: Sequence[Looks], prior: Array) -> Array:
    """Return (K, D) MAP estimates: a state with few looks stays near its ``prior`` mean.

    Looks have the background's offset for their state taken off. So a prior of the speaker's
    mean shrinks each state towards what the background expects of this person in that shape.
    """
    weights = [clip.states.T * clip.shares * max(clip.evidence.sum(), 1) for clip in clips]
    sums = sum(weight @ clip.looks for weight, clip in zip(weights, clips, strict=True))
    occupancy = np.hstack(weights).sum(axis=1, keepdims=True)
    return (sums + _RELEVANCE * prior) / (occupancy + _RELEVANCE)


class Metric:
    """Whitening by the spread of people at large, and by the scatter of the enrolled means.

    What the enrolled have in common, such as a camera, is in that scatter and so counts little.
    """

    def __init__(self, variances: Array, axes: Array, speaker_weight: float) -> None:
        self.variances, self.axes, self.speaker_weight = variances, axes, speaker_weight

    @classmethod
    def fit(cls, spread: Array, scatter: Array, speakers: float) -> "Metric":
        """Take the background's (D,) spread, and the (D, D) sum of the means' outer products."""
        weight = _GALLERY_WEIGHT * len(spread) / (speakers + _PRIOR_SPEAKERS)
        variances, axes = np.linalg.eigh(
            np.diag(1 + _POPULATION_WEIGHT * spread) + weight * scatter
        )
        return cls(variances.astype(np.float32), axes.astype(np.float32), weight)

    def precisions(self, probe: Looks) -> Array:
        """Return the weight of each axis. Few looks are noisy, so they are whitened less."""
        return 1 / (self.variances + np.float32(_NOISE_WEIGHT / len(probe.looks)))


class Comparison:
    """N speakers' (N, D) means and (N, K, D) state means, ready to be compared with probes."""

    def __init__(self, metric: Metric, means: Array, states: Array) -> None:
        self._metric, self._shape = metric, states.shape[:2]
        self._states = states.reshape(-1, states.shape[-1]) @ metric.axes
        self._squared_states, self._squared_means = self._states**2, (means @ metric.axes) ** 2

    def similarities(self, probe: Looks) -> Array:
        """Return the probe's similarity to each speaker.

        Its log-likelihood per look is scaled to a cosine c. The similarity is c / √(1 − c²),
        Student's statistic, whose tail for unrelated mouths is close to normal.
        """
        looks, precisions = probe.looks @ self._metric.axes, self._metric.precisions(probe)
        length = np.sqrt((probe.shares @ looks) ** 2 @ precisions) + 1e-9
        cosines = (looks * (precisions / length)) @ self._states.T
        cosines /= np.sqrt(self._squared_states @ precisions) + 1e-9
        exponents = CONCENTRATION * cosines.reshape(len(looks), *self._shape)
        peaks = exponents.max(axis=2)
        likelihoods = np.einsum("lnk,lk->ln", np.exp(exponents - peaks[..., None]), probe.states)
        similarity = probe.shares @ (peaks + np.log(likelihoods)) / CONCENTRATION
        # A speaker's own mean is in the scatter too. Sherman and Morrison's formula takes it out.
        leverage = np.minimum(self._metric.speaker_weight * self._squared_means @ precisions, 0.999)
        cosine = np.clip(similarity, -_HIGHEST, _HIGHEST)
        return cosine / np.sqrt((1 - cosine**2) * (1 - leverage))

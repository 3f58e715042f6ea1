"""Luettin's two ways of training speaker HMMs from very little data (sections 4.1 and 4.2).

Each step starts from the model of the step before and re-estimates only what it names. Whatever
it does not name stays as it was, and so is tied.
"""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import hmm
from asmlip.arrays import Array

Clips: TypeAlias = Sequence[Array]

_ITERATIONS = 10


def td_word_models(words: Sequence[Clips], *, states: int, mixtures: int) -> list[hmm.HMM]:
    """Steps 1 and 2 of the text-dependent recipe, from everybody's clips of each word."""
    # 1. The variances of one global model, from the whole training set.
    everything = [clip for clips in words for clip in clips]
    world = _global_model(everything, states, mixtures)
    # 2. Means, mixture weights and transitions of subject-independent word models.
    return _re_estimate(world, words, "means", "weights", "transitions")


def td_speaker_models(word_models: Sequence[hmm.HMM], words: Sequence[Clips]) -> list[hmm.HMM]:
    """Step 3 of the text-dependent recipe, from one speaker's clips of each word."""
    # 3. Means and mixture weights of subject-dependent word models.
    return _re_estimate(word_models, words, "means", "weights")


def ti_global_model(clips: Clips, *, states: int, mixtures: int) -> hmm.HMM:
    """Step 1 of the text-independent recipe, from everybody's clips."""
    # 1. Variances, means and mixture weights of one global model.
    return _global_model(clips, states, mixtures)


def ti_speaker_model(world: hmm.HMM, clips: Clips) -> hmm.HMM:
    """Step 2 of the text-independent recipe, from one speaker's clips."""
    # 2. Means, mixture weights and transitions of a text-independent speaker model.
    return _re_estimate(world, [clips], "means", "weights", "transitions")[0]


def speaker_history(
    parents: Sequence[hmm.HMM], words: Sequence[Clips], update: Iterable[str]
) -> Array:
    """Return the log-likelihoods (iterations + 1, words) of a recipe's last step, start to end."""
    return hmm.baum_welch(parents, words, update=update, iterations=_ITERATIONS + 1).log_likelihoods


def _global_model(clips: Clips, states: int, mixtures: int) -> hmm.HMM:
    """Linear segmentation, segmental k-means with Viterbi alignment, Baum-Welch (section 3)."""
    first = hmm.initialise(clips, states=states, mixtures=mixtures, tied_variances=True)
    return _re_estimate(first, [clips], "variances", "means", "weights")[0]


def _re_estimate(
    parents: hmm.HMM | Sequence[hmm.HMM], data: Sequence[Clips], *update: str
) -> list[hmm.HMM]:
    tie = {"variances"}.intersection(update)
    return hmm.baum_welch(parents, data, update=update, tie=tie, iterations=_ITERATIONS).models

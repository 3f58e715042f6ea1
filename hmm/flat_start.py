"""Word models from phrases and their transcripts alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from hmm.embedded import checked_phrases, embedded_baum_welch
from hmm.estimation import PROBABILITY_FLOOR, floored_variances
from hmm.initialisation import as_topology, flat_model, initialise, moments_and_floor
from hmm.model import HMM, Array, Topology
from hmm.network_inference import decode_words
from hmm.networks import word_sequence

_FLAT_ITERATIONS = 5
# Of the data's variance. Too broad a silence takes the words' quiet parts, and too narrow a one
# leaves pauses to the words. Baum-Welch undoes neither, so both starts are tried.
_SILENCE_VARIANCES = (1 / 4, 1 / 32)


def fit_words(
    sequences: Iterable[ArrayLike],
    transcripts: Iterable[Iterable[str]],
    *,
    states: int | Topology | Mapping[str, int | Topology] = 4,
    mixtures: int = 1,
    silence: str | None = None,
    silence_states: int | Topology = 1,
    tied_variances: bool = False,
    iterations: int = 10,
    variance_floor: ArrayLike | None = None,
    probability_floor: float = PROBABILITY_FLOOR,
    seed: int = 0,
) -> dict[str, HMM]:
    """Return a model of each word in ``transcripts``, from (T, D) phrases with no word times.

    1. Flat start: every state is the one Gaussian of all frames. Silence is a narrower one, at
       the median of the phrases' first and last frames.
    2. `embedded_baum_welch` finds the words: first the means alone, then with tied variances.
    3. Each word is cut out by forced alignment, and `initialise` gives it its ``mixtures``.
    4. ``iterations`` of `embedded_baum_welch` follow.

    states: as for `initialise`, or a mapping that gives each word its own.
    silence: a name for a model of the pauses, which has ``silence_states``.
    tied_variances: one variance vector for all the models.
    """
    phrases, texts = checked_phrases(sequences, transcripts, None)
    mean, variances, floor = moments_and_floor(np.concatenate(phrases), variance_floor)
    flat = {}
    for word in dict.fromkeys(word for words in texts for word in words if word != silence):
        if isinstance(states, Mapping) and word not in states:
            raise ValueError(f"states has no entry for {word!r}, only for {list(states)}.")
        topology = as_topology(states[word] if isinstance(states, Mapping) else states)
        flat[word] = flat_model(topology, 1, mean, variances)
    starts = [flat]
    if silence is not None:
        ends = np.median(np.concatenate([frames[[0, -1]] for frames in phrases]), axis=0)
        narrow = [floored_variances(share * variances, floor) for share in _SILENCE_VARIANCES]
        topology = as_topology(silence_states)
        starts = [flat | {silence: flat_model(topology, 1, ends, one)} for one in narrow]

    train = partial(
        embedded_baum_welch,
        sequences=phrases,
        transcripts=texts,
        silence=silence,
        variance_floor=floor,
        probability_floor=probability_floor,
    )
    moved = [train(start, update="means", iterations=_FLAT_ITERATIONS).models for start in starts]
    trained = [train(one, tie="variances", iterations=2 * _FLAT_ITERATIONS) for one in moved]
    models = max(trained, key=lambda training: training.log_likelihoods[-1].sum()).models
    for word, examples in _cut_out(models, phrases, texts, silence).items():
        model = initialise(
            examples,
            states=Topology(*(getattr(starts[0][word], name) for name in Topology._fields)),
            mixtures=mixtures,
            tied_variances=True,
            variance_floor=floor,
            probability_floor=probability_floor,
            seed=seed,
        )
        # One word's few frames would give variances too narrow for the boundaries to move.
        models[word] = replace(model, variances=models[word].variances[0, 0])
    return train(models, tie=["variances"] if tied_variances else [], iterations=iterations).models


def _cut_out(
    models: dict[str, HMM], phrases: list[Array], texts: list[list[str]], silence: str | None
) -> dict[str, list[Array]]:
    """Return the frames of each word's occurrences, by forced alignment."""
    examples = defaultdict(list)
    for frames, words in zip(phrases, texts, strict=True):
        for segment in decode_words(word_sequence(models, words, silence=silence), frames).segments:
            examples[segment.word].append(frames[segment.start : segment.end])
    return examples

"""One network and one sequence: the best words and their times, scores and occupancies."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm import gaussians, graphs, kernels
from hmm.inference import log2_densities
from hmm.model import Array
from hmm.networks import Network
from hmm.scoring import is_viterbi
from hmm.sequences import as_sequences, joined, no_path


class Segment(NamedTuple):
    word: str
    start: int  # the first frame
    end: int  # one past the last
    log_likelihood: float  # of those frames on the best path through the word, from entry to exit


class WordAlignment(NamedTuple):
    words: list[str]  # without silence
    segments: list[Segment]  # with silence, so that they cover every frame
    states: Array  # (T,) each frame's state in its own word's model
    frame_log_likelihoods: Array  # (T,) the density and the way in; at a word's end, its exit too
    log_likelihood: float  # their sum, less the loop's penalty for each word


class Occupancies(NamedTuple):
    gaussians: dict[str, Array]  # (S, M, T) for each model, summed over its occurrences
    arcs: dict[str, Array]  # (S + 1, S + 1) expected uses, laid out as in `arc_matrix`
    log_likelihood: float


def decode_words(network: Network, sequence: ArrayLike) -> WordAlignment:
    """Return the best path of a (T, D) sequence through a network, word by word.

    With a `word_sequence` this is forced alignment, and with a `word_loop` it is recognition.

    >>> from hmm import HMM, left_right, word_loop
    >>> def word(mean):
    ...     return HMM(**left_right(1)._asdict(), weights=[[1]], means=[[[mean]]], variances=1)
    >>> decode_words(word_loop({"low": word(0), "high": word(9)}, penalty=1), [[0], [9], [9]]).words
    ['low', 'high']
    """
    [frames] = checked_sequences([sequence], network.dimensions)
    _, emissions, reference = _densities(network, frames, 0)
    alpha = _trellis(network, emissions, 0, best=True)
    path, arrivals, departures = graphs.trace_back(network.graph, alpha)
    which, _, states = network.arc_origins[arrivals].T
    last_frames = departures >= 0

    steps = emissions[np.arange(len(frames)), network.graph.columns[path]] + reference
    steps += network.graph.weights[arrivals]
    steps[last_frames] += network.graph.weights[departures[last_frames]]
    steps *= gaussians.LN2
    names, segments = list(network.models), []
    for start, end in pairwise([0, *(np.flatnonzero(last_frames) + 1).tolist()]):
        word = names[which[start]]
        if word != network.silence:
            steps[start] += network.penalty
        segments.append(Segment(word, start, end, float(steps[start:end].sum())))
    words = [segment.word for segment in segments if segment.word != network.silence]
    total = float((alpha[-1, -1] + reference.sum()) * gaussians.LN2)
    return WordAlignment(words, segments, states, steps, total)


def score_words(
    network: Network,
    sequences: Iterable[ArrayLike],
    method: Literal["viterbi", "forward"] = "viterbi",
) -> Array:
    """Return each (T, D) sequence's log-likelihood: of the network's best path, or of all paths."""
    best, scores = is_viterbi(method), []
    for index, frames in enumerate(checked_sequences(sequences, network.dimensions)):
        _, emissions, reference = _densities(network, frames, index)
        alpha = _trellis(network, emissions, index, best=best, rows=2)
        scores.append(alpha[len(frames) % 2, -1] + reference.sum())
    return np.array(scores) * gaussians.LN2


def occupancies(network: Network, frames: Array, index: int) -> Occupancies:
    """Return the posteriors of sequence number ``index``, by the forward-backward algorithm."""
    shares, emissions, reference = _densities(network, frames, index)
    alpha = _trellis(network, emissions, index, best=False)
    state_occupancy = np.zeros_like(emissions)
    uses = graphs.backward(network.graph, alpha, state_occupancy)
    shares *= state_occupancy.T.repeat(np.diff(_mixture_bounds(network)), axis=0)
    by_word, arcs, first = {}, {}, 0
    for number, (word, model) in enumerate(network.models.items()):
        by_word[word] = shares[first : first + model.weights.size].reshape(*model.weights.shape, -1)
        first += model.weights.size
        in_word = network.arc_origins[:, 0] == number
        arcs[word] = np.zeros((model.states + 1, model.states + 1))
        np.add.at(arcs[word], tuple(network.arc_origins[in_word, 1:].T), uses[in_word])
    return Occupancies(by_word, arcs, float((alpha[-1, -1] + reference.sum()) * gaussians.LN2))


def checked_sequences(sequences: Iterable[ArrayLike], dimensions: int | None) -> list[Array]:
    """Return each sequence as finite float64 frames."""
    arrays = as_sequences(sequences, dimensions)
    return [joined([array], index)[0] for index, array in enumerate(arrays)]


def _mixture_bounds(network: Network) -> Array:
    """Return where each state's Gaussians start among all the models', and where the last end."""
    models = network.models.values()
    return np.cumsum([0, *(model.mixtures for model in models for _ in range(model.states))])


def _densities(network: Network, frames: Array, index: int) -> tuple[Array, Array, Array]:
    """Return the densities of the network's models, once each however often they occur.

    They are each Gaussian's share of its state's (G, T), the states' log2 densities (T, columns),
    and the reference (T,) that has been taken from those.
    """
    models, bounds = network.models.values(), _mixture_bounds(network)

    def best_gaussians(densities: Array) -> Array:
        emissions = np.ascontiguousarray(np.maximum.reduceat(densities, bounds[:-1]).T)
        path, *_ = graphs.trace_back(network.graph, _trellis(network, emissions, index, best=True))
        ranges = [(bounds[column], bounds[column + 1]) for column in network.graph.columns[path]]
        return np.array(
            [low + densities[low:high, t].argmax() for t, (low, high) in enumerate(ranges)]
        )

    densities, reference = log2_densities(
        np.concatenate([model.weights.ravel() for model in models]),
        np.concatenate([model.means.reshape(-1, model.dimensions) for model in models]),
        np.concatenate([model.variances.reshape(-1, model.dimensions) for model in models]),
        frames,
        best_gaussians,
    )
    emissions = kernels.mix_states(densities, bounds)
    return densities, np.ascontiguousarray(emissions.T), reference


def _trellis(
    network: Network, emissions: Array, index: int, *, best: bool, rows: int | None = None
) -> Array:
    """Return `graphs.forward`'s α, or raise if no path has the length of sequence ``index``."""
    graph = network.graph
    alpha = np.empty((rows or len(emissions) + 1, len(graph.bounds) - 1))
    if graphs.forward(graph, emissions, best, alpha)[-1] > -np.inf:
        return alpha
    blank = np.zeros((len(graph.columns), emissions.shape[1]))
    lengths = 1 + np.flatnonzero(graphs.forward(graph, blank, True, alpha)[1:] > -np.inf)
    raise no_path(
        f"Sequence {index}", len(emissions), min(lengths.tolist(), default=0), "the network"
    )

"""Pairing GRID's folders of alignments with its speakers, by the sentences in them.

The release on Zenodo has many speakers' alignments under other speakers' numbers.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path

from asmlip.io.corpora.names import warn_about


def pair_alignments(videos: Iterable[str], alignments: Mapping[str, Path]) -> dict[str, Path]:
    """Return the alignments under their true speakers. All names are ``speaker/sentence``."""
    filed = _sentences(alignments)
    folder_of = _pair(_sentences(videos), filed)
    warn_about(
        [f"{speaker} in {folder}" for speaker, folder in folder_of.items() if speaker != folder],
        "Alignments were found under other speakers' numbers",
    )
    return {
        f"{speaker}/{sentence}": alignments[f"{folder}/{sentence}"]
        for speaker, folder in folder_of.items()
        for sentence in filed[folder]
    }


def _sentences(names: Iterable[str]) -> dict[str, set[str]]:
    sentences = defaultdict(set)
    for name in names:
        speaker, sentence = name.split("/")
        sentences[speaker].add(sentence)
    return sentences


def _pair(spoken: Mapping[str, set[str]], filed: Mapping[str, set[str]]) -> dict[str, str]:
    """Return each speaker's folder, taking first the pairs that share the most sentences."""
    shared = {}
    for speaker, folder in product(spoken, filed):
        count = len(spoken[speaker] & filed[folder])
        # Any two speakers have a few sentences in common, said at other times.
        if 2 * count > min(len(spoken[speaker]), len(filed[folder])):
            shared[speaker, folder] = count
    folder_of: dict[str, str] = {}
    while shared:
        most = max(shared.values())
        best = [pair for pair, count in shared.items() if count == most]
        certain = [pair for pair in best if sum(_compete(pair, other) for other in best) == 1]
        if not certain and all(speaker == folder for speaker, folder in folder_of.items()):
            # The numbers break a tie, unless they have already proved wrong.
            certain = [(speaker, folder) for speaker, folder in best if speaker == folder]
        folder_of.update(certain)
        settled = certain or best  # or else no one of these can be paired safely
        shared = {
            pair: count
            for pair, count in shared.items()
            if not any(_compete(pair, other) for other in settled)
        }
    return folder_of


def _compete(one: tuple[str, str], other: tuple[str, str]) -> bool:
    """Whether two pairs have the same speaker or the same folder."""
    return one[0] == other[0] or one[1] == other[1]

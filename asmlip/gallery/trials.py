"""Scores of clips that the models have not seen, and what they say about a gallery."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.gallery.calibration import DEFAULT_FAR, MIN_SCORES, Calibration
from asmlip.gallery.footage import use_kept
from asmlip.gallery.results import Standing
from asmlip.gallery.setup import Setup
from asmlip.gallery.store import Entry, Store, unpack
from asmlip.gallery.training import Models, usable_by_speaker
from asmlip.systems import IncrementalSystem, Sample

FEW_SPEAKERS = 8  # fewer say little about strangers
_MAX_ROUNDS = 20
_STRANGER_GROUPS = 5
_PROBES_AT_ONCE = 64


@dataclass(frozen=True)
class Trials:
    """Scores (clips, speakers), NaN where none was made, and each clip's true speaker."""

    speakers: list[str]
    truth: list[str]
    scores: Array

    @classmethod
    def of(cls, speakers: Sequence[str], rows: Sequence[tuple[str, Array]]) -> Self:
        """Collect pairs of a true name and a row of scores."""
        scores = np.reshape([row for _, row in rows], (len(rows), len(speakers)))
        return cls(list(speakers), [name for name, _ in rows], scores)

    @property
    def own(self) -> Array:
        """Where a clip meets its own speaker."""
        column = {name: index for index, name in enumerate(self.speakers)}
        columns = np.array([column.get(name, -1) for name in self.truth], int)
        return columns[:, None] == np.arange(len(self.speakers))

    @property
    def genuine(self) -> Array:
        """The scores of true claims."""
        return self.scores[self.own & np.isfinite(self.scores)]

    @property
    def impostor(self) -> Array:
        """The scores of false claims."""
        return self.scores[~self.own & np.isfinite(self.scores)]


def leave_clips_out(setup: Setup, store: Store) -> Trials:
    """Score each clip against models that lack it. A round takes one clip of every speaker."""
    groups = [own for own in usable_by_speaker(store.entries()).values() if len(own) > 1]
    rounds = min(max(map(len, groups), default=0), _MAX_ROUNDS)
    held_out = [[entry for own in groups for entry in own[k::rounds]] for k in range(rounds)]
    return _trials(setup, store, held_out)


def leave_speakers_out(setup: Setup, store: Store) -> Trials:
    """Score each clip as a stranger's, against models trained without its speaker.

    A system that has learned to tell a speaker from the others scores that speaker's false claims
    lower than a real stranger's, so only these scores give a threshold that holds for strangers.
    """
    groups = list(usable_by_speaker(store.entries()).values())
    # The published systems can be trained on two speakers, if not well enough for other uses.
    least = min(setup.system.min_speakers, 2) if setup.spec else setup.system.min_speakers
    spare = len(groups) - least
    rounds = min(len(groups), max(_STRANGER_GROUPS, -(-len(groups) // spare))) if spare > 0 else 0
    held_out = [[entry for own in groups[k::rounds] for entry in own] for k in range(rounds)]
    return _trials(setup, store, held_out)


def fit_threshold(strangers: Trials, enrolled: Trials) -> Calibration | None:
    """Calibrate on strangers' claims, or failing that on those of the ``enrolled``, if enough."""
    if len(strangers.impostor) >= MIN_SCORES:
        return Calibration.fit(strangers.impostor)
    if len(enrolled.impostor) < MIN_SCORES or not len(enrolled.genuine):
        return None
    # Real strangers will score higher than these impostors, so stay halfway to the true claims.
    halfway = (np.median(enrolled.genuine) + np.median(enrolled.impostor)) / 2
    return Calibration.fit(enrolled.impostor, float(halfway))


def own_threshold(
    setup: Setup, strangers: Trials, enrolled: Callable[[], Trials]
) -> Calibration | None:
    """Calibrate on `leave_speakers_out`, and on `leave_clips_out` only where that is needed."""
    if len(strangers.impostor) < MIN_SCORES:
        return None
    fit = Calibration.fit(strangers.impostor)
    if len(strangers.speakers) >= FEW_SPEAKERS or isinstance(setup.system, IncrementalSystem):
        return fit
    # Retrained without one of very few speakers, a system spreads its scores so much more widely
    # that the threshold could reject everybody. Bring it down to a typical true claim.
    trials = enrolled()
    if not (len(trials.genuine) and len(trials.impostor)):
        return fit
    lowest = max(np.median(trials.genuine), trials.impostor.max())
    excess = max(fit.threshold(DEFAULT_FAR) - lowest, 0)
    return Calibration.fit(strangers.impostor - excess)


def standings(enrolled: Trials, strangers: Trials, threshold: float) -> Iterator[Standing]:
    """Judge each speaker as `identify` would at ``threshold``."""
    own, as_stranger = enrolled.own, strangers.own
    for column, name in enumerate(enrolled.speakers):
        rows = enrolled.scores[own[:, column] & np.isfinite(enrolled.scores[:, column])]
        true_scores, others = rows[:, column], np.delete(rows, column, axis=1)
        beaten = (others >= true_scores[:, None]).any(axis=1)
        claims = np.concatenate([rows, strangers.scores[as_stranger[:, column]]])
        rivals = np.flatnonzero((claims >= threshold).any(axis=0))
        yield Standing(
            name,
            len(rows),
            int(np.sum((true_scores >= threshold) & ~beaten)),
            float(true_scores.min()) if len(rows) else None,
            tuple(enrolled.speakers[rival] for rival in rivals if rival != column),
        )


def _trials(setup: Setup, store: Store, rounds: Sequence[Sequence[Entry]]) -> Trials:
    entries = store.entries()
    column = {name: index for index, name in enumerate(usable_by_speaker(entries))}
    rows: list[tuple[str, Array]] = []
    for held_out in rounds:
        numbers = {entry.number for entry in held_out}
        models = Models.train(setup.system, store, [e for e in entries if e.number not in numbers])
        for start in range(0, len(held_out), _PROBES_AT_ONCE):
            chunk = held_out[start : start + _PROBES_AT_ONCE]
            scores = np.full((len(chunk), len(column)), np.nan)
            scores[:, [column[name] for name in models.speakers]] = models.score(
                [_probe(setup, store, entry) for entry in chunk]
            )
            rows += zip([entry.speaker for entry in chunk], scores, strict=True)
    return Trials.of(list(column), rows)


def _probe(setup: Setup, store: Store, entry: Entry) -> Sample:
    """The stored features may be augmented, so a probe's come from the stored mouth."""
    footage = use_kept(setup, unpack(store.get("mouths", entry.number)), entry.source)
    if isinstance(footage, InputError):
        raise InputError(f"{footage} `asmlip gallery rebuild` sets such clips aside.")
    return Sample(footage.probe, word=entry.word)

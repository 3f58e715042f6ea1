"""Speaker models from a gallery's features: trained, stored, loaded and scored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from asmlip.arrays import Array, Arrays
from asmlip.gallery.store import Entry, Store, pack, unpack
from asmlip.systems import IncrementalSystem, Sample, System
from asmlip.systems.base import add_statistics


@dataclass(frozen=True)
class Models:
    """What a system has learned from a set of clips."""

    system: System
    shared: Arrays
    speakers: dict[str, Arrays]
    words: dict[str, set[str | None]]  # by speaker, if the system needs them
    totals: Arrays | None = None  # of an incremental system that has just been trained

    @classmethod
    def train(cls, system: System, store: Store, entries: Sequence[Entry]) -> Self:
        """Train on ``entries``, which must have at least `System.min_speakers` speakers."""
        groups, words = usable_by_speaker(entries), _words(system, entries)
        if isinstance(system, IncrementalSystem):  # needs one speaker in memory at a time
            speakers: dict[str, Arrays] = {}
            totals: Arrays = {}
            for name, own in groups.items():
                clips = _samples(store, own)
                speakers[name] = system.enrol({}, clips)
                totals = add_statistics(totals, system.statistics(clips))
            return cls(system, system.train_from(totals), speakers, words, totals)
        samples = {name: _samples(store, own) for name, own in groups.items()}
        shared = system.train([sample for own in samples.values() for sample in own])
        return cls(system, shared, {n: system.enrol(shared, s) for n, s in samples.items()}, words)

    @classmethod
    def load(cls, system: System, store: Store) -> Self:
        """Read the models of a gallery that `is_trained`."""
        return cls(
            system,
            unpack(store.get("meta", "shared")),
            {name: unpack(model) for name, model in store.rows("models")},
            _words(system, store.entries() if system.needs_word else []),
        )

    def save(self, store: Store) -> None:
        """Write the shared part and these speakers' models."""
        store.put("meta", "shared", pack(self.shared))
        if self.totals is not None:
            store.put("meta", "totals", pack(self.totals))
        for name, model in self.speakers.items():
            store.put("models", name, pack(model))

    def extended(self, store: Store, before: Sequence[Entry], new: Sequence[Entry]) -> Self:
        """Store and return these incremental models with ``new`` clips of one speaker added."""
        system, name = self.system, new[0].speaker
        assert isinstance(system, IncrementalSystem)
        totals: Arrays = unpack(store.get("meta", "totals"))
        earlier = _samples(store, before)
        if earlier:
            totals = add_statistics(totals, system.statistics(earlier), -1)
        clips = earlier + _samples(store, new)
        totals = add_statistics(totals, system.statistics(clips))
        shared, model = system.train_from(totals), {name: system.enrol({}, clips)}
        Models(system, shared, model, {}, totals).save(store)
        words = self.words | _words(system, [*before, *new])
        return type(self)(system, shared, self.speakers | model, words)

    def candidates(self, word: str | None) -> list[str]:
        """Return the speakers that a clip of ``word`` can be compared with."""
        if not self.system.needs_word:
            return list(self.speakers)
        return [name for name in self.speakers if word in self.words[name]]

    def score(self, probes: Sequence[Sample]) -> Array:
        """Return probes × `speakers` scores, NaN where a speaker is no candidate."""
        column = {name: index for index, name in enumerate(self.speakers)}
        scores = np.full((len(probes), len(column)), np.nan)
        for word in {probe.word for probe in probes}:
            rows = [row for row, probe in enumerate(probes) if probe.word == word]
            if names := self.candidates(word):
                scores[np.ix_(rows, [column[name] for name in names])] = self.system.score(
                    self.shared, [self.speakers[n] for n in names], [probes[row] for row in rows]
                )
        return scores


def is_trained(store: Store) -> bool:
    """Whether the file holds models. They are dropped whenever they would be out of date."""
    return store.find("meta", "trained") is not None


def forget_models(store: Store) -> None:
    """Delete all that was learned from the features."""
    store.delete("meta", "trained", "shared", "totals")
    store.clear("models")


def usable_by_speaker(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Group the clips that have features."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.frames:
            groups.setdefault(entry.speaker, []).append(entry)
    return groups


def _words(system: System, entries: Sequence[Entry]) -> dict[str, set[str | None]]:
    groups = usable_by_speaker(entries) if system.needs_word else {}
    return {name: {entry.word for entry in own} for name, own in groups.items()}


def _samples(store: Store, entries: Iterable[Entry]) -> list[Sample]:
    return [
        Sample(unpack(store.get("features", entry.number))["features"], entry.speaker, entry.word)
        for entry in entries
        if entry.frames
    ]

"""Adding clips to a gallery, in one transaction for each speaker."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from asmlip.errors import InputError
from asmlip.gallery.footage import Footage
from asmlip.gallery.people import source_of, speakers_of, tidy_word
from asmlip.gallery.results import Enrolment, Speaker
from asmlip.gallery.setup import Setup
from asmlip.gallery.state import State
from asmlip.gallery.store import Entry, Store, create, transaction, unpack
from asmlip.gallery.training import forget_models, is_trained
from asmlip.io import Row
from asmlip.systems import IncrementalSystem, Sample

_CLIPS_TO_MATCH = 8
_GOOD_COVERAGE = 0.8


class FootageIndex:
    """Finds the enrolled clips that have decoded frames in common with another."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries: list[Entry] = []
        self._frames: set[int] = set()
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        """Note one more clip."""
        self.entries.append(entry)
        self._frames |= _frames(entry)

    def sharing(self, footage: Footage) -> list[Entry]:
        """Return the clips that hold any of these frames."""
        frames = self._frames.intersection(footage.fingerprints.tolist())
        return [entry for entry in self.entries if frames & _frames(entry)] if frames else []


class Enroller:
    """Adds speakers in turn, and rereads the file only when another process has changed it."""

    def __init__(self, path: Path, setup: Setup) -> None:
        self._path, self._setup = path, setup
        self._stamp: bytes | None = None
        self._index = FootageIndex([])
        self._state: State | None = None

    def add(self, name: str, clips: Sequence[tuple[Row, Footage | InputError]]) -> Enrolment:
        """Enrol one speaker's clips. A new gallery is created only if any is usable."""
        errors = [str(footage) for _, footage in clips if isinstance(footage, InputError)]
        usable = [(row, footage) for row, footage in clips if isinstance(footage, Footage)]
        if self._state is None and not self._path.exists():
            if not usable:
                return Enrolment(Speaker(name, ()), 0, (), tuple(errors), ())
            create(self._path, self._setup.save)
        with transaction(self._path, write=True) as store:
            if self._state is None or store.stamp != self._stamp:
                self._state = State.stored(self._setup, store)
                self._index = FootageIndex(store.entries())
            before = [entry for entry in self._index.entries if entry.speaker == name]
            new, probes, repeated, warnings = [], [], [], []
            for row, footage in usable:
                try:
                    if self._is_repeat(name, row, footage):
                        repeated.append(str(row.clip))
                        continue
                    new.append(self._insert(store, name, row, footage))
                    probes.append(Sample(footage.probe, word=new[-1].word))
                    if (coverage := footage.kept.get("coverage", 1.0)) < _GOOD_COVERAGE:
                        warnings.append(
                            f"{row.clip}: the lips were found in only {coverage:.0%} of its frames."
                        )
                except _UnfitError as error:
                    errors.append(f"{row.clip}: {error}")
            if not before:
                warnings += _lookalikes(self._state, name, probes)
            if new:
                warnings += self._update_models(self._state, store, before, new)
        self._stamp = store.stamp
        speaker = speakers_of(before + new).get(name, Speaker(name, ()))
        return Enrolment(speaker, len(new), tuple(repeated), tuple(errors), tuple(warnings))

    def _is_repeat(self, name: str, row: Row, footage: Footage) -> bool:
        """Whether the speaker has most of these frames already."""
        held: set[int] = set()
        for entry in self._index.sharing(footage):
            if entry.speaker == name:
                held |= _frames(entry)
            elif entry.face == row.clip.face:  # two faces in one video may be two people
                raise _UnfitError(
                    f"this footage is already enrolled as {entry.speaker!r}, from {entry.source}. "
                    "If that name is wrong, use `asmlip gallery rename` or `remove`."
                )
        frames = set(footage.fingerprints.tolist())
        return 2 * len(frames & held) > len(frames)

    def _insert(self, store: Store, name: str, row: Row, footage: Footage) -> Entry:
        entries = self._index.entries
        if self._setup.system.reads_feature_files and entries:
            usual = unpack(store.get("mouths", entries[0].number))["features"].shape[1]
            if (found := footage.probe.shape[1]) != usual:
                raise _UnfitError(f"it has {found} values a frame, but the gallery has {usual}.")
        entry = Entry(
            int(store.find("meta", "last_clip") or 0) + 1,
            name,
            source_of(row.clip),
            row.clip.face,
            tidy_word(row.word),
            footage.frames,
            footage.fingerprints.astype("<u8").tobytes(),
        )
        store.put("meta", "last_clip", b"%d" % entry.number)
        save_clip(store, entry, footage)
        self._index.add(entry)
        return entry

    def _update_models(
        self, state: State, store: Store, before: Sequence[Entry], new: Sequence[Entry]
    ) -> list[str]:
        """Extend incremental models. Drop others, to be trained once after the last speaker."""
        store.delete("meta", "estimate")
        if not isinstance(self._setup.system, IncrementalSystem):
            forget_models(store)
            if store.find("meta", "calibration") is not None:
                store.delete("meta", "calibration")
                return [f"{self._setup.name} retrains, so run `asmlip gallery calibrate` again."]
        elif is_trained(store):
            self._state = dataclasses.replace(
                state, trained=state.models.extended(store, before, new)
            )
        else:
            self._state = State.complete(self._setup, store, save=True)
        return []


def save_clip(store: Store, entry: Entry, footage: Footage) -> None:
    """Write a clip's three rows."""
    assert footage.enrolment is not None
    store.put("clips", *entry._replace(frames=footage.frames))
    store.put_arrays("mouths", entry.number, footage.kept)
    store.put_arrays("features", entry.number, {"features": footage.enrolment})


class _UnfitError(Exception):
    """One clip does not belong in this gallery, which is no reason to stop."""


def _lookalikes(state: State, name: str, probes: Sequence[Sample]) -> list[str]:
    """Warn of the closest speaker whose threshold at least half of these clips reach."""
    if not (probes and state.decides):
        return []
    scores = state.models.score(probes[:_CLIPS_TO_MATCH])
    reached = np.sum(scores >= state.threshold(speakers=scores.shape[1]), axis=0)
    matches = np.flatnonzero((reached > 0) & (2 * reached >= np.isfinite(scores).sum(axis=0)))
    if not matches.size:
        return []
    other = list(state.models.speakers)[matches[np.nanmean(scores[:, matches], axis=0).argmax()]]
    return [
        f"{name!r} matches {other!r}, who is already enrolled. If they are one person, join them "
        "with `asmlip gallery rename --merge`."
    ]


def _frames(entry: Entry) -> set[int]:
    return set(np.frombuffer(entry.fingerprints, "<u8").tolist())

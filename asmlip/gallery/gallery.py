"""The gallery as users see it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from asmlip.errors import InputError
from asmlip.gallery import upkeep
from asmlip.gallery.enrolment import Enroller
from asmlip.gallery.footage import Footage, read_footage
from asmlip.gallery.people import find_clip, known, speakers_of, tidy, tidy_word
from asmlip.gallery.results import Check, Decision, Enrolment, Rates, Speaker
from asmlip.gallery.setup import Setup, record
from asmlip.gallery.state import Probe, State, decide
from asmlip.gallery.store import Store, compact, transaction
from asmlip.gallery.training import forget_models
from asmlip.io import Clip, Row
from asmlip.io.clip import as_clip
from asmlip.lips import LipModel
from asmlip.metrics.roc import check_share
from asmlip.parallel import announce_compiling, parallel_map
from asmlip.systems import IncrementalSystem, System

if TYPE_CHECKING:
    from hmm import HMM

Clips: TypeAlias = Clip | Path | str | Iterable[Clip | Path | str]


class Gallery:
    """Enrolled speakers in one file, which the first enrolment creates.

    ``system`` and ``lips`` set up a new gallery. An existing one remembers them, and refuses
    others; only a `System` of your own must be given each time. ``jobs`` limits the worker
    processes. Any number of objects, threads and processes may use one file at once.
    """

    def __init__(
        self,
        path: Path | str,
        *,
        system: str | System | None = None,
        lips: LipModel | None = None,
        jobs: int | None = None,
    ) -> None:
        self.path = Path(path)
        self._system, self._lips, self._jobs = system, lips, jobs
        self._verified = False
        self._cached: tuple[bytes | None, State] | None = None

    def enroll(self, speaker: str, clips: Clips, *, word: str | None = None) -> Enrolment:
        """Add clips of one person. Those that cannot be used are listed in the result."""
        return self.enroll_list([Row(clip, speaker, str(clip), word) for clip in _clips(clips)])[0]

    def enroll_list(
        self, rows: Iterable[Row], *, done: Callable[[Enrolment], object] | None = None
    ) -> list[Enrolment]:
        """Add the rows of `read_list` or `list_folders`, telling ``done`` of each person saved."""
        if self.path.exists():
            with self._open() as store:
                setup = self._setup(store)
                setup.require_match(store)
        elif self.path.parent.is_dir():
            setup = self._setup(None)
        else:
            raise InputError(f"{self.path}: there is no folder {self.path.parent}.")
        groups: dict[str, list[Row]] = {}
        for row in rows:
            if not tidy_word(row.word) and setup.system.needs_word:
                raise InputError(
                    f"{row.clip}: {setup.name} is text dependent, so every clip needs a word: "
                    "from --word, a word column, or folders laid out as speaker/word/clip."
                )
            groups.setdefault(tidy(row.speaker), []).append(row)
        if not groups:
            raise InputError("There are no clips to enrol.")
        footage = self._read(setup, [r.clip for own in groups.values() for r in own], enrol=True)
        enroller, results = Enroller(self.path, setup), []
        for name, own in groups.items():
            results.append(enroller.add(name, [(row, next(footage)) for row in own]))
            if done:
                done(results[-1])
        next(footage, None)  # lets the workers and the progress bar finish
        if any(result.speaker.clips for result in results):
            self._train(setup)
        return results

    def identify(
        self, clips: Clips, *, word: str | None = None, far: float | None = None, top: int = 1
    ) -> list[Decision]:
        """Name the speaker of each clip, or nobody, and keep the ``top`` candidates.

        About the share ``far`` of strangers get a name, whatever the size of the gallery.
        """
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}.")
        return self._decide(_clips(clips), None, tidy_word(word), far, top)

    def verify(
        self, speaker: str, clips: Clips, *, word: str | None = None, far: float | None = None
    ) -> list[Decision]:
        """Accept or reject each clip as ``speaker``, passing the share ``far`` of strangers."""
        return self._decide(_clips(clips), speaker, tidy_word(word), far, 1)

    def speakers(self) -> list[Speaker]:
        """Return everybody, in the order of their first clips."""
        with self._open() as store:
            return list(speakers_of(store.entries()).values())

    @property
    def system_name(self) -> str:
        """The gallery's system, with any settings."""
        with self._open() as store:
            return record(store)["spec"] or record(store)["system"]

    def threshold(self, far: float | None = None) -> float:
        """Return the score that `verify` asks for, or raise InputError if it cannot decide yet."""
        return self._state(far).threshold(far)

    @property
    def caution(self) -> str | None:
        """Why decisions cannot be made yet, or are not to be relied on. None if all is well."""
        try:
            self.threshold()
        except InputError as unready:
            return str(unready)
        return self._state().caution

    def hmms(self, speaker: str) -> "dict[str | None, HMM]":
        """Return a speaker's HMMs by word, with None for the text-independent one."""
        state = self._state()
        model = state.models.speakers[self._modelled(state, speaker)]
        if not (models := state.setup.system.hmms(state.models.shared, model)):
            raise InputError(f"{self.path}: {state.setup.name} has no HMMs.")
        return models

    def check(self, *, far: float | None = None) -> Check:
        """Look for damage, then leave out one clip at a time to find weak or confusable people."""
        with self._open() as store:
            store.verify()
            return upkeep.check(self._state_in(store, far), store, far)

    def calibrate(self, rows: Iterable[Row] | None = None, *, far: float | None = None) -> Rates:
        """Fit and store a threshold, from the scores of `check` or from further clips.

        Names in ``rows`` that are not enrolled are strangers. ``far`` becomes the default.
        """
        with self._open(write=True) as store:
            state = self._state_in(store, far)
            further = None
            if rows is not None:
                rows = list(rows)
                further = zip(rows, self._read(state.setup, [r.clip for r in rows]), strict=True)
            return upkeep.calibrate(state, store, far or state.far, further)

    def reset_calibration(self) -> None:
        """Go back to the threshold that the gallery had before `calibrate`."""
        with self._open(write=True) as store:
            store.delete("meta", "calibration", "far")

    def rename(self, speaker: str, new_name: str, *, merge: bool = False) -> None:
        """Change a name. With ``merge`` it may be somebody's already, and the two become one."""
        with self._open(write=True) as store:
            entries = store.entries()
            names = {entry.speaker for entry in entries}
            old, new = known(self.path, speaker, names), tidy(new_name)
            if new == old:
                return
            if new in names and not merge:
                raise InputError(
                    f"{self.path}: {new!r} is already enrolled. To join the two, pass --merge."
                )
            for entry in entries:
                if entry.speaker == old:
                    store.put("clips", *entry._replace(speaker=new))
            if new not in names:
                if (model := store.find("models", old)) is not None:
                    store.delete("models", old)
                    store.put("models", new, model)
                return
            setup = self._forget(store)
        self._train(setup)

    def remove(self, speaker: str, *, clip: int | Path | str | None = None) -> Speaker:
        """Erase a person, or one clip given by its number or path, and return what is gone."""
        with self._open(write=True) as store:
            entries = store.entries()
            name = known(self.path, speaker, {entry.speaker for entry in entries})
            gone = [entry for entry in entries if entry.speaker == name]
            if clip is not None:
                gone = [find_clip(self.path, gone, clip)]
            for table in ("clips", "mouths", "features"):
                store.delete(table, *(entry.number for entry in gone))
            # Even sums are made anew, since subtracting would leave the person's rounding errors.
            setup = self._forget(store)
        try:
            compact(self.path)
        except InputError as error:
            raise InputError(
                f"{error} The removal is done, but fragments may stay in the file until "
                "`asmlip gallery rebuild` or another `remove` succeeds."
            ) from None
        self._train(setup)
        return speakers_of(gone)[name]

    def rebuild(
        self, *, system: str | System | None = None, lips: LipModel | None = None
    ) -> list[str]:
        """Make the speakers anew from the stored mouths, with another system or lip model if given.

        Any calibration is dropped. Returns an error for each clip that had to be set aside.
        """
        system, lips = system or self._system, lips or self._lips
        with self._open(write=True) as store:
            errors = upkeep.rebuild(Setup.choose(store, system, lips), store, self._jobs)
        self._system, self._lips = system, lips
        compact(self.path)
        return errors

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[Store]:
        with transaction(self.path, write=write) as store:
            if not self._verified:
                store.verify(if_quick=True)
                self._verified = True
            yield store

    def _setup(self, store: Store | None) -> Setup:
        announce_compiling()
        return Setup.choose(store, self._system, self._lips)

    def _state(self, far: float | None = None) -> State:
        with self._open() as store:
            return self._state_in(store, far)

    def _state_in(self, store: Store, far: float | None) -> State:
        """Return the state of a gallery that has models, and check ``far`` on the way."""
        if far is not None:
            check_share("far", far)
        cached = self._cached
        if cached is None or cached[0] != store.stamp:
            cached = self._cached = store.stamp, State.complete(self._setup(store), store)
        _ = cached[1].models  # raises while there are too few speakers
        return cached[1]

    def _modelled(self, state: State, speaker: str) -> str:
        if (name := tidy(speaker)) not in state.models.speakers:
            known(self.path, name, [other.name for other in self.speakers()])
            raise InputError(f"{self.path}: {name!r} has no usable clip. Enrol another.")
        return name

    def _read(
        self, setup: Setup, clips: Sequence[Clip], *, enrol: bool = False
    ) -> Iterator[Footage | InputError]:
        work = partial(read_footage, setup, enrol=enrol)
        return parallel_map(work, clips, jobs=self._jobs, label="Tracking")

    def _decide(
        self, clips: list[Clip], claimed: str | None, word: str | None, far: float | None, top: int
    ) -> list[Decision]:
        state = self._state(far)
        names = state.candidates(word, None if claimed is None else self._modelled(state, claimed))
        threshold = state.threshold(far, len(names))
        read = zip(clips, self._read(state.setup, clips), strict=True)
        scores = state.scores(Probe.of(clip, footage, word) for clip, footage in read)
        return [
            decide(str(clip), own, names, threshold, top)
            for clip, own in zip(clips, scores, strict=True)
        ]

    def _forget(self, store: Store) -> Setup | None:
        """Drop what was learned, and return the setup to learn it again with, if one is at hand."""
        setup = None
        with suppress(InputError):  # a gallery that awaits `rebuild` can still be edited
            (chosen := self._setup(store)).require_match(store)
            setup = chosen
        forget_models(store)
        store.delete("meta", "estimate")
        if not (setup and isinstance(setup.system, IncrementalSystem)):
            store.delete("meta", "calibration")
        return setup

    def _train(self, setup: Setup | None) -> None:
        if setup:
            with self._open(write=True) as store:
                state = State.complete(setup, store, save=True)
            self._cached = store.stamp, state


def _clips(clips: Clips) -> list[Clip]:
    several = [clips] if isinstance(clips, Clip | os.PathLike | str) else clips
    return [as_clip(clip) for clip in several]

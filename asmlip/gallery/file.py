"""Opening a gallery's file with its recogniser, which is reread only when the file has changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from asmlip.errors import InputError
from asmlip.gallery import models, rebuilding
from asmlip.gallery.setup import Setup
from asmlip.gallery.store import ReadOnlyError, Store, transaction
from asmlip.lips import LipModel
from asmlip.metrics.roc import check_share
from asmlip.parallel import announce_compiling
from asmlip.recognition import Recogniser
from asmlip.systems import System


@dataclass(frozen=True)
class Loaded:
    """An up-to-date gallery in memory, as of one `Store.stamp`."""

    path: Path
    stamp: bytes | None
    setup: Setup
    recogniser: Recogniser | None  # None with too few speakers
    calibrated: bool
    copy: Store | None = None  # takes the place of a stale file that is read-only

    def trained(self) -> Recogniser:
        """Return the recogniser, or raise an error that says what it lacks."""
        if self.recogniser is None:
            least = self.setup.system.min_speakers
            lack = f"{self.setup.name} needs {least} speakers"
            lack = lack if least > 1 else "nobody is enrolled"
            raise InputError(f"{self.path}: {lack}. Add more with `asmlip enroll`.")
        return self.recogniser

    def deciding(self, far: float | None) -> Recogniser:
        """Return a recogniser that has a threshold, and check ``far`` on the way."""
        if far is not None:
            check_share("far", far)
        if not self.trained().decides:
            raise InputError(
                f"{self.path}: {self.setup.name} ships no threshold, and the gallery has too few "
                "clips to fit one. Enrol more clips or speakers, or give further clips to "
                "`asmlip gallery calibrate --list`."
            )
        return self.trained()


@dataclass
class GalleryFile:
    """A gallery's path, with the system and lip model that the user gave, if any."""

    path: Path
    system: str | System | None
    lips: LipModel | None
    jobs: int | None
    _verified: bool = False
    _loaded: Loaded | None = None

    @contextmanager
    def open(self, *, write: bool = False) -> Iterator[Store]:
        with transaction(self.path, write=write) as store:
            if not self._verified:
                store.verify(if_quick=True)
                self._verified = True
            yield store

    def setup(self, store: Store | None) -> Setup:
        """Return the setup of a new gallery, or that of ``store`` if the user's is the same."""
        announce_compiling()
        setup = Setup.choose(store, self.system, self.lips)
        if store:
            setup.require_match(store)
        return setup

    @contextmanager
    def open_loaded(self) -> Iterator[tuple[Store, Loaded]]:
        """Open the file for reading, with its recogniser. A stale gallery is rebuilt first."""
        read_only = False
        while True:
            with self.open() as store:
                loaded = self._loaded
                if not (loaded and loaded.stamp == store.stamp):
                    loaded = self._loaded = self._read(store, read_only)
                if loaded:
                    yield store, loaded
                    return
            try:
                with self.open(write=True) as store:
                    if (setup := self.setup(store)).is_stale(store):  # unless another was first
                        rebuilding.upgrade(setup, store, self.jobs)
                    loaded = _load(setup, store)
                self._loaded = replace(loaded, stamp=store.stamp)
            except ReadOnlyError:
                read_only = True

    def load(self) -> Loaded:
        with self.open_loaded() as (_, loaded):
            return loaded

    def train(self) -> None:
        """Store the models that a change has dropped. Without its system, a reader trains them."""
        with self.open(write=True) as store:
            try:
                setup = self.setup(store)
            except InputError:
                return
            if not setup.is_stale(store):
                models.complete_recogniser(setup, store, save=True)

    def _read(self, store: Store, read_only: bool) -> Loaded | None:
        """Load the gallery, or return None if its file has to be rebuilt first."""
        if not (setup := self.setup(store)).is_stale(store):
            return _load(setup, store)
        if not read_only:
            return None
        copy = store.in_memory()
        rebuilding.upgrade(setup, copy, self.jobs, in_memory=True)
        return replace(_load(setup, copy), copy=copy)


def _load(setup: Setup, store: Store) -> Loaded:
    recogniser = models.complete_recogniser(setup, store)
    return Loaded(store.path, store.stamp, setup, recogniser, models.is_calibrated(store))

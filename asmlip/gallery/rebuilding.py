"""Making a gallery's features and models anew from its stored mouths."""

import sys
from contextlib import suppress
from functools import partial

from asmlip.arrays import Arrays
from asmlip.errors import InputError
from asmlip.gallery.checking import calibrate
from asmlip.gallery.models import (
    complete_recogniser,
    forget_models,
    is_calibrated,
    save_calibration,
    save_clip,
)
from asmlip.gallery.setup import Setup, record
from asmlip.gallery.store import Entry, Store
from asmlip.lips import Mouth, moving_frames, retrack
from asmlip.parallel import parallel_map
from asmlip.recognition import check_clip
from asmlip.recognition.clips import Accepted, accept
from asmlip.recognition.revision import nearly_equal
from asmlip.systems.recordings import from_arrays

_CLIPS_AT_ONCE = 512


def rebuild(setup: Setup, store: Store, jobs: int | None) -> list[str]:
    """Make all features and models anew, and return an error for each clip that is set aside."""
    entries, errors = store.entries(), []
    convert = partial(_converted, setup, record(store)["lips"] != setup.lips.digest)
    for start in range(0, len(entries), _CLIPS_AT_ONCE):
        chunk = entries[start : start + _CLIPS_AT_ONCE]
        work = [(entry, store.arrays("mouths", entry.number)) for entry in chunk]
        results = parallel_map(convert, work, jobs=jobs, label="Rebuilding")
        for entry, result in zip(chunk, results, strict=True):
            if isinstance(result, Accepted):
                save_clip(store, entry, result.clip, result.enrolment)
            else:  # the mouth stays, for a later rebuild that can use it
                errors.append(str(result))
                store.put("clips", *entry._replace(frames=0))
                store.delete("features", entry.number)
    if errors and len(errors) == len(entries):
        raise InputError(f"{errors[0]}\n{store.path}: no clip suits {setup.name}. Nothing changed.")
    store.delete("meta", "calibration")
    _retrain(setup, store)
    return errors


def upgrade(setup: Setup, store: Store, jobs: int | None, *, in_memory: bool = False) -> None:
    """Bring a stale gallery up to date, and say so on standard error."""
    store.put("meta", "stamp", b"")  # so that a read-only file fails before any work
    if _has_current_features(setup, store):
        _retrain(setup, store)
        return
    where = ", in memory because the file is read-only" if in_memory else ""
    print(
        f"{store.path}: {setup.name} has changed since these people were enrolled. "
        f"Rebuilding them from their stored mouths{where}.",
        file=sys.stderr,
    )
    was_calibrated = is_calibrated(store)
    notes = [f"Set aside: {error}" for error in rebuild(setup, store, jobs)]
    if was_calibrated and (recogniser := complete_recogniser(setup, store)):
        outcome = "dropped"
        with suppress(InputError):
            calibration, _ = calibrate(recogniser, setup, store, None, None)
            save_calibration(store, "calibration", calibration)
            outcome = "fitted again, on the gallery's own clips"
        notes.append(f"The calibration was for the old scores, so it was {outcome}.")
    for note in notes:
        print(note, file=sys.stderr)


def _retrain(setup: Setup, store: Store) -> None:
    setup.save(store)
    forget_models(store)
    complete_recogniser(setup, store, save=True)


def _has_current_features(setup: Setup, store: Store) -> bool:
    """Whether a gallery of 0.1.0, which recorded no revision, has features that still hold."""
    if store.find("meta", "revision") is not None or not setup.is_as_recorded(store):
        return False
    for entry in [entry for entry in store.entries() if entry.frames][:3]:
        recording = from_arrays(store.arrays("mouths", entry.number))
        if isinstance(recording, Mouth):
            recording = recording[moving_frames(recording)]  # the frames that it enrolled
        try:
            features = setup.system.features_of(recording, setup.lips, enrolment=True)
        except InputError:
            return False
        if not nearly_equal(store.arrays("features", entry.number)["features"], features):
            return False
    return True


def _converted(setup: Setup, new_lips: bool, clip: tuple[Entry, Arrays]) -> Accepted | InputError:
    entry, recording = clip[0], from_arrays(clip[1])
    if setup.system.needs_word and not entry.word:
        return InputError(f"{entry.source}: {setup.name} needs its word, and none was enrolled.")
    if isinstance(recording, Mouth) and (new_lips or not entry.frames):
        recording = retrack(recording, setup.lips)
    try:
        checked = check_clip(entry.source, recording, stored=True)
        return accept(checked, setup.system, setup.lips, enrol=True)
    except InputError as error:
        return error

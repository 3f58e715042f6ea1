"""Checking, calibrating and rebuilding a gallery."""

import dataclasses
from collections.abc import Iterable
from functools import partial

import numpy as np

from asmlip.arrays import Arrays
from asmlip.errors import InputError
from asmlip.gallery.calibration import MIN_SCORES
from asmlip.gallery.enrolment import FootageIndex, save_clip
from asmlip.gallery.footage import Footage, use_kept
from asmlip.gallery.people import tidy, tidy_word
from asmlip.gallery.results import Check, Rates
from asmlip.gallery.setup import Setup, record
from asmlip.gallery.state import Probe, State
from asmlip.gallery.store import Entry, Store, unpack
from asmlip.gallery.training import forget_models
from asmlip.gallery.trials import (
    FEW_SPEAKERS,
    Trials,
    fit_threshold,
    leave_clips_out,
    leave_speakers_out,
    own_threshold,
    standings,
)
from asmlip.io import Row
from asmlip.parallel import parallel_map

_CLIPS_AT_ONCE = 512


def check(state: State, store: Store, far: float | None) -> Check:
    """Judge the speakers and the threshold on the gallery's own clips."""
    threshold = state.threshold(far, len(state.models.speakers))
    enrolled = leave_clips_out(state.setup, store)
    strangers = leave_speakers_out(state.setup, store)
    speakers = tuple(standings(enrolled, strangers, threshold))
    return Check(speakers, _rates(state, far or state.far, enrolled, strangers))


def calibrate(
    state: State,
    store: Store,
    far: float,
    further: Iterable[tuple[Row, Footage | InputError]] | None,
) -> Rates:
    """Store a threshold fitted to the gallery's or ``further`` clips, and count its errors."""
    errors: list[str] = []
    if further is None:
        enrolled = leave_clips_out(state.setup, store)
        strangers = leave_speakers_out(state.setup, store)
        calibration = own_threshold(state.setup, strangers, lambda: enrolled)
    else:
        enrolled, strangers, errors = _further_trials(state, store, further)
        calibration = fit_threshold(strangers, enrolled)
    if calibration is None:
        found = max(len(strangers.impostor), len(enrolled.impostor))
        problem = (
            f"{state.path}: a threshold needs {MIN_SCORES} false claims, and these clips give "
            f"{found}. Enrol more people, or give clips of strangers with --list."
        )
        raise InputError("\n".join([*errors, problem]))
    store.put("meta", "calibration", calibration.to_bytes())
    store.put("meta", "far", repr(float(far)).encode())
    rates = _rates(dataclasses.replace(state, calibration=calibration), far, enrolled, strangers)
    people = len(set(strangers.truth))
    warnings = []
    if calibration.floor is not None:
        warnings.append(
            "Hardly any of these clips is a stranger's, and strangers may score higher than the "
            "enrolled do against each other. Add clips of people who are not enrolled."
        )
    elif people < FEW_SPEAKERS or calibration.count * far < 1:
        warnings.append(
            f"This threshold is extrapolated from {calibration.count} false claims by {people} "
            f"{'person' if people == 1 else 'people'}. Clips of more strangers would make it surer."
        )
    return dataclasses.replace(rates, errors=tuple(errors), warnings=tuple(warnings))


def rebuild(setup: Setup, store: Store, jobs: int | None) -> list[str]:
    """Make all features and models anew, and return an error for each clip that is set aside."""
    entries, errors = store.entries(), []
    convert = partial(_converted, setup, record(store)["lips"] != setup.lips.digest)
    for start in range(0, len(entries), _CLIPS_AT_ONCE):
        chunk = entries[start : start + _CLIPS_AT_ONCE]
        work = [(entry, unpack(store.get("mouths", entry.number))) for entry in chunk]
        results = parallel_map(convert, work, jobs=jobs, label="Rebuilding")
        for entry, footage in zip(chunk, results, strict=True):
            if isinstance(footage, Footage):
                save_clip(store, entry, footage)
            else:  # the mouth stays, for a later rebuild that can use it
                errors.append(str(footage))
                store.put("clips", *entry._replace(frames=0))
                store.delete("features", entry.number)
    if errors and len(errors) == len(entries):
        raise InputError(f"{errors[0]}\n{store.path}: no clip suits {setup.name}. Nothing changed.")
    setup.save(store)
    forget_models(store)
    store.delete("meta", "calibration", "estimate", "far")
    State.complete(setup, store, save=True)
    return errors


def _further_trials(
    state: State, store: Store, clips: Iterable[tuple[Row, Footage | InputError]]
) -> tuple[Trials, Trials, list[str]]:
    """Score clips from outside the gallery: those of the enrolled, of strangers, and the errors."""
    index, names = FootageIndex(store.entries()), state.models.speakers
    rows, probes = [], list[Probe | InputError]()
    for row, footage in clips:
        if isinstance(footage, Footage) and any(
            entry.face == row.clip.face for entry in index.sharing(footage)
        ):
            footage = InputError(f"{row.clip}: this footage is enrolled, so it tests nothing.")
        rows.append(row)
        probes.append(Probe.of(row.clip, footage, tidy_word(row.word)))
    scored, errors = [], []
    for row, scores in zip(rows, state.scores(probes), strict=True):
        if isinstance(scores, InputError):
            errors.append(str(scores))
        elif not scores:
            errors.append(f"{row.clip}: nobody has enrolled its word, {row.word!r}.")
        else:
            scored.append((tidy(row.speaker), np.array([scores.get(n, np.nan) for n in names])))
    return (
        Trials.of(list(names), [pair for pair in scored if pair[0] in names]),
        Trials.of(list(names), [pair for pair in scored if pair[0] not in names]),
        errors,
    )


def _converted(setup: Setup, new_lips: bool, clip: tuple[Entry, Arrays]) -> Footage | InputError:
    entry, kept = clip
    if setup.system.needs_word and not entry.word:
        return InputError(f"{entry.source}: {setup.name} needs its word, and none was enrolled.")
    return use_kept(setup, kept, entry.source, enrol=True, refit=new_lips or not entry.frames)


def _rates(state: State, far: float, enrolled: Trials, strangers: Trials) -> Rates:
    threshold, genuine = state.threshold(far), enrolled.genuine
    impostor = max(strangers.impostor, enrolled.impostor, key=lambda s: min(len(s), MIN_SCORES))
    rejects, accepts = int(np.sum(genuine < threshold)), int(np.sum(impostor >= threshold))
    return Rates(far, threshold, rejects, len(genuine), accepts, len(impostor))

"""One system on one fold: train, enrol and score, from features on disk."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from asmlip.arrays import Array, Arrays
from asmlip.errors import InputError
from asmlip.evaluation.extraction import Extracted, load_features
from asmlip.evaluation.protocol import Fold, by_speaker
from asmlip.io import Row
from asmlip.parallel import parallel_map
from asmlip.systems import IncrementalSystem, Sample, System
from asmlip.systems.base import add_statistics

# Fixed, since a matrix product's rounding depends on its size: scores must not depend on the
# number of workers.
_PROBES_AT_ONCE = 32


@dataclass(frozen=True)
class Failure:
    """A row of the protocol that a system could not use."""

    system: str
    fold: str
    role: str
    id: str
    speaker: str
    line: int
    reason: str


class _Stored(NamedTuple):
    path: Path
    speaker: str | None
    word: str | None


@dataclass(frozen=True)
class _Chunk:
    probes: Sequence[_Stored]
    speakers: Sequence[str]


@dataclass
class FoldRun:
    """The steps of one run, which note in ``failures`` each row that they pass over."""

    label: str
    fold: Fold
    extracted: Extracted
    jobs: int | None = None
    scheduler: str | None = None
    failures: dict[Row, Failure] = field(default_factory=dict)

    @property
    def system(self) -> System:
        return self.extracted.systems[self.label]

    def train(self) -> Arrays:
        """Return what the fold's speakers share."""
        usable = self.usable(self.fold.training)
        speakers = by_speaker(usable)
        where = f"{self.label}, fold {self.fold.name}"
        if len(speakers) < self.system.min_speakers:
            reasons = [failure.reason for failure in self.failures.values()]
            raise InputError(
                f"{where}: {len(speakers)} speakers have a usable clip to train on, and it needs "
                f"{self.system.min_speakers}.\n  " + "\n  ".join(reasons[:10])
            )
        try:
            if isinstance(self.system, IncrementalSystem):  # one speaker in memory at a time
                own = [self._stored(usable, rows) for rows in speakers.values()]
                work = partial(_statistics, self.system)
                totals: Arrays = {}
                for added in parallel_map(work, own, jobs=self.jobs, label="Training"):
                    totals = add_statistics(totals, added)
                [shared] = parallel_map(self.system.train_from, [totals])
            else:
                [shared] = parallel_map(self.system.train, [_load(self._stored(usable, usable))])
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
        return shared

    def enrol(self, shared: Arrays) -> dict[str, Arrays]:
        """Return the model of each speaker who could be enrolled."""
        usable = self.usable(self.fold.role("enroll"))
        speakers = by_speaker(usable)
        results = parallel_map(
            partial(_enrol, self.system, shared),
            [self._stored(usable, rows) for rows in speakers.values()],
            jobs=self.jobs,
            label="Enrolling",
        )
        models = {}
        for (speaker, rows), model in zip(speakers.items(), results, strict=True):
            if isinstance(model, InputError):
                for row in rows:
                    self.fail(row, f"{row.clip}: {speaker} was not enrolled: {model}")
            else:
                models[speaker] = model
        return models

    def score(self, shared: Arrays, models: dict[str, Arrays], rows: Sequence[Row]) -> Array:
        """Return rows × the fold's enrolled speakers, with NaN where either could not be used."""
        usable = self.usable(rows)
        chunks = list(self._chunks(usable, list(models)))
        results = parallel_map(
            partial(_score, self.label, self.system, shared, models),
            [
                _Chunk([_Stored(usable[row], None, row.word) for row in probes], speakers)
                for probes, speakers in chunks
            ],
            jobs=self.jobs,
            scheduler=self.scheduler,
            label=f"Scoring {self.label}",
        )
        matrix = np.full((len(rows), len(self.fold.enrolled)), np.nan)
        row_of = {row: index for index, row in enumerate(rows)}
        column_of = {speaker: index for index, speaker in enumerate(self.fold.enrolled)}
        for (probes, speakers), scores in zip(chunks, results, strict=True):
            columns = [column_of[speaker] for speaker in speakers]
            for row, result in zip(probes, scores, strict=True):
                if isinstance(result, InputError):
                    self.fail(row, f"{row.clip}: {result}")
                elif np.isnan(result).all():
                    self.fail(row, f"{row.clip}: the system gave it no score.")
                else:
                    matrix[row_of[row], columns] = result
        return matrix

    def usable(self, rows: Sequence[Row], *, as_probes: bool = False) -> dict[Row, Path]:
        """Return the feature file of each row that has one."""
        found = {}
        for row in rows:
            entry = self.extracted.entry(self.label, row, as_probe=as_probes)
            if isinstance(entry, InputError):
                self.fail(row, str(entry))
            elif (width := self.extracted.widths.get(row.clip, self._width)) != self._width:
                usual = f"most training files have {self._width}"
                self.fail(row, f"{row.clip}: it has {width} values a frame, but {usual}.")
            else:
                found[row] = entry
        return found

    def fail(self, row: Row, reason: str) -> None:
        failure = Failure(
            self.label, row.fold, str(row.role), row.id, row.speaker, row.line, reason
        )
        self.failures.setdefault(row, failure)

    @cached_property
    def _width(self) -> int:
        """The usual number of values a frame in the fold's feature files, or 0 for video."""
        widths = filter(None, (self.extracted.widths.get(row.clip) for row in self.fold.training))
        return mode([*widths] or [0])

    def _chunks(
        self, probes: Iterable[Row], speakers: list[str]
    ) -> Iterator[tuple[list[Row], list[str]]]:
        """Split probes into chunks, each with the speakers that it can be compared with.

        A speaker whose enrolment of a word failed loses only that word's trials.
        """
        words: dict[str | None, list[Row]] = {}
        for row in probes:
            words.setdefault(row.word if self.system.needs_word else None, []).append(row)
        said = {(row.speaker, row.word) for row in self.usable(self.fold.role("enroll"))}
        for word, rows in words.items():
            able = [speaker for speaker in speakers if word is None or (speaker, word) in said]
            for start in range(0, len(rows), _PROBES_AT_ONCE):
                yield rows[start : start + _PROBES_AT_ONCE], able

    @staticmethod
    def _stored(files: dict[Row, Path], rows: Iterable[Row]) -> list[_Stored]:
        return [_Stored(files[row], row.speaker, row.word) for row in rows]


def _load(stored: Sequence[_Stored]) -> list[Sample]:
    return [Sample(load_features(path), speaker, word) for path, speaker, word in stored]


def _statistics(system: IncrementalSystem, stored: Sequence[_Stored]) -> Arrays:
    return system.statistics(_load(stored))


def _enrol(system: System, shared: Arrays, stored: Sequence[_Stored]) -> Arrays | InputError:
    try:
        return system.enrol(shared, _load(stored))
    except InputError as error:
        return error


def _score(
    label: str, system: System, shared: Arrays, models: Mapping[str, Arrays], chunk: _Chunk
) -> list[Array | InputError]:
    """Return each probe's scores, or why it has none."""
    shape = len(chunk.probes), len(chunk.speakers)
    if not chunk.speakers:
        return [InputError("nobody whom it can be compared with was enrolled.")] * shape[0]
    try:
        scores = system.score(shared, [models[s] for s in chunk.speakers], _load(chunk.probes))
    except InputError as error:
        if shape[0] == 1:
            return [error]
        singles = [_Chunk([probe], chunk.speakers) for probe in chunk.probes]
        return [_score(label, system, shared, models, single)[0] for single in singles]
    if np.shape(scores) != shape:
        raise InputError(
            f"{label}: score must return probes × speakers, {shape}, not {np.shape(scores)}."
        )
    return list(np.asarray(scores, dtype=float))

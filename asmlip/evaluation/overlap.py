"""The same footage on both sides of an experiment, or under two speakers' names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from asmlip.arrays import Array
from asmlip.evaluation.copies import find_copies
from asmlip.io import FRAME_RATE, Clip, Row
from asmlip.io.table import Problems

_SIDES = {"enroll": 0, "background": 0, "dev": 1, "test": 2}


def same_file_problems(rows: Sequence[Row]) -> Problems:
    """Find rows that clash by their paths and times alone, before anything is decoded."""
    files = defaultdict(list)
    for clip in dict.fromkeys(row.clip for row in rows):
        files[clip.path.resolve()].append(clip)
    return _clashes(rows, (group for clips in files.values() for group in _overlapping(clips)))


def same_content_problems(rows: Sequence[Row], fingerprints: Mapping[Clip, Array]) -> Problems:
    """Find rows that clash by a shared fingerprint, whatever their files are called."""
    clips, marks = list(fingerprints), [np.unique(hashes) for hashes in fingerprints.values()]
    owners = np.repeat(np.arange(len(clips)), [len(hashes) for hashes in marks])
    joined = np.concatenate([np.empty(0, np.uint64), *marks])
    order = np.argsort(joined, kind="stable")
    _, starts, counts = np.unique(joined[order], return_index=True, return_counts=True)
    runs = zip(starts[counts > 1], counts[counts > 1], strict=True)
    groups = {tuple(owners[order[start : start + count]]) for start, count in runs}
    return _clashes(rows, ([clips[index] for index in group] for group in sorted(groups)))


def lossy_copy_problems(rows: Sequence[Row], sketches: Mapping[Clip, Array]) -> Problems:
    """Find rows that clash because one's file was encoded again from the other's."""
    rows_of = _by_clip(rows)

    def matters(first: Clip, second: Clip) -> bool:
        return any(_clash(one, other) for one in rows_of[first] for other in rows_of[second])

    return _clashes(rows, find_copies(sketches, matters))


def _by_clip(rows: Sequence[Row]) -> dict[Clip, list[Row]]:
    """An attack may well replay footage that was enrolled, so it clashes with nothing."""
    rows_of = defaultdict(list)
    for row in rows:
        if row.role != "attack":
            rows_of[row.clip].append(row)
    return rows_of


def _overlapping(clips: list[Clip]) -> Iterator[list[Clip]]:
    """Yield each part of one file with the earlier parts that are still running at its start.

    Less than a frame of overlap may be rounded away, so that is left to the fingerprints.
    """
    running: list[Clip] = []
    for clip in sorted(clips, key=lambda clip: clip.start or 0):
        beyond = (clip.start or 0) + 1 / FRAME_RATE
        running = [*(one for one in running if one.end is None or one.end > beyond), clip]
        yield running


def _clashes(rows: Sequence[Row], groups: Iterable[Sequence[Clip]]) -> Problems:
    """Report, once for each row, a clash with an earlier row whose clip is in the same group."""
    rows_of = _by_clip(rows)
    found: dict[int, str] = {}
    for group in groups:
        kinds: dict[object, Row] = {}  # rows of one kind clash with the same others
        for row in sorted((row for clip in group for row in rows_of[clip]), key=lambda r: r.line):
            clashes = filter(None, (_clash(row, earlier) for earlier in kinds.values()))
            if clash := next(clashes, None):
                found.setdefault(row.line, clash)
            kinds.setdefault((row.fold, row.role, row.speaker, row.clip.face), row)
    return list(found.items())


def _clash(row: Row, earlier: Row) -> str | None:
    if row.clip.face and earlier.clip.face and row.clip.face != earlier.clip.face:
        return None
    shares = f"{row.id} shares footage with line {earlier.line} ({earlier.id})"
    if row.speaker != earlier.speaker:
        return f"{shares}, but has the speaker {row.speaker!r} and not {earlier.speaker!r}"
    if row.fold == earlier.fold and _SIDES[row.role or ""] != _SIDES[earlier.role or ""]:
        return f"{shares}, so it is both {earlier.role} and {row.role} in fold {row.fold}"
    return None

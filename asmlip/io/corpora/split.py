"""Sharing a corpus's recordings between enrolment and probes."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias, TypeVar

from asmlip.errors import InputError
from asmlip.io.lists import Role, Row

_Item = TypeVar("_Item")
_Recording: TypeAlias = list[Row]  # the rows cut from one file, which always share a role
_Takes: TypeAlias = dict[tuple[str, str | None], list[_Recording]]  # by speaker and word

_USUAL_ENROLMENT = 10


@dataclass(frozen=True, kw_only=True)
class Split:
    """How many recordings go where, for each speaker, or for each word of each speaker.

    Attributes:
        enroll: Recordings to enrol. None is half of them, and at most 10.
        probes: The most recordings to probe with. None is all the rest.
        dev: The share of the probes, and of the strangers, that sets the threshold.
        strangers: Speakers who are never enrolled.
        folds: Independent runs. Each enrols the next recordings and takes the next strangers.
        seed: Shuffles recordings and strangers. None takes them in the order of their names.
    """

    enroll: int | None = None
    probes: int | None = None
    dev: float = 0.0
    strangers: int = 0
    folds: int = 1
    seed: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("enroll", 1), ("probes", 1), ("strangers", 0), ("folds", 1)):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} must be at least {least}, not {value}.")
        if not 0 <= self.dev < 1:
            raise InputError(f"dev is a share from 0 to below 1, not {self.dev}.")
        if self.dev and self.strangers == 1:
            raise InputError("dev and test each need a stranger: ask for at least 2 strangers.")


def assign_roles(folder: Path, rows: Sequence[Row], split: Split, *, by_word: bool) -> list[Row]:
    """Return the protocol. With ``by_word``, takes of every word are enrolled."""
    takes = _takes(rows, split.seed, by_word=by_word)
    if by_word and all(len(recordings) == 1 for recordings in takes.values()):
        takes = _takes(rows, split.seed, by_word=False)  # no word is repeated: probe with others
    speakers = list(dict.fromkeys(speaker for speaker, _ in takes))
    if len(speakers) < max(2, split.strangers + 1):
        wanted = f"{split.strangers} strangers and a client" if split.strangers else "two speakers"
        raise InputError(f"{folder}: a protocol needs {wanted}; found {', '.join(speakers)}.")
    _shuffle(speakers, split.seed)
    protocol: list[Row] = []
    seen = set()
    for fold in range(split.folds):
        strangers = _rotated(speakers, fold * split.strangers)[: split.strangers]
        roles = list(_fold(takes, strangers, split, fold))
        genuine = {role for role, recording in roles if recording[0].speaker not in strangers}
        if "test" not in genuine or (split.dev and "dev" not in genuine):
            raise InputError(
                f"{folder}: too few clips are left to probe with after enrolment. "
                "Add clips, or enrol fewer."
            )
        seen.add(frozenset(recording[0].id for role, recording in roles if role == "enroll"))
        if len(seen) <= fold:
            raise InputError(f"{folder}: fold {fold + 1} would repeat another. Ask for {fold}.")
        roles.sort(key=lambda item: ("enroll", "dev", "test").index(item[0]))
        protocol += [replace(r, role=role, fold=str(fold + 1)) for role, rec in roles for r in rec]
    return protocol


def _takes(rows: Sequence[Row], seed: int | None, *, by_word: bool) -> _Takes:
    recordings = defaultdict(list)
    for row in rows:
        recordings[row.clip.path].append(row)
    takes: _Takes = defaultdict(list)
    for recording in recordings.values():
        takes[recording[0].speaker, recording[0].word if by_word else None].append(recording)
    for key, group in takes.items():
        _shuffle(group, seed, key)
    return takes


def _fold(
    takes: _Takes, strangers: list[str], split: Split, fold: int
) -> Iterator[tuple[Role, _Recording]]:
    dev_strangers = strangers[: min(math.ceil(split.dev * len(strangers)), len(strangers) - 1)]
    probed: defaultdict[str, int] = defaultdict(int)
    for (speaker, _), recordings in takes.items():
        if speaker in strangers:
            role: Role = "dev" if speaker in dev_strangers else "test"
            yield from ((role, recording) for recording in recordings[: split.probes])
            continue
        count = split.enroll or min(math.ceil(len(recordings) / 2), _USUAL_ENROLMENT)
        ordered = _rotated(recordings, fold * count)
        yield from (("enroll", recording) for recording in ordered[:count])
        for recording in ordered[count:][: split.probes]:
            # Counted per speaker, so that the share holds when each word has a single probe.
            before, probed[speaker] = probed[speaker], probed[speaker] + 1
            is_dev = int(probed[speaker] * split.dev) > int(before * split.dev)
            yield "dev" if is_dev else "test", recording


def _shuffle(items: list[_Item], seed: int | None, key: object = None) -> None:
    """One speaker's order does not depend on who else is in the corpus."""
    if seed is not None:
        random.Random(f"{seed} {key}").shuffle(items)


def _rotated(items: list[_Item], steps: int) -> list[_Item]:
    steps %= len(items)
    return items[steps:] + items[:steps]

"""A gallery in memory: its models and its threshold, and the decisions that follow from them."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self, TypeAlias

from asmlip.errors import InputError
from asmlip.gallery.calibration import DEFAULT_FAR, Calibration, far_per_speaker
from asmlip.gallery.footage import Footage
from asmlip.gallery.results import Decision
from asmlip.gallery.setup import Setup
from asmlip.gallery.store import Store
from asmlip.gallery.training import Models, is_trained, usable_by_speaker
from asmlip.gallery.trials import FEW_SPEAKERS, leave_clips_out, leave_speakers_out, own_threshold
from asmlip.systems import Sample

Scores: TypeAlias = dict[str, float]
"""One clip's score for each speaker that it can be compared with."""

_PROBES_AT_ONCE = 32


@dataclass(frozen=True)
class Probe:
    """A clip to be scored, with its name for messages."""

    clip: str
    sample: Sample

    @classmethod
    def of(cls, clip: object, footage: Footage | InputError, word: str | None) -> Self | InputError:
        """Keep only what scoring needs, or pass on the error."""
        if isinstance(footage, InputError):
            return footage
        return cls(str(clip), Sample(footage.probe, word=word))


@dataclass(frozen=True)
class State:
    """All that decisions need, as of one `Store.stamp`."""

    path: Path
    setup: Setup
    trained: Models | None  # None with too few speakers
    calibration: Calibration | None  # takes the place of the system's shipped threshold
    calibrated: bool  # by the user; if not, `calibration` is the gallery's own estimate
    far: float  # the operating point when none is asked for

    @classmethod
    def stored(cls, setup: Setup, store: Store) -> Self:
        """Read what the file holds, and train nothing."""
        setup.require_match(store)
        models = Models.load(setup.system, store) if is_trained(store) else None
        chosen = store.find("meta", "calibration")
        calibration = Calibration.from_bytes(chosen or store.find("meta", "estimate"))
        far = json.loads(store.find("meta", "far") or str(DEFAULT_FAR))
        return cls(store.path, setup, models, calibration, bool(chosen), far)

    @classmethod
    def complete(cls, setup: Setup, store: Store, *, save: bool = False) -> Self:
        """Read the file, and make up for what a change has dropped from it.

        A command that changes the clips ends with this. If it is killed before that, the gallery
        still works, because readers do the same in memory.
        """
        state = cls.stored(setup, store)
        models, calibration = state.trained, state.calibration
        if models is None:
            entries = store.entries()
            if len(usable_by_speaker(entries)) < setup.system.min_speakers:
                return state
            models = Models.train(setup.system, store, entries)
            if save:
                models.save(store)
                store.put("meta", "trained", b"")
        if not (calibration or setup.has_threshold or store.find("meta", "estimate") is not None):
            strangers = leave_speakers_out(setup, store)
            calibration = own_threshold(setup, strangers, lambda: leave_clips_out(setup, store))
            if save:
                store.put("meta", "estimate", calibration.to_bytes() if calibration else b"")
        return cls(store.path, setup, models, calibration, state.calibrated, state.far)

    @property
    def models(self) -> Models:
        """The trained models, or an error that says what they lack."""
        if self.trained is None:
            least = self.setup.system.min_speakers
            lack = (
                f"{self.setup.name} needs {least} speakers" if least > 1 else "nobody is enrolled"
            )
            raise InputError(f"{self.path}: {lack}. Add more with `asmlip enroll`.")
        return self.trained

    @property
    def decides(self) -> bool:
        """Whether there are models and a threshold."""
        return bool(self.trained and (self.calibration or self.setup.has_threshold))

    @property
    def caution(self) -> str | None:
        """Why the threshold is not to be relied on, if it isn't."""
        count = len(self.models.speakers)
        if self.calibrated or self.setup.has_threshold or count >= FEW_SPEAKERS:
            return None
        return (
            f"{self.setup.name} ships no threshold. This one is estimated from only {count} "
            "speakers, so it may reject many true clips and pass some strangers. For a better one, "
            "give clips of other people to `asmlip gallery calibrate --list`."
        )

    def threshold(self, far: float | None = None, speakers: int = 1) -> float:
        """Return the score at which the share ``far`` of strangers match any of ``speakers``."""
        far = far_per_speaker(far or self.far, speakers)
        threshold = (self.calibration or self.setup.system).threshold(far)
        if threshold is None:
            raise InputError(
                f"{self.path}: {self.setup.name} ships no threshold, and the gallery has too few "
                "clips to fit one. Enrol more clips or speakers, or give further clips to "
                "`asmlip gallery calibrate --list`."
            )
        return float(threshold)

    def candidates(self, word: str | None, claimed: str | None = None) -> list[str]:
        """Return who a clip of ``word`` may be: the claimed speaker, or else anybody."""
        if self.setup.system.needs_word and not word:
            raise InputError(f"{self.setup.name} is text dependent: give the word with --word.")
        names = [name for name in self.models.candidates(word) if claimed in (None, name)]
        if not names:
            who = "nobody has" if claimed is None else f"{claimed!r} has not"
            raise InputError(f"{self.path}: {who} enrolled the word {word!r}.")
        return names

    def scores(self, probes: Iterable[Probe | InputError]) -> Iterator[Scores | InputError]:
        """Yield each clip's scores, or its error. Many at a time cost less than one by one."""
        waiting = iter(probes)
        while chunk := list(islice(waiting, _PROBES_AT_ONCE)):
            scored = iter(self._together([probe for probe in chunk if isinstance(probe, Probe)]))
            yield from (next(scored) if isinstance(probe, Probe) else probe for probe in chunk)

    def _together(self, probes: Sequence[Probe]) -> list[Scores | InputError]:
        try:
            rows = self.models.score([probe.sample for probe in probes]).tolist()
        except InputError as error:
            if len(probes) == 1:
                return [InputError(f"{probes[0].clip}: {error}")]
            return [result for probe in probes for result in self._together([probe])]
        names = self.models.speakers
        return [{n: s for n, s in zip(names, row, strict=True) if math.isfinite(s)} for row in rows]


def decide(
    clip: str, scores: Scores | InputError, names: list[str], threshold: float, top: int
) -> Decision:
    """Accept the best of ``names`` if it reaches the threshold and ties with nobody."""
    if isinstance(scores, InputError):
        return Decision(clip, None, None, threshold, error=str(scores))
    ranked = sorted(((n, scores[n]) for n in names if n in scores), key=lambda pair: -pair[1])
    if not ranked:
        return Decision(clip, None, None, threshold, error=f"{clip}: it got no finite score.")
    name, best = ranked[0]
    accepted = best >= threshold and all(score < best for _, score in ranked[1:2])
    return Decision(clip, name if accepted else None, best, threshold, tuple(ranked[:top]))

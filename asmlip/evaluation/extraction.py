"""Every clip of a protocol to features on disk, decoded and tracked once for all systems."""

import dataclasses
import functools
import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from asmlip.arrays import Array, from_bytes
from asmlip.errors import InputError
from asmlip.evaluation import cache
from asmlip.evaluation.overlap import feature_fingerprints, same_content_problems
from asmlip.evaluation.protocol import PROBE_ROLES, Protocol
from asmlip.io import Clip, Landmarks, Row, read_landmarks
from asmlip.lips import LipModel, Mouth, load_lips, read_mouth
from asmlip.parallel import parallel_map
from asmlip.systems import System

_MOUTH_FIELDS = [field.name for field in dataclasses.fields(Mouth)]


class Need(NamedTuple):
    """One kind of features of a clip."""

    label: str  # the system's
    enrolment: bool


@dataclass(frozen=True)
class Extracted:
    """Where each clip's features are, or why it has none."""

    systems: Mapping[str, System]
    features: Mapping[Clip, Mapping[Need, Path | InputError]]
    mouths: Mapping[Clip, Path]
    widths: Mapping[Clip, int]  # values a frame, of feature files

    def entry(self, label: str, row: Row, *, as_probe: bool = False) -> Path | InputError:
        return self.features[row.clip][_need(label, self.systems[label], row, as_probe)]

    def mouth(self, clip: Clip) -> Mouth | None:
        return _stored_mouth(self.mouths[clip]) if clip in self.mouths else None


@dataclass(frozen=True)
class _Task:
    clip: Clip
    landmarks: Mapping[int, Array] | None
    mouth: Path
    features: Mapping[Need, Path]


@dataclass
class _Found:
    fingerprints: Array = dataclasses.field(default_factory=lambda: np.empty(0, np.uint64))
    errors: dict[Need, InputError] = dataclasses.field(default_factory=dict)
    width: int = 0


@contextmanager
def extracted(
    protocol: Protocol,
    systems: Mapping[str, System],
    folder: Path,
    *,
    lips: LipModel | None,
    tracks: Landmarks,
    jobs: int | None,
    scheduler: str | None,
    enrolment_as_probes: bool = False,
) -> Iterator[Extracted]:
    """Bring the cache in ``folder`` up to date, and refuse footage that is used twice.

    With ``enrolment_as_probes``, training clips are also extracted as probes are. Nothing tells
    when a user's own code has changed, so such a system's features last only for the block.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds biometric data
    folder = folder.resolve()
    needs: dict[Clip, dict[Need, None]] = {}
    for row in protocol.rows:
        for (label, system), as_probe in product(systems.items(), (False, enrolment_as_probes)):
            needs.setdefault(row.clip, {})[_need(label, system, row, as_probe)] = None
    paths = list(dict.fromkeys(clip.path for clip in needs))
    digests = parallel_map(cache.content_digest, paths, jobs=jobs, label="Reading")
    contents = dict(zip(paths, digests, strict=True))
    mouth_code, feature_code = cache.code_versions()
    revisions = {label: system.revision for label, system in systems.items()}

    with tempfile.TemporaryDirectory(prefix="run-", dir=folder) as name:
        scratch = Path(name)
        if lips:
            cache.write(scratch / "lips.npz", lips.to_arrays())

        def feature_file(mouth: str, need: Need) -> Path:
            system = systems[need.label]
            if type(system).__module__.startswith("asmlip.systems."):
                version = feature_code, system, revisions[need.label]
                return folder / "features" / cache.key(mouth, version, need.enrolment)
            return scratch / cache.key(mouth, need)

        tasks, features = [], dict[Clip, Mapping[Need, Path | InputError]]()
        for clip, wanted in needs.items():
            if isinstance(content := contents[clip.path], InputError):
                features[clip] = dict.fromkeys(wanted, content)
                continue
            landmarks = tracks.get(clip.path.resolve())
            part = replace(clip, path=Path())
            mouth = cache.key(content, part, _digest(landmarks), lips and lips.digest, mouth_code)
            files = {need: feature_file(mouth, need) for need in wanted}
            tasks.append(_Task(clip, landmarks, folder / "mouths" / mouth, files))

        work = functools.partial(_extract, dict(systems), scratch, feature_code)
        results = parallel_map(work, tasks, jobs=jobs, scheduler=scheduler, label="Extracting")
        found = dict(zip((task.clip for task in tasks), results, strict=True))
        fingerprints = {clip: own.fingerprints for clip, own in found.items()}
        protocol.refuse(same_content_problems(protocol.rows, fingerprints))
        features |= {task.clip: {**task.features, **found[task.clip].errors} for task in tasks}
        mouths = {task.clip: task.mouth for task in tasks}
        widths = {clip: own.width for clip, own in found.items() if own.width}
        yield Extracted(systems, features, mouths, widths)


def lips_for(systems: Iterable[System], lips: LipModel | Path | str | None) -> LipModel | None:
    """Return the lip model, or None if no system reads video."""
    if all(system.reads_feature_files for system in systems):
        return None
    return lips if isinstance(lips, LipModel) else load_lips(Path(lips) if lips else None)


def tracks_for(protocol: Protocol, path: Path | str | None) -> Landmarks:
    """Read landmarks that take the tracker's place, and refuse them if they fit no clip."""
    tracks = read_landmarks(Path(path)) if path else {}
    if path and tracks.keys().isdisjoint(row.clip.path.resolve() for row in protocol.rows):
        raise InputError(f"{path}: none of its paths, relative to it, is a clip of the protocol.")
    return tracks


def load_features(path: Path) -> Array:
    if (stored := cache.read(path, ["features"])) is None:
        raise OSError(None, "this cache entry was lost during the run. Run again", str(path))
    return stored["features"]


def _need(label: str, system: System, row: Row, as_probe: bool) -> Need:
    differs = type(system).extract_enrolment is not System.extract_enrolment
    return Need(label, differs and not as_probe and row.role not in PROBE_ROLES)


def _digest(landmarks: Mapping[int, Array] | None) -> str | None:
    if landmarks is None:
        return None
    points = [np.append(landmarks[frame], frame) for frame in sorted(landmarks)]
    return hashlib.sha256(np.array(points, dtype=float).tobytes()).hexdigest()


def _extract(systems: Mapping[str, System], scratch: Path, code: str, task: _Task) -> _Found:
    """Store the features that a clip lacks."""
    for path in (scratch, task.clip.path):
        if not path.exists():
            raise InputError(f"{path}: a worker cannot see this. Workers must share its disk.")
    if cache.code_versions()[1] != code:
        raise InputError("A worker has another version of asmlip or its libraries than this run.")
    found = _Found()
    tracked = {}
    for need, path in task.features.items():
        if systems[need.label].reads_feature_files:
            _copy_features(systems[need.label], need, task, found)
        else:
            tracked[need] = path
    if not tracked:
        return found

    lips = _lips(scratch)
    if (mouth := _stored_mouth(task.mouth)) is None:
        try:
            mouth = read_mouth(task.clip, lips, landmarks=task.landmarks)
        except InputError as error:
            found.errors |= dict.fromkeys(tracked, error)
            return found
        cache.write(task.mouth, {name: getattr(mouth, name) for name in _MOUTH_FIELDS})
    found.fingerprints = mouth.fingerprints
    for need, path in tracked.items():
        if cache.read(path, []) is None:
            system = systems[need.label]
            extract = system.extract_enrolment if need.enrolment else system.extract
            # A copy, so that a system that works in place cannot spoil the next one's input.
            own = replace(mouth, video=mouth.video.copy(), contours=mouth.contours.copy())
            try:
                features = np.asarray(extract(own, lips))
            except InputError as error:
                found.errors[need] = InputError(f"{task.clip}: {error}")
            else:
                cache.write(path, {"features": features})
    return found


def _copy_features(system: System, need: Need, task: _Task, found: _Found) -> None:
    from asmlip.systems.features import read_feature_file

    try:
        features = getattr(system, "read", read_feature_file)(task.clip)
    except InputError as error:
        found.errors[need] = error
    else:
        found.fingerprints, found.width = feature_fingerprints(features), features.shape[1]
        cache.write(task.features[need], {"features": features})


def _stored_mouth(path: Path) -> Mouth | None:
    stored = cache.read(path, _MOUTH_FIELDS)
    if stored is None:
        return None
    fields: dict[str, Any] = {
        k: value if value.ndim else value.item() for k, value in stored.items()
    }
    return Mouth(**fields)


@functools.lru_cache(maxsize=1)
def _lips(scratch: Path) -> LipModel:
    """Load the run's lip model once in each process, which beats sending it with every clip."""
    return LipModel.from_arrays(from_bytes((scratch / "lips.npz").read_bytes()))

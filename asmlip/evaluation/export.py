"""A system's features as files, with a protocol that lists them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.evaluation.experiment import labelled
from asmlip.evaluation.extraction import extracted, tracks_for
from asmlip.evaluation.folds import Failure, FoldRun
from asmlip.evaluation.overlap import same_file_problems
from asmlip.evaluation.protocol import Protocol, some, system_problems
from asmlip.io import FRAME_RATE, Clip, Row, write_protocol
from asmlip.io.files import replacing
from asmlip.io.names import distinct_names, file_names
from asmlip.lips import LipModel
from asmlip.lips.model import as_lips
from asmlip.systems import System


@dataclass(frozen=True)
class Export:
    """What `export_features` wrote."""

    protocol: Path  # the same experiment, on the exported files
    rows: list[Row]
    failures: list[Failure]


def export_features(
    protocol: Path | str | Iterable[Row],
    system: System | str,
    out: Path | str,
    *,
    fold: str | None = None,
    format: Literal["npy", "htk"] = "npy",
    lips: LipModel | Path | str | None = None,
    tracks: Path | str | None = None,
    cache: Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Export:
    """Write each clip's features as the speaker models see them, and ``out/protocol.csv``.

    Files go to ``out/FOLD/``, since a projection is trained on each fold's own enrolment and
    background clips. A clip that cannot be used gets a file of no frames, so that it still
    counts as a failure. The other options are those of `evaluate`.
    """
    out, chosen = Path(out), labelled(system)
    [label] = chosen
    if format not in ("npy", "htk"):
        raise InputError(f"format is npy or htk, not {format!r}.")
    plan = Protocol.load(protocol)
    if plan.path and plan.path.resolve() == (out / "protocol.csv").resolve():
        raise InputError(f"{plan.path}: the new protocol would replace it. Choose another --out.")
    if fold is not None:
        folds = {part.name: part for part in plan.folds}
        if str(fold) not in folds:
            raise InputError(f"{plan.name}: there is no fold {fold!r}, only {some(folds, 20)}.")
        plan = Protocol(folds[str(fold)].rows, plan.path)
    plan.refuse(same_file_problems(plan.rows) + system_problems(plan, chosen))

    written: dict[Row, Row] = {}
    failures: list[Failure] = []
    folders = file_names((part.name for part in plan.folds), ("cache", "protocol.csv"))
    with extracted(
        plan,
        chosen,
        Path(cache or out / "cache"),
        lips=as_lips(lips),
        tracks=tracks_for(plan, tracks),
        jobs=jobs,
        scheduler=scheduler,
    ) as features:
        for part in plan.folds:
            run = FoldRun(label, chosen[label], part, features[label], jobs)
            shared, usable = run.train().shared, run.usable(part.rows)
            names = _file_names(part.rows)
            for row in part.rows:
                values = np.empty((0, 1))
                try:
                    if row in usable:
                        values = run.system.export(shared, usable[row].load(False))
                except InputError as error:
                    run.fail(row, f"{row.clip}: {error}")
                path = out.absolute() / folders[part.name] / f"{names[row.clip]}.{format}"
                _write(path, np.atleast_2d(values))
                written[row] = replace(row, clip=Clip(path))
            failures += run.failures.values()
    rows = [written[row] for row in plan.rows]
    write_protocol(out / "protocol.csv", rows)
    return Export(out / "protocol.csv", rows, failures)


def _file_names(rows: Iterable[Row]) -> dict[Clip, str]:
    """Name each clip after its id, with ``_`` between folders."""
    stems: dict[Clip, str] = {}
    for row in rows:
        stems.setdefault(row.clip, "_".join(part for part in row.id.split("/") if part.strip(".")))
    return dict(zip(stems, distinct_names(stems.values()), strict=True))


def _write(path: Path, features: Array) -> None:
    if path.suffix == ".npy":
        with replacing(path) as draft:
            np.save(draft, features, allow_pickle=False)
        return
    from hmm import htk

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        htk.write_features(path, features, period=1 / FRAME_RATE)
    except ValueError as error:
        raise InputError(f"{error} Use --format npy.") from None

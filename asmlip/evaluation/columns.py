"""Which column of a protocol each system reads: the clips, or feature files beside them."""

import re
from collections.abc import Mapping, Set
from dataclasses import replace

from asmlip.errors import InputError
from asmlip.evaluation.protocol import Protocol
from asmlip.io import Clip
from asmlip.systems import SYSTEM_NAMES, System, make_system

_SUFFIX = re.compile(r"@(\w+)\Z")


def system_named(name: str) -> System:
    """Do as `make_system`, but allow ``@audio`` after a system that reads feature files."""
    if suffix := _SUFFIX.search(name := name.strip()):
        try:
            system = make_system(name[: suffix.start()])
        except InputError:
            return make_system(name)  # the @ may be part of a file's name
        if system.reads_feature_files:
            return system
        if ":" not in name:
            raise InputError(f"{name}: this system reads video, so it takes no {suffix[0]}.")
    return make_system(name)


def protocols_by_system(protocol: Protocol, systems: Mapping[str, System]) -> dict[str, Protocol]:
    """Return each system's protocol, in which a row's clip is the file that it reads.

    A system of feature files reads ``features_NAME`` if its label ends in ``@NAME``, else
    ``features``, and ``path`` if there is no such column and no system reads video there.
    """
    columns = {name for row in protocol.rows for name in row.features}
    with_video = not all(system.reads_feature_files for system in systems.values())
    by_column, found = {"path": protocol}, {}
    for label, system in systems.items():
        column = _column(label, columns, with_video) if system.reads_feature_files else "path"
        if column not in ("path", *columns):
            others = f" It has only {', '.join(sorted(columns))}." if columns else ""
            raise InputError(
                f"{protocol.name}: {label} needs the column {column}, with each clip's feature "
                f"file.{others}"
            )
        if column not in by_column:
            by_column[column] = _reading(protocol, column)
        found[label] = by_column[column]
    return found


def _column(label: str, columns: Set[str], with_video: bool) -> str:
    # A label of the user's own, such as "top@5", names no column unless there are some.
    built_in = re.split("[:@]", label)[0].lower() in SYSTEM_NAMES
    if (suffix := _SUFFIX.search(label)) and (columns or built_in):
        return f"features_{suffix[1].lower()}"
    return "features" if with_video or "features" in columns else "path"


def _reading(protocol: Protocol, column: str) -> Protocol:
    """A row's times and face are those of its video. Its feature file is taken whole."""
    rows, problems = [], []
    for row in protocol.rows:
        if (file := row.features.get(column)) is None:
            problems.append((row.line, f"{column} is empty"))
        elif not file.exists():
            problems.append((row.line, f"{file}: no such file"))
        else:
            rows.append(replace(row, clip=Clip(file)))
    protocol.refuse(problems)
    return Protocol(rows, protocol.path)

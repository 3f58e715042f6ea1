"""Score files in bob's four formats."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, dropwhile, islice
from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io.table import Table, open_text, read_parts, refuse, write_table
from asmlip.metrics.scores import CLIENT, IMPOSTOR, Scores, Template

_REAL, _CLAIMED = "probe_subject_id", "bio_ref_subject_id"
_PROBE, _MODEL = "probe_template_id", "bio_ref_template_id"
_PLAIN_COLUMNS = {
    2: ("label", "score"),
    4: (_CLAIMED, _REAL, _PROBE, "score"),
    5: (_CLAIMED, _MODEL, _REAL, _PROBE, "score"),
}
_ENDS_IN_SCORE = re.compile(r"(^|[\s,;\"])[-+−]?([.,]?\d|nan|inf)[^\s;]*$", re.IGNORECASE)
_HEAD_LINES = 200
_ROWS_AT_ONCE = 100_000


def read_scores(path: Path | str) -> Scores:
    """Read a score file in any of bob's formats, leaving out spoofing trials.

    They are ``label score`` with labels -1 and 1, ``claimed real probe score``, ``claimed model
    real probe score``, and CSV with ``bio_ref_subject_id``, ``probe_subject_id`` and ``score``.
    """
    path = Path(path)
    probes: dict[tuple[str, ...], int] = {}
    models: dict[tuple[str, ...], int] = {}
    parts = []
    for table in map(_without_attacks, _tables(path)):
        folds = table.texts("fold") if any(table.texts("fold")) else ["1"] * len(table.lines)
        real, claimed = table.texts(_REAL), table.texts(_CLAIMED)
        for name, cells in (("fold", folds), (_REAL, real), (_CLAIMED, claimed)):
            if not all(cells):
                rows = zip(table.lines, cells, strict=True)
                refuse(path, [(line, f"{name} is empty") for line, cell in rows if not cell])
        probe_ids = _first_of(table, _PROBE, "probe_reference_id", "probe_key")
        model_ids = _first_of(table, _MODEL, "bio_ref_reference_id")
        probe = _numbered(zip(folds, probe_ids, real, strict=True), probes)
        model = _numbered(zip(folds, model_ids, claimed, strict=True), models)
        parts.append((table.numbers("score"), probe, model))
    if not probes:
        raise InputError(f"{path}: there are no scores in it.")
    values, probe, model = map(np.concatenate, zip(*parts, strict=True))
    templates = [Template(*item) for item in probes], [Template(*item) for item in models]
    return Scores(values, probe, model, *templates, source=str(path))


def write_scores(path: Path | str, scores: Scores) -> None:
    """Write scores as CSV with bob's column names, without rounding."""
    width = 1 + any(model.id for model in scores.models)  # only other tools' models have ids
    claims = [(model.speaker, model.id)[:width] for model in scores.models]
    trials = zip(scores.probe, scores.model, map(float, scores.values), strict=True)
    write_table(
        Path(path),
        ("fold", _PROBE, _REAL, *(_CLAIMED, _MODEL)[:width], "score"),
        ((*scores.probes[probe], *claims[model], value) for probe, model, value in trials),
    )


def _tables(path: Path) -> Iterator[Table]:
    with open_text(path) as text:
        lines = (
            (number, line)
            for number, whole in enumerate(text, 1)
            if (line := whole.strip().strip(",;")) and not line.startswith("#")
        )
        head = list(islice(lines, _HEAD_LINES))
        if not any(re.search(r"subject[ _-]id", line, re.IGNORECASE) for _, line in head):
            separator, names = _layout(path, [row for _, row in head if _ENDS_IN_SCORE.search(row)])
            rows = dropwhile(lambda row: _is_title(row[1], separator, names), chain(head, lines))
            while part := list(islice(rows, _ROWS_AT_ONCE)):
                yield _plain_table(path, part, separator, names)
            return
    yield from read_parts(path, (_CLAIMED, _REAL, "score"))


def _layout(path: Path, head: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """Return the separator and the columns that most of the first rows have."""
    for mark in (";", "\t", ", ", None, ","):
        for width, count in Counter(len(line.split(mark)) for line in head).most_common(1):
            if width in _PLAIN_COLUMNS and 2 * count >= len(head):
                return mark, _PLAIN_COLUMNS[width]
    raise InputError(
        f"{path}: this is not a score file. Each row needs 'label score', 'claimed real probe "
        f"score' or 'claimed model real probe score', or else a header with {_CLAIMED}, "
        f"{_REAL} and score."
    )


def _is_title(line: str, separator: str | None, names: Sequence[str]) -> bool:
    """Tell a title or column names from a first row with a bad score, which must not be lost."""
    if _ENDS_IN_SCORE.search(line):
        return False
    cells = line.split(separator)
    labelled = "label" not in names or cells[0].lstrip("+-").startswith("1")
    return len(cells) != len(names) or not labelled or "score" in cells[-1].lower()


def _plain_table(
    path: Path, lines: Sequence[tuple[int, str]], separator: str | None, names: Sequence[str]
) -> Table:
    cells, problems = [], []
    for number, line in lines:
        row = line.split(separator)
        cells += row
        if len(row) != len(names):
            problems.append((number, f"{len(row)} values, where other rows have {len(names)}"))
    refuse(path, problems)
    columns = {n: [c.strip(' "') for c in cells[i :: len(names)]] for i, n in enumerate(names)}
    table = Table(path, columns, [number for number, _ in lines])
    if "label" in columns:
        labels = table.numbers("label")
        wrong = np.flatnonzero(np.abs(labels) != 1)
        refuse(path, [(table.lines[row], "the label is not -1 or 1") for row in wrong])
        columns[_CLAIMED] = [CLIENT] * len(labels)
        columns[_REAL] = [CLIENT if genuine else IMPOSTOR for genuine in (labels > 0).tolist()]
    return table


def _without_attacks(table: Table) -> Table:
    attacks = table.texts("probe_attack_type")
    if not any(attacks):
        return table
    keep = [attack.lower() in ("", "none", "nan") for attack in attacks]
    columns = {name: list(compress(cells, keep)) for name, cells in table.columns.items()}
    return Table(table.path, columns, list(compress(table.lines, keep)))


def _first_of(table: Table, *names: str) -> list[str]:
    return table.texts(next((name for name in names if name in table.columns), ""))


def _numbered(items: Iterable[tuple[str, ...]], seen: dict[tuple[str, ...], int]) -> Array:
    return np.fromiter((seen.setdefault(item, len(seen)) for item in items), np.intp)

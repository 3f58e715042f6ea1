"""Table 1 of Luettin, Thacker and Beet (1996) on any protocol, beside the published values."""

import argparse
from pathlib import Path

from asmlip.errors import InputError
from asmlip.evaluation import evaluate
from asmlip.io import read_protocol
from asmlip.metrics.tables import TULIPS1, counts, interval, percent

COLUMNS = {"Shape": "-shape", "Intensity": "-intensity", "Shape + intensity": ""}


def table(protocol, out, *, modes=("td", "ti"), **options):
    """Return the table as Markdown. ``options`` go to `evaluate`."""
    names = {mode: [f"asm-{mode}{suffix}" for suffix in COLUMNS.values()] for mode in modes}
    result = evaluate(protocol, [n for row in names.values() for n in row], out, **options)
    rows = [["Test", "Data", *COLUMNS], ["---", "---", *["--:"] * len(COLUMNS)]]
    for mode, row in names.items():
        rates = [result.systems[name].rank1 for name in row]
        cells = [f"{percent(r.value)} ({counts(r)}; {interval(r)})" if r else "" for r in rates]
        rows.append([mode.upper(), Path(protocol).name, *cells])
        rows.append([mode.upper(), "Tulips1, as published", *(TULIPS1[name] for name in row)])
    caption = "Rank-1 accuracy (right/probes; 95% interval). The published rows have 48 probes."
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", caption, *result.notes])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", type=Path)
    parser.add_argument("--out", type=Path, default=Path("results/luettin-table"))
    parser.add_argument("--ti-only", action="store_true", help="for probes of words not enrolled")
    parser.add_argument("--cache", type=Path, help="a folder of tracked mouths to share")
    parser.add_argument("--lips", type=Path, help="a lip model [default: built in]")
    parser.add_argument("--jobs", type=int)
    given = vars(parser.parse_args())
    try:
        ti_only = given.pop("ti_only") or not any(r.word for r in read_protocol(given["protocol"]))
        print(table(**given, modes=("ti",) if ti_only else ("td", "ti"), report=False))
    except InputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()

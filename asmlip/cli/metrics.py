"""The commands that measure and fuse score files."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from asmlip.cli.common import PATH, UNUSABLE_INPUT, complain

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)

far_option = click.option(
    "--far", type=_SHARE, default=0.01, show_default=True, metavar="SHARE",
    help="The false accept rate at which the FRR is given.",
)  # fmt: skip
prior_option = click.option(
    "--prior", type=_SHARE, default=0.01, show_default=True, metavar="SHARE",
    help="The share of true claims, for the minimum DCF.",
)  # fmt: skip


@click.command()
@click.argument("scores", type=PATH)
@click.option("--test", type=PATH, metavar="SCORES", help="Apply the threshold to these scores.")
@click.option("--threshold", type=float, help="Use this threshold, and not that of the EER.")
@far_option
@prior_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def metrics(
    scores: Path, test: Path | None, threshold: float | None, as_json: bool, **options: Any
) -> None:
    """Measure a score file, in any of bob's four formats.

    \b
    Example:
      asmlip metrics results/default/scores-dev.csv --test results/default/scores-test.csv
    """
    from asmlip.metrics import measure, read_scores, tables
    from asmlip.metrics.to_json import plain

    dev = read_scores(scores)
    found = {"scores": measure(dev, threshold=None if test else threshold, **options)}
    if test:
        found["test"] = measure(read_scores(test), dev, threshold=threshold, **options)
    if not as_json:
        titles = {"scores": str(scores), "test": str(test)}
        click.echo(tables.text(tables.details(found[name], titles[name]) for name in found))
        return
    summary: dict[str, object] = {"eer": found["scores"].eer.value}
    if applied := found["test" if test else "scores"].hter:
        rates = {"far": applied.far.value, "frr": applied.frr.value, "hter": applied.value}
        summary |= {"threshold": applied.threshold, **rates}
    else:
        summary["threshold"] = found["scores"].verification.fold_thresholds()
    click.echo(json.dumps(plain(summary | found)))


class _ListOptions(click.Command):
    """Reads ``--dev a b`` as ``--dev a --dev b``."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in ("--dev", "--test") and spread[-1] != option:
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


@click.command(cls=_ListOptions)
@click.option(
    "--dev", type=PATH, multiple=True, required=True, metavar="SCORES...",
    help="Each system's dev scores, on which the weights are fitted.",
)  # fmt: skip
@click.option(
    "--test", type=PATH, multiple=True, required=True, metavar="SCORES...",
    help="Their test scores, in the same order.",
)  # fmt: skip
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder to write to.")
def fuse(dev: tuple[Path, ...], test: tuple[Path, ...], out: Path) -> None:
    """Combine score files by logistic regression fitted on dev.

    \b
    Example:
      asmlip fuse --dev lips-dev.csv audio-dev.csv --test lips-test.csv audio-test.csv --out both
    """
    from asmlip.metrics import fusion

    result = fusion.fuse(dev, test, out)
    click.echo(result.table())
    for file, count in Counter(gap.file for gap in result.unmatched).items():
        gap = next(gap for gap in result.unmatched if gap.file == file)
        complain(
            f"{file}: {count} unmatched trial{'s are' if count > 1 else ' is'} missing here, such "
            f"as probe {gap.probe!r} against {gap.claimed!r}. They count as failed, and are "
            f"listed in {out / 'unmatched.csv'}."
        )
    if result.unmatched:
        raise click.exceptions.Exit(UNUSABLE_INPUT)


COMMANDS: list[click.Command] = [metrics, fuse]

"""The commands that run experiments and measure score files."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asmlip.cli.common import PATH, UNUSABLE_INPUT, complain, jobs_option, lips_option

if TYPE_CHECKING:
    from asmlip.evaluation.folds import Failure

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


def _options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def add(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add


_out_option = click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="The folder to write to."
)
_extraction_options = _options(
    lips_option,
    click.option("--tracks", type=PATH, metavar="CSV", help="Landmarks, in the tracker's place."),
    click.option(
        "--cache", type=PATH, metavar="DIR", help="Where mouths and features are kept. "
        "[default: cache in the --out folder]",
    ),
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)  # fmt: skip
_measure_options = _options(
    click.option(
        "--far", type=_SHARE, default=0.01, show_default=True, metavar="SHARE",
        help="The false accept rate at which the FRR is given.",
    ),
    click.option(
        "--prior", type=_SHARE, default=0.01, show_default=True, metavar="SHARE",
        help="The share of true claims, for the minimum DCF.",
    ),
)  # fmt: skip


@click.command()
@click.argument("protocol", type=PATH)
@click.option(
    "--system",
    "systems",
    multiple=True,
    default=["default"],
    show_default=True,
    metavar="NAME[:KEY=VALUE,...]",
    help="A system and its settings. Repeat it to compare several.",
)
@_out_option
@click.option("--cohort", is_flag=True, help="Give every system cohort normalisation.")
@click.option("--save-models", is_flag=True, help="Also write every speaker's models.")
@click.option("--report/--no-report", default=True, help="Whether to draw figures and the report.")
@_measure_options
@_extraction_options
def evaluate(protocol: Path, systems: tuple[str, ...], out: Path, **options: Any) -> None:
    """Run systems on a protocol, and write scores, results and a report.

    The systems are default; asm-td and asm-ti, each also with -shape or -intensity; locp-kda,
    locp-lda and locp-chi2, each also with lbp-; locp-hmm-td and locp-hmm-ti; and, for feature
    files, features-td and features-ti.

    \b
    Examples:
      asmlip evaluate protocol.csv --system asm-td --system asm-ti --out results
      asmlip evaluate protocol.csv --system asm-ti:states=5,mixtures=2 --out results
    """
    from asmlip import evaluation

    result = evaluation.evaluate(protocol, systems, out, **options)
    click.echo(result.table())
    for note in result.notes:
        complain(f"Note: {note}")
    complain(f"Wrote {result.report or out / 'results.json'}")
    _finish(result.failures)


@click.command()
@click.argument("protocol", type=PATH)
@click.option("--system", required=True, metavar="NAME[:KEY=VALUE,...]", help="Whose features.")
@_out_option
@click.option("--fold", metavar="F", help="Only this fold. [default: all]")
@click.option(
    "--format",
    type=click.Choice(["npy", "htk"], case_sensitive=False),
    default="npy",
    show_default=True,
)
@_extraction_options
def features(protocol: Path, system: str, out: Path, **options: Any) -> None:
    """Write a system's features as files, with a protocol that lists them.

    \b
    Example:
      asmlip features protocol.csv --system asm-ti --out features --format htk
      asmlip evaluate features/protocol.csv --system features-ti --out results
    """
    from asmlip.evaluation import export_features

    result = export_features(protocol, system, out, **options)
    click.echo(result.protocol)
    _finish(result.failures)


@click.command()
@click.argument("scores", type=PATH)
@click.option("--test", type=PATH, metavar="SCORES", help="Apply the threshold to these scores.")
@click.option("--threshold", type=float, help="Use this threshold, and not that of the EER.")
@_measure_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def metrics(
    scores: Path, test: Path | None, threshold: float | None, as_json: bool, **options: Any
) -> None:
    """Measure a score file, in any of bob's four formats.

    \b
    Example:
      asmlip metrics results/default/scores-dev.csv --test results/default/scores-test.csv
    """
    import json

    from asmlip.metrics import measure, read_scores, tables
    from asmlip.metrics.to_json import plain

    dev = read_scores(scores)
    found = {"scores": measure(dev, threshold=None if test else threshold, **options)}
    if test:
        found["test"] = measure(read_scores(test), dev, threshold=threshold, **options)
    if not as_json:
        titles = {"scores": str(scores), "test": str(test)}
        click.echo(tables.text(tables.details(own, titles[name]) for name, own in found.items()))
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
@_out_option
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


def _finish(failures: "Iterable[Failure]") -> None:
    """List each clip that could not be used once, and exit accordingly."""
    reasons = dict.fromkeys(failure.reason for failure in failures)
    for reason in reasons:
        complain(f"Not used: {reason}")
    if reasons:
        raise click.exceptions.Exit(UNUSABLE_INPUT)


COMMANDS: list[click.Command] = [evaluate, features, metrics, fuse]

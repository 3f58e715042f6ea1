"""The commands that run experiments."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asmlip.cli import common
from asmlip.cli.common import PATH, UNUSABLE_INPUT, complain, jobs_option, lips_option
from asmlip.cli.metrics import far_option, prior_option

if TYPE_CHECKING:
    from asmlip.evaluation import Evaluation
    from asmlip.evaluation.folds import Failure


_out_option = click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="The folder to write to."
)
_extraction_options = common.options(
    lips_option,
    click.option("--tracks", type=PATH, metavar="CSV", help="Landmarks, in the tracker's place."),
    click.option(
        "--cache", type=PATH, metavar="DIR", help="Where mouths and features are kept. "
        "[default: cache in the --out folder]",
    ),
    jobs_option,
    common.force_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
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
@far_option
@prior_option
@_extraction_options
def evaluate(protocol: Path, systems: tuple[str, ...], out: Path, **options: Any) -> None:
    """Run systems on a protocol, and write scores, results, tables and a report.

    The systems are default; asm-td and asm-ti, each also with -shape or -intensity; locp-kda,
    locp-lda and locp-chi2, each also with lbp-; locp-hmm-td and locp-hmm-ti; the controls
    movement and still; and, for feature files, features-td, features-ti and cosine. Those read
    the protocol's column "features" if it has one, and with @audio after their name the column
    "features_audio".

    \b
    Examples:
      asmlip evaluate protocol.csv --system asm-td --system asm-ti --out results
      asmlip evaluate protocol.csv --system asm-ti:states=5,mixtures=2 --out results
    """
    from asmlip import evaluation

    result = evaluation.evaluate(protocol, systems, out, **options)
    click.echo(result.table())
    _finish_run(result, result.report or out / "results.json")


@click.command()
@click.argument("paper", type=click.Choice(["luettin", "chan"], case_sensitive=False))
@click.argument("protocol", type=PATH)
@_out_option
@click.option("--ti-only", is_flag=True, help="Leave out Luettin's text-dependent row.")
@click.option(
    "--published/--no-published", default=True, help="Whether to add the paper's figures."
)
@click.option("--save-models", is_flag=True, help="Also write every speaker's models.")
@_extraction_options
def table(paper: str, protocol: Path, out: Path, ti_only: bool, **options: Any) -> None:
    """Run Luettin's Table 1 or Chan's Table 2 on a protocol, and write it as CSV and LaTeX.

    Chan's needs dev rows.

    \b
    Example:
      asmlip table luettin protocol.csv --out results
    """
    from asmlip.evaluation import chan_table, luettin_table

    if paper == "luettin":
        result = luettin_table(protocol, out, ti_only=ti_only, **options)
    elif ti_only:
        raise click.UsageError("--ti-only is for Luettin's table.")
    else:
        result = chan_table(protocol, out, **options)
    click.echo(f"{result}\n\n{result.content.note}")
    _finish_run(result.evaluation, f"{out / 'tables' / result.content.name}.csv and .tex")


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


def _finish_run(result: "Evaluation", written: Path | str) -> None:
    for note in result.notes:
        complain(f"Note: {note}")
    complain(f"Wrote {written}")
    _finish(result.failures)


def _finish(failures: "Iterable[Failure]") -> None:
    """List each clip that could not be used once, and exit accordingly."""
    reasons = dict.fromkeys(failure.reason for failure in failures)
    for reason in reasons:
        complain(f"Not used: {common.one_line(reason)}")
    if reasons:
        raise click.exceptions.Exit(UNUSABLE_INPUT)


COMMANDS: list[click.Command] = [evaluate, table, features]

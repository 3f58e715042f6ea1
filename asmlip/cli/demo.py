"""``asmlip demo``: the whole pipeline on synthetic clips."""

from pathlib import Path

import click

from asmlip.cli.common import PATH, complain, force_option, jobs_option


@click.command()
@click.option(
    "--out", type=PATH, default="demo", show_default=True, metavar="DIR", help="Where to write."
)
@jobs_option
@force_option
def demo(out: Path, jobs: int | None, force: bool) -> None:
    """Render synthetic talking mouths, compare the systems, and try a timeline and a prompt.

    \b
    Example:
      asmlip demo --out demo
    """
    from asmlip.demo import run_demo

    complain("Rendering and tracking 12 speakers × 4 words × 2 takes. This takes about a minute.")
    evaluation = run_demo(out, jobs=jobs, force=force)
    click.echo(evaluation.table())
    for reason in dict.fromkeys(failure.reason for failure in evaluation.failures):
        complain(f"Not used: {reason}")
    click.echo(f"\n{(out / 'gallery.txt').read_text('utf-8')}", nl=False)
    click.echo(
        "\nThe data is synthetic: these rates say nothing about real people.\n"
        f"Lip plots: {out / 'modes.png'} and {out / 'profiles.png'}\n"
        f"A protocol to copy: {out / 'protocol.csv'}\n"
        f"Report: {evaluation.report}"
    )


COMMANDS: list[click.Command] = [demo]

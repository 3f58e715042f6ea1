"""The command ``plot``."""

from pathlib import Path

import click

from asmlip.cli.common import PATH, force_option, lips_option


@click.command()
@click.argument("figure", type=click.Choice(["modes", "profiles"], case_sensitive=False))
@click.option("--out", required=True, type=PATH, metavar="FILE", help="A .png, .pdf or .svg file.")
@lips_option
@force_option
def plot(figure: str, out: Path, lips: Path | None, force: bool) -> None:
    """Draw the lip model's shape modes, or its grey-level profiles.

    \b
    Example:
      asmlip plot modes --out modes.png
    """
    from asmlip.lips import load_lips
    from asmlip.plots.lips import plot_modes, plot_profiles

    (plot_modes if figure == "modes" else plot_profiles)(load_lips(lips), out, force=force)
    click.echo(out)


COMMANDS: list[click.Command] = [plot]

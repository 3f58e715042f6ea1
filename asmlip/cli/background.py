"""``asmlip train-background``."""

from pathlib import Path
from typing import Any

import click

from asmlip.cli import common
from asmlip.cli.gallery_common import chosen_rows, count, finish, row_options
from asmlip.errors import InputError


@click.command("train-background")
@row_options
@click.option("--out", type=common.PATH, required=True, metavar="FILE", help="The file to write.")
@common.force_option
@common.lips_option
@common.jobs_option
def train_background(
    out: Path, force: bool, lips: Path | None, jobs: int | None, **options: Any
) -> None:
    """Fit the default system's HMM and calibration to videos of your own people.

    Of a protocol, it takes the rows with the role background.

    \b
    Example:
      asmlip train-background --folders videos --out ours.npz
      asmlip enroll people.gallery --system default:background=ours.npz --folders staff
    """
    if [options["table"], options["folders"]].count(None) != 1:
        raise click.UsageError("Give one of --list CSV or --folders DIR.")
    from asmlip import recognition
    from asmlip.io.outputs import check_output
    from asmlip.lips import load_lips
    from asmlip.systems.default.background import BACKGROUND

    rows, skipped = chosen_rows("background", **options), list[InputError]()
    inputs = [path for path in (options["table"], lips, *(row.clip.path for row in rows)) if path]
    check_output(out, BACKGROUND, force=force, inputs=inputs)

    def skip(error: InputError) -> None:
        common.complain(common.one_line(error))
        skipped.append(error)

    trained = recognition.train_background(rows, lips=load_lips(lips), jobs=jobs, skipped=skip)
    trained.save(out, force=force)
    click.echo(f"{out}: fitted to {count(len(rows) - len(skipped), 'clip')}.")
    finish([], failed=bool(skipped))


COMMANDS: list[click.Command] = [train_background]

"""The commands ``track`` and ``train-lips``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asmlip.cli.common import (
    PATH,
    UNUSABLE_INPUT,
    complain,
    face_option,
    force_option,
    jobs_option,
    lips_option,
    one_line,
    time_options,
    view_option,
)
from asmlip.errors import InputError

if TYPE_CHECKING:
    from asmlip.io import View


@click.command()
@click.argument("clips", nargs=-1, required=True, type=PATH, metavar="CLIP...")
@click.option("--out", required=True, type=PATH, metavar="CSV", help="Where to write landmarks.")
@view_option
@face_option
@time_options
@click.option("--overlay", type=PATH, metavar="DIR", help="Write videos and a contact sheet here.")
@lips_option
@jobs_option
@force_option
def track(
    clips: tuple[Path, ...],
    out: Path,
    view: "View",
    face: int | None,
    start: float | None,
    end: float | None,
    overlay: Path | None,
    lips: Path | None,
    jobs: int | None,
    force: bool,
) -> None:
    """Find the lip contours in every frame of videos, frame folders or images.

    With several faces in view, the overlay and its contact sheet show their numbers for --face.

    \b
    Example:
      asmlip track take1.mp4 take2.mp4 --out tracks.csv --overlay overlays
    """
    from asmlip.io import Clip
    from asmlip.lips import load_lips
    from asmlip.tracking import track_clips

    wanted = [Clip(path, start, end, view, face) for path in clips]
    results = track_clips(
        wanted, out, overlay=overlay, lips=load_lips(lips), jobs=jobs, force=force
    )
    for clip, result in zip(wanted, results, strict=True):
        if isinstance(result, InputError):
            complain(result)
        else:
            click.echo(f"{one_line(clip)}: {result}")
    if any(isinstance(result, InputError) for result in results):
        sys.exit(UNUSABLE_INPUT)


@click.command("train-lips")
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="LANDMARKS...")
@click.option("--out", required=True, type=PATH, metavar="MODEL", help="Where to write the model.")
@lips_option
@click.option("--from-scratch", is_flag=True, help="Don't build on the --lips model.")
@click.option(
    "--examples",
    type=click.IntRange(100, 500_000),
    metavar="N",
    help="How many varied pictures to learn from. [default: by the number of clips]",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@jobs_option
@force_option
def train_lips(
    files: tuple[Path, ...],
    out: Path,
    lips: Path | None,
    from_scratch: bool,
    examples: int | None,
    seed: int,
    jobs: int | None,
    force: bool,
) -> None:
    """Train a lip model on landmarks: CSV files as track writes them, or 68-point .pts files.

    Training builds on the built-in model, so a few corrected clips are enough. From scratch it
    needs about a hundred people to work on strangers.

    \b
    Example:
      asmlip train-lips tracks.csv --out my.lips
      asmlip track new.mp4 --lips my.lips --out new.csv
    """
    from asmlip import lips as api
    from asmlip.io import Landmarks, read_landmarks
    from asmlip.io.outputs import check_output
    from asmlip.lips.model import LIP_MODEL

    if from_scratch and lips:
        raise click.UsageError("--from-scratch and --lips exclude each other.")
    landmarks: Landmarks = {}
    problems: list[InputError] = []
    for file in files:
        try:
            for clip, frames in read_landmarks(file).items():
                landmarks.setdefault(clip, {}).update(frames)
        except InputError as error:
            problems.append(error)
    if problems:
        raise InputError("\n".join(map(str, problems)))
    check_output(out, LIP_MODEL, force=force, inputs=[*files, *landmarks])

    def skip(error: InputError) -> None:
        complain(error)
        problems.append(error)

    base = None if from_scratch else api.load_lips(lips)
    model = api.train_lips(
        landmarks, base=base, examples=examples, seed=seed, jobs=jobs, skipped=skip
    )
    model.save(out, force=force)
    click.echo(f"{out}: trained on {len(landmarks) - len(problems)} of {len(landmarks)} clips.")
    if problems:
        sys.exit(UNUSABLE_INPUT)


COMMANDS: list[click.Command] = [track, train_lips]

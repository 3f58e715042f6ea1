"""``enroll``, ``identify`` and ``verify``."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asmlip.cli.common import (
    PATH,
    REJECTED,
    complain,
    lips_option,
)
from asmlip.cli.gallery_common import (
    chosen_rows,
    far_option,
    finish,
    fold_option,
    folders_option,
    gallery_argument,
    holdings,
    json_option,
    list_option,
    open_gallery,
    tracking_options,
    warn,
    with_options,
)
from asmlip.cli.gallery_upkeep import gallery

if TYPE_CHECKING:
    from asmlip.gallery import Decision, Enrolment
    from asmlip.io import Clip, View

_clips = click.argument("clips", type=PATH, nargs=-1, required=True, metavar="CLIP...")
_word = click.option("--word", help="What is said in the clips.")


@click.command()
@gallery_argument
@click.argument("clips", type=PATH, nargs=-1, metavar="[CLIP]...")
@click.option("--speaker", metavar="NAME", help="Who speaks in the clips that follow.")
@list_option
@folders_option
@fold_option
@_word
@click.option("--system", metavar="NAME", help="The system of a new gallery. [default: default]")
@lips_option
@tracking_options
def enroll(
    path: Path,
    clips: tuple[Path, ...],
    speaker: str | None,
    table: Path | None,
    folders: Path | None,
    fold: str | None,
    word: str | None,
    system: str | None,
    lips: Path | None,
    view: "View",
    face: int | None,
    jobs: int | None,
) -> None:
    """Add people to a gallery, and create it if it is new.

    \b
    Examples:
      asmlip enroll people.gallery --speaker Ada ada1.mp4 ada2.mp4
      asmlip enroll people.gallery --folders videos
    """
    if [speaker, table, folders].count(None) != 2 or bool(clips) != (speaker is not None):
        raise click.UsageError("Give one of --speaker NAME CLIP..., --list CSV or --folders DIR.")
    from asmlip.io import Clip, Row

    if speaker is None:
        rows = chosen_rows(table, folders, "enroll", fold)
    else:
        rows = [Row(Clip(clip), speaker, str(clip)) for clip in clips]
    people = open_gallery(path, jobs, system, lips)
    results = people.enroll_list(with_options(rows, word, view, face), done=_print_enrolment)
    if any(result.speaker.clips for result in results):
        warn(people.caution)
    finish([], failed=any(result.errors for result in results))


@click.command()
@gallery_argument
@_clips
@_word
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Show the N best candidates.")
@far_option
@json_option
@tracking_options
def identify(
    path: Path,
    clips: tuple[Path, ...],
    word: str | None,
    top: int | None,
    far: float | None,
    as_json: bool,
    view: "View",
    face: int | None,
    jobs: int | None,
) -> None:
    """Say who speaks in each clip, or "unknown".

    \b
    Example:
      asmlip identify people.gallery visitor.mp4 --top 3
    """
    people = open_gallery(path, jobs)
    decisions = people.identify(_as_clips(clips, view, face), word=word, far=far, top=top or 1)
    warn(people.caution)
    for decision in decisions:
        if as_json:
            ranking = [{"speaker": name, "score": score} for name, score in decision.candidates]
            _print_json(decision, candidates=ranking)
        elif not decision.error:
            _print_decision(decision, decision.speaker or "unknown")
            for place, (name, score) in enumerate(decision.candidates if top else (), 1):
                click.echo(f"  {place}. {name} ({score:.3f})")
    finish([decision.error for decision in decisions if decision.error])


@click.command()
@gallery_argument
@_clips
@click.option("--speaker", required=True, metavar="NAME", help="Who the clips claim to show.")
@_word
@far_option
@json_option
@tracking_options
def verify(
    path: Path,
    clips: tuple[Path, ...],
    speaker: str,
    word: str | None,
    far: float | None,
    as_json: bool,
    view: "View",
    face: int | None,
    jobs: int | None,
) -> None:
    """Accept or reject each clip as one speaker.

    The exit status is 0 if all are accepted, 1 if any is rejected, and 2 if any cannot be used.

    \b
    Example:
      asmlip verify people.gallery --speaker Ada visitor.mp4
    """
    people = open_gallery(path, jobs)
    decisions = people.verify(speaker, _as_clips(clips, view, face), word=word, far=far)
    warn(people.caution)
    for decision in decisions:
        if as_json:
            _print_json(decision, claimed=speaker, accepted=decision.accepted)
        elif not decision.error:
            verdict = "accepted" if decision.accepted else "rejected"
            _print_decision(decision, f"{verdict} as {speaker}")
    finish([decision.error for decision in decisions if decision.error])
    if not all(decision.accepted for decision in decisions):
        raise SystemExit(REJECTED)


def _as_clips(paths: Sequence[Path], view: "View", face: int | None) -> "list[Clip]":
    from asmlip.io import Clip

    return [Clip(path, view=view, face=face) for path in paths]


def _print_enrolment(result: "Enrolment") -> None:
    for error in result.errors:
        complain(error)
    for clip in result.repeated:
        complain(f"{clip}: already enrolled, so it adds nothing.")
    if result.speaker.clips:
        click.echo(f"{result.speaker.name}: {result.added} added; now {holdings(result.speaker)}")
    else:
        complain(f"{result.speaker.name} was not enrolled: no clip could be used.")
    warn(*result.warnings)


def _print_decision(decision: "Decision", answer: str) -> None:
    figures = f"score {decision.score:.3f}, threshold {decision.threshold:.3f}"
    click.echo(f"{click.format_filename(decision.clip)}: {answer} ({figures})")


def _print_json(decision: "Decision", **more: object) -> None:
    fields = ("clip", "speaker", "score", "error", "threshold")
    click.echo(json.dumps({name: getattr(decision, name) for name in fields} | more))


COMMANDS: list[click.Command] = [enroll, identify, verify, gallery]

"""``enroll``, ``identify`` and ``verify``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asmlip.cli import common, gallery_common
from asmlip.cli.common import PATH, REJECTED, complain
from asmlip.cli.gallery_common import finish, gallery_argument, open_gallery, warn
from asmlip.cli.gallery_upkeep import gallery

if TYPE_CHECKING:
    from asmlip.gallery import Decision, Enrolment

_word_option = click.option("--word", help="What is said in the clips.")
_probe_options = common.options(
    gallery_argument,
    click.argument("clips", type=PATH, nargs=-1, metavar="CLIP..."),
    click.option("--list", "table", type=PATH, metavar="CSV", help="More clips, in a path column."),
    gallery_common.fold_option,
    common.time_options,
    _word_option,
    gallery_common.far_option,
    gallery_common.json_option,
    common.view_option,
    common.face_option,
    common.jobs_option,
)


@click.command()
@gallery_argument
@click.argument("clips", type=PATH, nargs=-1, metavar="[CLIP]...")
@click.option("--speaker", metavar="NAME", help="Who speaks in the clips that follow.")
@gallery_common.row_options
@common.time_options
@_word_option
@gallery_common.system_option
@common.lips_option
@common.jobs_option
def enroll(path: Path, clips: tuple[Path, ...], speaker: str | None, **options: Any) -> None:
    """Add people to a gallery, and create it if it is new.

    \b
    Examples:
      asmlip enroll people.gallery --speaker Ada ada1.mp4 ada2.mp4
      asmlip enroll people.gallery --folders videos
    """
    sources = [speaker, options["table"], options["folders"]]
    if sources.count(None) != 2 or bool(clips) != (speaker is not None):
        raise click.UsageError("Give one of --speaker NAME CLIP..., --list CSV or --folders DIR.")
    from asmlip.io import Clip, Row

    people = open_gallery(path, *(options.pop(name) for name in ("jobs", "system", "lips")))
    given = [Row(Clip(clip), speaker or "", str(clip)) for clip in clips]
    rows = gallery_common.chosen_rows("enroll", given, **options)
    results = people.enroll_list(rows, done=_print_enrolment)
    if any(result.speaker.clips for result in results):
        warn(people.caution)
    finish([], failed=any(result.errors for result in results))


@click.command()
@_probe_options
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Show the N best candidates.")
def identify(top: int | None, as_json: bool, **options: Any) -> None:
    """Say who speaks in each clip, or "unknown".

    \b
    Example:
      asmlip identify people.gallery visitor.mp4 --top 3
    """
    decisions = _ask("identify", top=top or 1, **options)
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
@_probe_options
@click.option("--speaker", required=True, metavar="NAME", help="Who the clips claim to show.")
def verify(speaker: str, as_json: bool, **options: Any) -> None:
    """Accept or reject each clip as one speaker.

    The exit status is 0 if all are accepted, 1 if any is rejected, and 2 if any cannot be used.

    \b
    Example:
      asmlip verify people.gallery --speaker Ada visitor.mp4
    """
    decisions = _ask("verify", speaker=speaker, **options)
    for decision in decisions:
        if as_json:
            _print_json(decision, claimed=speaker, accepted=decision.accepted)
        elif not decision.error:
            verdict = "accepted" if decision.accepted else "rejected"
            _print_decision(decision, f"{verdict} as {speaker}")
    finish([decision.error for decision in decisions if decision.error])
    if not all(decision.accepted for decision in decisions):
        raise SystemExit(REJECTED)


def _ask(question: str, path: Path, jobs: int | None, **options: Any) -> "list[Decision]":
    from asmlip.io import Clip

    people, view, face = open_gallery(path, jobs), options.pop("view"), options.pop("face")
    clips = [Clip(clip, view=view, face=face) for clip in options.pop("clips")]
    decisions = getattr(people, question)(clips=clips, **options)
    warn(people.caution)
    return decisions


def _print_enrolment(result: "Enrolment") -> None:
    for error in result.errors:
        complain(common.one_line(error))
    for clip in result.repeated:
        complain(f"{common.one_line(clip)}: already enrolled, so it adds nothing.")
    if result.speaker.clips:
        holdings = gallery_common.holdings(result.speaker)
        click.echo(f"{result.speaker.name}: {result.added} added; now {holdings}")
    else:
        complain(f"{result.speaker.name} was not enrolled: no clip could be used.")
    warn(*result.warnings)


def _print_decision(decision: "Decision", answer: str) -> None:
    figures = f"score {decision.score:.3f}, threshold {decision.threshold:.3f}"
    hint = f". Hint: {decision.hint}." if decision.hint and not decision.accepted else ""
    click.echo(f"{common.one_line(decision.clip)}: {answer} ({figures}){hint}")


def _print_json(decision: "Decision", **more: object) -> None:
    fields = ("clip", "speaker", "score", "error", "threshold", "seconds", "hint")
    more["quality"] = decision.quality and vars(decision.quality)
    click.echo(json.dumps({name: getattr(decision, name) for name in fields} | more))


COMMANDS: list[click.Command] = [enroll, identify, verify, gallery]

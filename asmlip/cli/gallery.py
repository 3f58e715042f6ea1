"""``enroll``, ``identify``, ``verify`` and the ``gallery`` commands."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asmlip.cli.common import (
    PATH,
    REJECTED,
    UNUSABLE_INPUT,
    complain,
    face_option,
    jobs_option,
    lips_option,
    view_option,
)
from asmlip.errors import InputError

if TYPE_CHECKING:
    from asmlip.gallery import Decision, Enrolment, Gallery, Rates, Speaker
    from asmlip.io import Clip, Row, View

_gallery = click.argument("path", type=PATH, metavar="GALLERY")
_clips = click.argument("clips", type=PATH, nargs=-1, required=True, metavar="CLIP...")
_word = click.option("--word", help="What is said in the clips.")
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
_far = click.option(
    "--far",
    type=float,
    metavar="SHARE",
    help="The share of strangers that may be accepted. [default: 0.01, or as calibrated]",
)
_list = click.option("--list", "table", type=PATH, metavar="CSV", help="Clips with their speakers.")
_folders = click.option(
    "--folders", type=PATH, metavar="DIR", help="Clips as speaker/clip or speaker/word/clip."
)
_fold = click.option("--fold", help="Which fold to take, if the list is a protocol with several.")


def _tracking(command: Callable[..., None]) -> Callable[..., None]:
    return view_option(face_option(jobs_option(command)))


@click.command()
@_gallery
@click.argument("clips", type=PATH, nargs=-1, metavar="[CLIP]...")
@click.option("--speaker", metavar="NAME", help="Who speaks in the clips that follow.")
@_list
@_folders
@_fold
@_word
@click.option("--system", metavar="NAME", help="The system of a new gallery. [default: default]")
@lips_option
@_tracking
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
        rows = _rows(table, folders, "enroll", fold)
    else:
        rows = [Row(Clip(clip), speaker, str(clip)) for clip in clips]
    people = _open(path, jobs, system, lips)
    results = people.enroll_list(_filled(rows, word, view, face), done=_print_enrolment)
    if any(result.speaker.clips for result in results):
        _warn(people.caution)
    _finish([], failed=any(result.errors for result in results))


@click.command()
@_gallery
@_clips
@_word
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Show the N best candidates.")
@_far
@_json
@_tracking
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
    people = _open(path, jobs)
    decisions = people.identify(_as_clips(clips, view, face), word=word, far=far, top=top or 1)
    _warn(people.caution)
    for decision in decisions:
        if as_json:
            ranking = [{"speaker": name, "score": score} for name, score in decision.candidates]
            _print_json(decision, candidates=ranking)
        elif not decision.error:
            _print_decision(decision, decision.speaker or "unknown")
            for place, (name, score) in enumerate(decision.candidates if top else (), 1):
                click.echo(f"  {place}. {name} ({score:.2f})")
    _finish([decision.error for decision in decisions if decision.error])


@click.command()
@_gallery
@_clips
@click.option("--speaker", required=True, metavar="NAME", help="Who the clips claim to show.")
@_word
@_far
@_json
@_tracking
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
    people = _open(path, jobs)
    decisions = people.verify(speaker, _as_clips(clips, view, face), word=word, far=far)
    _warn(people.caution)
    for decision in decisions:
        if as_json:
            _print_json(decision, claimed=speaker, accepted=decision.accepted)
        elif not decision.error:
            verdict = "accepted" if decision.accepted else "rejected"
            _print_decision(decision, f"{verdict} as {speaker}")
    _finish([decision.error for decision in decisions if decision.error])
    if not all(decision.accepted for decision in decisions):
        raise SystemExit(REJECTED)


@click.group()
def gallery() -> None:
    """Inspect, calibrate and edit a gallery.

    \b
    Examples:
      asmlip gallery list people.gallery
      asmlip gallery check people.gallery
    """


@gallery.command("list")
@_gallery
@click.option("--clips", "with_clips", is_flag=True, help="Show each clip, with its number.")
@_json
def list_speakers(path: Path, with_clips: bool, as_json: bool) -> None:
    """Show who is enrolled.

    \b
    Example:
      asmlip gallery list people.gallery --clips
    """
    people = _open(path)
    speakers = people.speakers()
    for speaker in speakers:
        if as_json:
            clips = [dataclasses.asdict(clip) for clip in speaker.clips]
            _echo_json({"speaker": speaker.name, "seconds": speaker.seconds, "clips": clips})
            continue
        click.echo(f"{speaker.name}: {_holdings(speaker)}")
        for clip in speaker.clips if with_clips else ():
            word = f', "{clip.word}"' if clip.word else ""
            click.echo(f"  {clip.number}. {clip.source}: {clip.seconds:.1f} s{word}")
    complain(f"{_count(len(speakers), 'speaker')}, with the system {people.system_name}.")


@gallery.command()
@_gallery
@_far
@_json
def check(path: Path, far: float | None, as_json: bool) -> None:
    """Leave out one clip at a time, and list weak or confusable people.

    \b
    Example:
      asmlip gallery check people.gallery
    """
    result = _open(path).check(far=far)
    for standing in result.speakers:
        if as_json:
            _echo_json({**dataclasses.asdict(standing), "weak": standing.weak})
            continue
        notes = ["not tested, for want of a clip to spare: enrol another"]
        if standing.tested:
            notes = [
                f"{standing.recognised} of {_count(standing.tested, 'clip')} recognised, "
                f"lowest score {standing.lowest_score:.2f}"
            ]
        if standing.weak:
            notes.append("weak: enrol more clips")
        if standing.confusable_with:
            notes.append(f"confusable with {', '.join(standing.confusable_with)}")
        click.echo(f"{standing.speaker}: {'; '.join(notes)}")
    click.echo(_summary(result.rates), err=as_json)


@gallery.command()
@_gallery
@_list
@_folders
@_fold
@_far
@click.option("--reset", is_flag=True, help="Drop the calibration.")
@_json
@_tracking
def calibrate(
    path: Path,
    table: Path | None,
    folders: Path | None,
    fold: str | None,
    far: float | None,
    reset: bool,
    as_json: bool,
    view: "View",
    face: int | None,
    jobs: int | None,
) -> None:
    """Fit the threshold to the scores of `check`, or to further clips.

    Among further clips, those of people who are not enrolled count as strangers'.

    \b
    Examples:
      asmlip gallery calibrate people.gallery
      asmlip gallery calibrate people.gallery --list more.csv --far 0.001
    """
    if (table and folders) or (reset and (table or folders or far is not None)):
        raise click.UsageError("Give --list or --folders, not both, and --reset on its own.")
    people = _open(path, jobs)
    if reset:
        people.reset_calibration()
        click.echo("Dropped the calibration.", err=as_json)
        return
    rows = (
        _filled(_rows(table, folders, "dev", fold), None, view, face) if table or folders else None
    )
    rates = people.calibrate(rows, far=far)
    click.echo(json.dumps(dataclasses.asdict(rates)) if as_json else _summary(rates))
    _warn(*rates.warnings)
    _finish(rates.errors)


@gallery.command()
@_gallery
@click.argument("name")
@click.argument("new_name")
@click.option("--merge", is_flag=True, help="Join two names that are one person.")
def rename(path: Path, name: str, new_name: str, merge: bool) -> None:
    """Change a speaker's name.

    \b
    Example:
      asmlip gallery rename people.gallery Ada "Ada Lovelace"
    """
    _open(path).rename(name, new_name, merge=merge)
    click.echo(f"Renamed {name} to {new_name}.")


@gallery.command()
@_gallery
@click.argument("name")
@click.option("--clip", help="Only this clip: its path, or its number in `list --clips`.")
def remove(path: Path, name: str, clip: str | None) -> None:
    """Erase a person, or one of their clips.

    \b
    Examples:
      asmlip gallery remove people.gallery Ada
      asmlip gallery remove people.gallery Ada --clip ada2.mp4
    """
    gone = _open(path).remove(name, clip=clip)
    click.echo(f"Erased {_count(len(gone.clips), 'clip')} of {gone.name}.")


@gallery.command()
@_gallery
@click.option("--system", metavar="NAME", help="Change to this system.")
@click.option("--lips", type=PATH, metavar="MODEL", help="Change to a model from train-lips.")
@click.option("--built-in-lips", is_flag=True, help="Change back to the built-in lip model.")
@jobs_option
def rebuild(
    path: Path, system: str | None, lips: Path | None, built_in_lips: bool, jobs: int | None
) -> None:
    """Make the speakers anew from their stored mouths, as after an upgrade.

    \b
    Examples:
      asmlip gallery rebuild people.gallery
      asmlip gallery rebuild people.gallery --system asm-ti --lips mine.npz
    """
    if lips and built_in_lips:
        raise click.UsageError("Give --lips or --built-in-lips, not both.")
    from asmlip.lips import load_lips

    people = _open(path, jobs)
    errors = people.rebuild(system=system, lips=load_lips(lips) if lips or built_in_lips else None)
    speakers = _count(len(people.speakers()), "speaker")
    click.echo(f"Rebuilt {speakers} with {people.system_name}. Any calibration was dropped.")
    _finish(errors)


def _open(
    path: Path, jobs: int | None = None, system: str | None = None, lips: Path | None = None
) -> "Gallery":
    from asmlip.gallery import Gallery
    from asmlip.lips import load_lips

    return Gallery(path, system=system, lips=load_lips(lips) if lips else None, jobs=jobs)


def _as_clips(paths: Sequence[Path], view: "View", face: int | None) -> "list[Clip]":
    from asmlip.io import Clip

    return [Clip(path, view=view, face=face) for path in paths]


def _rows(table: Path | None, folders: Path | None, role: str, fold: str | None) -> "list[Row]":
    """Read a list or folders. Of a protocol take one fold's rows with ``role``, never its tests."""
    from asmlip.io import list_folders, read_list

    rows = read_list(table) if table else list_folders(folders or "")
    if fold is not None and not (rows := [row for row in rows if row.fold == fold]):
        raise InputError(f"{table or folders}: there is no fold {fold!r}.")
    if any(row.role for row in rows):
        if len(folds := dict.fromkeys(row.fold for row in rows)) > 1:
            raise InputError(f"{table}: choose one of the folds {', '.join(folds)} with --fold.")
        if not (chosen := [row for row in rows if row.role == role]):
            raise InputError(f"{table}: no row has the role {role}. Drop the column to take all.")
        if len(chosen) < len(rows):
            complain(f"{table}: taking the {_count(len(chosen), 'row')} with the role {role}.")
        return chosen
    return rows


def _filled(rows: "list[Row]", word: str | None, view: "View", face: int | None) -> "list[Row]":
    """Apply the options to rows that leave them open."""
    return [
        dataclasses.replace(
            row,
            word=row.word or word,
            clip=dataclasses.replace(
                row.clip,
                view=view if row.clip.view == "auto" else row.clip.view,
                face=row.clip.face or face,
            ),
        )
        for row in rows
    ]


def _print_enrolment(result: "Enrolment") -> None:
    for error in result.errors:
        complain(error)
    for clip in result.repeated:
        complain(f"{clip}: already enrolled, so it adds nothing.")
    if result.speaker.clips:
        click.echo(f"{result.speaker.name}: {result.added} added; now {_holdings(result.speaker)}")
    else:
        complain(f"{result.speaker.name} was not enrolled: no clip could be used.")
    _warn(*result.warnings)


def _warn(*warnings: str | None) -> None:
    for warning in filter(None, warnings):
        complain(f"Warning: {warning}")


def _print_decision(decision: "Decision", answer: str) -> None:
    figures = f"score {decision.score:.2f}, threshold {decision.threshold:.2f}"
    click.echo(f"{click.format_filename(decision.clip)}: {answer} ({figures})")


def _print_json(decision: "Decision", **more: object) -> None:
    fields = ("clip", "speaker", "score", "error", "threshold")
    _echo_json({name: getattr(decision, name) for name in fields} | more)


def _echo_json(record: dict[str, Any]) -> None:
    click.echo(json.dumps(record))


def _summary(rates: "Rates") -> str:
    return (
        f"The threshold is {rates.threshold:.2f}, for {100 * rates.far:g}% of strangers' claims. "
        f"It rejects {rates.false_rejects} of {rates.true_claims} true claims "
        f"and accepts {rates.false_accepts} of {rates.false_claims} false ones."
    )


def _holdings(speaker: "Speaker") -> str:
    return f"{_count(len(speaker.clips), 'clip')}, {speaker.seconds:.1f} s usable"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _finish(errors: Sequence[str], *, failed: bool = False) -> None:
    for error in errors:
        complain(error)
    if errors or failed:
        raise SystemExit(UNUSABLE_INPUT)


COMMANDS: list[click.Command] = [enroll, identify, verify, gallery]

"""Tracking a batch of clips into a landmarks file, with overlays to check it by."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from asmlip.arrays import Array
from asmlip.errors import InputError
from asmlip.io import Clip, write_landmarks
from asmlip.io.clip import as_clip
from asmlip.lips import LipModel, Track, track
from asmlip.parallel import parallel_map
from asmlip.plots.overlays import write_contact_sheet, write_overlay

_CLIPS_A_SHEET = 40


def track_clips(
    clips: Sequence[Clip | Path | str],
    out: Path | str,
    *,
    overlay: Path | str | None = None,
    lips: LipModel | None = None,
    jobs: int | None = None,
) -> list[Track | InputError]:
    """Write the clips' landmarks to the CSV file ``out``; return each one's track or error.

    The folder ``overlay`` gets a video of each clip with its contours, and a contact sheet.
    If no clip can be used, nothing is written.
    """
    wanted = [as_clip(clip) for clip in clips]
    check_output(Path(out), [clip.path for clip in wanted])
    if Path(out).is_file() and Path(out).suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"{out}: this file exists and is not CSV. Name a .csv file to write.")
    videos = [Path(overlay, name) if overlay else None for name in _video_names(wanted)]
    tasks = list(zip(wanted, videos, strict=True))
    results = list(parallel_map(partial(_track_one, lips), tasks, jobs=jobs, label="Tracking"))
    done = [
        (c, r, strip) for c, (r, strip) in zip(wanted, results, strict=True) if isinstance(r, Track)
    ]
    if done:
        write_landmarks(out, ((c.path, t.indices, t.contours, t.confidence) for c, t, _ in done))
    strips = [(f"{clip}: {found}", strip) for clip, found, strip in done if strip is not None]
    for page, first in enumerate(range(0, len(strips), _CLIPS_A_SHEET), 1):
        name = "contact-sheet.png" if page == 1 else f"contact-sheet-{page}.png"
        write_contact_sheet(strips[first : first + _CLIPS_A_SHEET], Path(overlay or "", name))
    return [result for result, _ in results]


def check_output(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a file to write that is a folder or one of the inputs."""
    if out.is_dir():
        raise InputError(f"{out}: this is a folder. Give the name of a file to write.")
    if out.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{out}: this is one of the inputs. Choose another name for the output.")


def _track_one(
    lips: LipModel | None, task: tuple[Clip, Path | None]
) -> tuple[Track | InputError, Array | None]:
    clip, video = task
    try:
        found = track(clip, lips)
    except InputError as error:
        return error, None
    return found, write_overlay(clip, found, video) if video else None


def _video_names(clips: Sequence[Clip]) -> list[str]:
    """Name each overlay after its clip, numbering those that would clash."""
    names, seen = [], dict[str, int]()
    for clip in clips:
        stem = clip.path.stem[:50]
        count = seen[stem.casefold()] = seen.get(stem.casefold(), 0) + 1
        names.append(f"{stem}.overlay{f'-{count}' * (count > 1)}.mp4")
    return names

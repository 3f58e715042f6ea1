"""A recording's timeline with the files that were asked for, which are checked before any work."""

from pathlib import Path

from asmlip.errors import InputError
from asmlip.gallery.results import Turn
from asmlip.gallery.timeline.files import check_timeline, write_timeline
from asmlip.gallery.timeline.naming import Namer
from asmlip.gallery.timeline.session import timeline_of
from asmlip.io import Clip
from asmlip.io.encode import container_for
from asmlip.io.outputs import check_output


def timeline_to_files(
    clip: Clip,
    namer: Namer,
    gallery: Path,
    out: Path | str | None,
    video: Path | str | None,
    *,
    force: bool,
) -> list[Turn]:
    """Do the work of `Gallery.timeline`."""
    inputs = [clip.path, gallery]
    if out:
        check_timeline(Path(out), force=force, inputs=inputs)
    if video:
        from asmlip.plots.captions import CAPTIONED, Caption, write_captioned

        container_for(Path(video))
        check_output(Path(video), CAPTIONED, force=force, inputs=inputs)
        if not clip.rereadable:
            raise InputError(f"{clip}: it can be read only once, and a video takes a second pass.")
    turns, faces = timeline_of(clip, namer, contours=bool(video))
    if not faces:
        raise InputError(f"{clip}: no face or mouth found. People must face the camera, well lit.")
    if clip.face:
        if clip.face > len(faces):
            raise InputError(f"{clip}: there is no face {clip.face}: only {len(faces)} found.")
        turns = [turn for turn in turns if turn.face == clip.face]
    if out:
        write_timeline(out, turns, recording=clip.path.stem, force=force)
    if video:
        captions = [Caption(turn.start, turn.end, turn.face, turn.label) for turn in turns]
        write_captioned(clip, faces, captions, Path(video))
    return turns

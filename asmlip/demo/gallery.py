"""The demo's gallery: a timeline of a synthetic conversation, and a prompt with its answer."""

from pathlib import Path

import numpy as np

from asmlip.arrays import Array
from asmlip.gallery import Gallery
from asmlip.io import Clip, Row, write_video
from asmlip.synthetic import WORDS, render_take

OUTPUTS = ("people.gallery", "conversation.mp4", "timeline.srt", "timeline.mp4", "phrase.mp4")
PHRASE = "three one four two"

_NAMES = {1: "Ada", 2: "Bo", 3: "Cy"}
_STRANGER = 9
_TURNS = (1, _STRANGER, 2, 1, _STRANGER)
_PAUSE = 12  # frames


def run_gallery_demo(out: Path) -> str:
    """Write `OUTPUTS` into the demo's folder, and return an account of what the gallery says."""
    for name in OUTPUTS:
        (out / name).unlink(missing_ok=True)
    people, conversation, subtitles, captioned, fixed_phrase = (out / name for name in OUTPUTS)
    gallery = Gallery(people, jobs=1)
    gallery.enroll_list(
        Row(Clip(render_take(speaker, word, take).video, view="mouth"), name, "", word)
        for speaker, name in _NAMES.items()
        for word in WORDS
        for take in (1, 2)
    )
    write_video(conversation, np.vstack([_line(s, take) for take, s in enumerate(_TURNS, 3)]))
    write_video(fixed_phrase, _say(1, PHRASE))
    turns = gallery.timeline(conversation, out=subtitles, video=captioned)
    lines = [f"Who speaks when in {conversation}:"]
    lines += [f"  {turn.start:4.1f} to {turn.end:4.1f} s  {turn.label}" for turn in turns]

    prompt = gallery.prompt("Ada")
    attempts = {
        "Ada says it": _say(1, prompt),
        "a replay of Ada saying another prompt": _say(1, gallery.prompt("Ada")),
        "a stranger says it": _say(_STRANGER, prompt),
    }
    decisions = gallery.verify("Ada", attempts.values(), phrase=prompt)
    lines.append(f'Ada is prompted with "{prompt}":')
    for attempt, decision in zip(attempts, decisions, strict=True):
        lines.append(f"  {attempt}: {'accepted' if decision.accepted else 'rejected'}")
    return "\n".join(lines)


def _line(speaker: int, take: int) -> Array:
    """Return two seconds of speech between pauses."""
    video = render_take(speaker, "one", take, frames=50).video
    return np.pad(video, [(_PAUSE, _PAUSE), (0, 0), (0, 0)], "edge")


def _say(speaker: int, phrase: str) -> Array:
    return np.vstack([render_take(speaker, word, 3).video for word in phrase.split()])

"""The whole pipeline on a synthetic corpus, for a first look."""

from collections.abc import Sequence
from pathlib import Path

from asmlip.demo.gallery import OUTPUTS, run_gallery_demo
from asmlip.errors import InputError
from asmlip.evaluation import Evaluation, evaluate
from asmlip.io import write_protocol
from asmlip.io.outputs import marked
from asmlip.lips import load_lips
from asmlip.plots.lips import plot_modes, plot_profiles
from asmlip.synthetic import write_corpus

SYSTEMS = ("asm-td", "asm-ti", "locp-kda", "locp-hmm-ti", "default")

_OUTPUTS = ("README.txt", "clips", "protocol.csv", "modes.png", "profiles.png", "results")
_GALLERY_OUTPUTS = (*OUTPUTS, "gallery.txt")
_HEADING = "The asmlip demo\n"
_EARLIER_README = marked("a demo", rb"\AThe asmlip demo\s")
_README = f"""{_HEADING}
The clips are synthetic: no real person is shown, and the rates say nothing about real video.
Running the demo again replaces these files.

clips/         speaker/word/take.mp4
protocol.csv   enrols each first take and tests on the second; copy it for your own clips
modes.png      the lip model's shape modes
profiles.png   lips drawn from its grey-level profiles
results/       report.html, table.txt, scores and figures

gallery.txt       what the gallery says of the conversation, and of answers to a prompt
people.gallery    Ada, Bo and Cy, with four words each
conversation.mp4  Ada, Bo and a stranger in turn; timeline.srt and timeline.mp4 say who is who
phrase.mp4        Ada saying "three one four two"
"""


def run_demo(
    out: Path | str = "demo",
    *,
    systems: Sequence[str] = SYSTEMS,
    speakers: int = 12,
    jobs: int | None = None,
    force: bool = False,
) -> Evaluation:
    """Render a corpus shaped like Tulips1 into ``out``, track it, and compare ``systems`` on it."""
    out = Path(out)
    readme = out / "README.txt"
    # An earlier demo's README says which names are the demo's. That of 0.1.0 had fewer.
    ours = readme.read_text(errors="replace") if _EARLIER_README.is_at(readme) else ""
    names = [name for name in (*_OUTPUTS, *_GALLERY_OUTPUTS) if (out / name).exists()]
    taken = [name for name in names if name not in (f"README.txt {ours}" if ours else "")]
    if taken and not force:
        raise InputError(
            f"{out}: the demo would replace your {taken[0]}. Choose another --out, or pass --force."
        )
    out.mkdir(parents=True, exist_ok=True)
    readme.write_text(_README)
    rows = write_corpus(out / "clips", speakers=speakers, jobs=jobs)
    write_protocol(out / "protocol.csv", rows, force=True)
    lips = load_lips()
    plot_modes(lips, out / "modes.png", force=True)
    plot_profiles(lips, out / "profiles.png", force=True)
    evaluation = evaluate(out / "protocol.csv", systems, out / "results", jobs=jobs, force=True)
    table = f"Synthetic data.\n\n{evaluation.table()}\n"
    (out / "results/table.txt").write_text(table, encoding="utf-8")
    (out / "gallery.txt").write_text(f"{run_gallery_demo(out)}\n", encoding="utf-8")
    return evaluation

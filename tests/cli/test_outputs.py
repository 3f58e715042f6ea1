"""No command destroys a file that is not its own earlier output, and biometric ones are private."""

import os
import shutil

import pytest

from asmlip.errors import InputError
from asmlip.io import read_landmarks, read_protocol, write_protocol
from asmlip.io.files import replacing
from asmlip.lips import load_lips
from asmlip.synthetic import write_corpus

EVALUATE = "evaluate protocol.csv --system locp-chi2:grid=1x1x1 --jobs 1 --out out"
LABEL = "out/locp-chi2:grid=1x1x1"
FEATURES = "features protocol.csv --system asm-ti-shape --jobs 1 --out out"
TRACK = "track clips/s01/one/1.mp4 --out out/tracks.csv --overlay out"
FUSE = "fuse --dev scores.txt --test scores.txt --out out"

# Each command, and files that it writes.
OUTPUTS = {
    "corpus folders clips --out out/list.csv": ["out/list.csv"],
    "plot modes --out out/modes.png": ["out/modes.png"],
    "plot modes --out out/modes.jpg": ["out/modes.jpg"],
    TRACK: ["out/tracks.csv", "out/1.overlay.mp4", "out/contact-sheet.png"],
    FEATURES: ["out/protocol.csv", "out/1/s01_one_1.npy"],
    FUSE: ["out/results.json", "out/scores-test.csv", "out/tables/weights.csv"],
    f"{EVALUATE} --save-models": [
        *("out/report.html", "out/results.json", "out/figures/det.pdf", "out/figures/cmc.svg"),
        *("out/tables/identification.csv", "out/tables/verify.tex", f"{LABEL}/models.json"),
        *(f"{LABEL}/decisions.csv", f"{LABEL}/scores-test.csv", f"{LABEL}/models/1/s02.npz"),
    ],
}
PUBLIC = ("list.csv", "protocol.csv", "modes.png", "modes.jpg", ".pdf", ".svg")


@pytest.fixture(scope="module")
def _inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    rows = write_corpus(folder / "clips", speakers=3, words=["one"], jobs=1)
    write_protocol(folder / "protocol.csv", rows)
    (folder / "scores.txt").write_text("1 0.9\n1 0.4\n-1 0.5\n-1 0.1\n")
    return folder


@pytest.fixture
def folder(_inputs, tmp_path, monkeypatch):
    shutil.copytree(_inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    mask = os.umask(0o022)
    yield tmp_path
    os.umask(mask)


def files(folder):
    return {path: path.read_bytes() for path in (folder / "out").rglob("*") if path.is_file()}


def put(path, content=b"path,speaker\nmine.mp4,Ada\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize(("command", "names"), OUTPUTS.items())
def test_a_users_file_stops_a_command_before_any_work_unless_forced(cli, folder, command, names):
    for name in names:
        shutil.rmtree(folder / "out", ignore_errors=True)
        put(folder / name)
        before, result = files(folder), cli(*command.split())
        assert result.exit_code == 2 and name in result.stderr and "--force" in result.stderr
        assert files(folder) == before
    assert cli(*command.split(), "--force").exit_code == 0
    first = files(folder)
    assert first[folder / name] != before[folder / name]
    assert cli(*command.split()).exit_code == 0
    assert files(folder).keys() == first.keys()
    for path in first:
        if not path.name.endswith(PUBLIC) and ".old." not in path.name:
            assert path.stat().st_mode & 0o777 == 0o600, path


def test_a_run_without_a_report_leaves_the_users_report_and_figures(cli, folder):
    for name in ("report.html", "figures/det.pdf", f"../{LABEL}/models/1/mine.npz"):
        put(folder / "out" / name)
    before = files(folder)
    assert cli(*EVALUATE.split(), "--no-report", "--save-models").exit_code == 0
    assert before.items() <= files(folder).items()


def test_one_commands_output_is_not_anothers(cli, folder):
    assert cli("corpus", "folders", "clips", "--out", "out/protocol.csv").exit_code == 0
    assert cli(*FUSE.split()).exit_code == 0
    before = files(folder)
    for command in (FEATURES, EVALUATE, "track clips/s01/one/1.mp4 --out out/protocol.csv"):
        assert "--force" in cli(*command.split()).stderr
    with pytest.raises(InputError, match="not a lip model"):
        load_lips().save("out/protocol.csv")
    assert files(folder) == before


def test_not_even_force_replaces_an_input(cli, folder):
    before = (clip := folder / "clips/s01/one/1.mp4").read_bytes()
    assert "this is an input" in cli("track", clip, "--out", clip, "--force").stderr
    assert clip.read_bytes() == before


def test_train_lips_checks_its_output_before_it_trains(cli, folder):
    assert cli("track", "clips/s01/one/1.mp4", "--out", "tracks.csv").exit_code == 0
    result = cli("train-lips", "tracks.csv", "--out", "protocol.csv", "--examples", 500_000)
    assert result.exit_code == 2 and "not a lip model" in result.stderr


def test_corrected_landmarks_and_protocols_stay_beside_the_new_ones(cli, folder):
    words = ["track", "clips/s01/one/1.mp4", "--out", "tracks.csv"]
    cli(*words)
    lines = (folder / "tracks.csv").read_text().splitlines()
    for count, name in ((3, "tracks.old.csv"), (4, "tracks.old-2.csv")):
        as_excel_saves_it = "\r\n".join(lines[:count]).replace(",", ";")
        (folder / "tracks.csv").write_text(as_excel_saves_it, encoding="utf-8-sig")
        assert f"kept as {name}" in cli(*words).stderr
        assert [len(frames) for frames in read_landmarks(name).values()] == [count - 1]
    rows = read_protocol("protocol.csv")
    write_protocol("protocol.csv", rows[:2])
    assert read_protocol("protocol.old.csv") == rows


@pytest.mark.parametrize(
    ("before", "private", "after"), [(0o400, False, 0o400), (0o664, True, 0o600)]
)
def test_no_mode_is_widened(tmp_path, before, private, after):
    (path := tmp_path / "file").touch()
    path.chmod(before)
    with replacing(path, private=private) as draft:
        draft.write_text("new")
    assert path.stat().st_mode & 0o777 == after

import random
import re
from functools import partial
from unittest.mock import Mock

from asmlip import demo
from asmlip.io import read_protocol
from asmlip.systems import make_system


def test_the_demo_leaves_a_table_plots_a_protocol_and_a_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "run_demo", partial(demo.run_demo, systems=["asm-ti"], speakers=3))
    monkeypatch.setattr("secrets.SystemRandom", Mock(return_value=random.Random(0)))
    result = cli("demo", "--out", tmp_path, "--jobs", 1)
    assert result.exit_code == 0
    assert "synthetic" in result.stdout
    assert "12/12" in result.stdout
    assert result.stdout.endswith(f"{tmp_path / 'results/report.html'}\n")
    for name in ("modes.png", "profiles.png", "results/report.html", "results/table.txt"):
        assert (tmp_path / name).stat().st_size > 100
    assert re.findall(r" s  (.*)", result.stdout) == ["Ada", "unknown 1", "Bo", "Ada", "unknown 1"]
    assert re.findall(r": (\w+ed)\n", result.stdout) == ["accepted", "rejected", "rejected"]
    rows = read_protocol(tmp_path / "protocol.csv")
    assert (len(rows), rows[-1].clip.path) == (24, tmp_path / "clips/s03/four/2.mp4")


def test_the_demo_names_systems_that_exist():
    assert all(make_system(name) for name in demo.SYSTEMS)


def test_the_demo_replaces_no_file_of_the_users(cli, tmp_path):
    (tmp_path / "protocol.csv").write_text("mine")
    result = cli("demo", "--out", tmp_path)
    assert (result.exit_code, "protocol.csv" in result.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]

"""Exit statuses 0 and 1 are answers, so nothing else may give them."""

import os
import subprocess
import sys

import numpy as np
import pytest

from asmlip.synthetic import render_take


def run(*words, before="", **environment):
    code = f"{before}\nfrom asmlip.cli import run; run()"
    command = [sys.executable, "-c", code, *map(str, words)]
    return subprocess.run(command, capture_output=True, env=os.environ | environment)


@pytest.fixture
def scores(tmp_path):
    (path := tmp_path / "scores.txt").write_text("1 0.9\n1 0.4\n-1 0.5\n-1 0.1\n")
    return path


@pytest.mark.parametrize(("fault", "status"), [("RuntimeError", 3), ("KeyboardInterrupt", 130)])
def test_a_crash_or_an_interruption_is_no_rejection(scores, fault, status):
    before = f"import asmlip.metrics as m\ndef fail(*_, **__): raise {fault}\nm.measure = fail"
    assert run("metrics", scores, before=before).returncode == status


def test_a_windows_pipe_gets_every_answer_on_one_line(cli, scores, tmp_path):
    assert b"EER" in run("metrics", scores, PYTHONIOENCODING="cp1252").stdout
    np.save(clip := tmp_path / "two\nlines.npy", render_take(1, frames=20).video)
    assert cli("enroll", tmp_path / "people", "--speaker", "Łukasz", clip).exit_code == 0
    words = "verify", tmp_path / "people", "--speaker", "Łukasz", clip
    result = run(*words, PYTHONIOENCODING="cp1252")
    [line] = result.stdout.splitlines()
    assert result.returncode == 0 and rb"two\nlines.npy: accepted as \u0141ukasz" in line

import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from asmlip.cli import main


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference files, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run ``asmlip`` in this process; a traceback fails the test."""
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)

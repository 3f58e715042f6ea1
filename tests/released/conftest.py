import json
import tarfile
from pathlib import Path

import pytest

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")


@pytest.fixture(scope="session")
def expected():
    """What release 0.1.0 answered for its own files."""
    with tarfile.open(ARCHIVE) as archive:
        return json.load(archive.extractfile("expected.json"))


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Work in a folder of the files that release 0.1.0 wrote."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path

import numpy as np
import pytest

import hmm


def test_one_model_or_many_come_back_exactly_under_the_name_given(random_model, tmp_path):
    named = {"<b>Zoë</b>/1": random_model(0, tied=True), "": random_model(1, 2, topology="open")}
    for models in (named, named[""], {}):
        hmm.save(tmp_path / "speakers.hmm", models)
        assert hmm.load(tmp_path / "speakers.hmm") == models
    assert [path.name for path in tmp_path.iterdir()] == ["speakers.hmm"]


def test_a_failed_save_keeps_the_old_file(random_model, tmp_path, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    hmm.save(tmp_path / "a", random_model(0))
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="No space"):
        hmm.save(tmp_path / "a", random_model(1))
    assert hmm.load(tmp_path / "a") == random_model(0)
    assert len(list(tmp_path.iterdir())) == 1


def test_damaged_foreign_pickled_and_newer_files_are_refused(random_model, tmp_path):
    path = tmp_path / "model.npz"
    hmm.save(path, random_model(0))
    for content in (b"", b"text", path.read_bytes()[:-40]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.npz: it is damaged"):
            hmm.load(path)
    for arrays in ({"other": 1}, {"hmm": np.array({"version": 1}, object)}):
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=r"not written by hmm\.save"):
            hmm.load(path)
    np.savez(path, hmm='{"version": 2}')
    with pytest.raises(ValueError, match="format version 2"):
        hmm.load(path)

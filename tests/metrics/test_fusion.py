import numpy as np
import pytest

from asmlip.errors import InputError
from asmlip.metrics import fuse, read_scores
from asmlip.metrics.score_files import write_scores

NAMES = [f"s{n}" for n in range(10)]


@pytest.fixture
def files(table_of, tmp_path):
    """Two systems whose log-likelihood ratios are 2·lips - 2 and 0.02·audio - 2."""
    random, paths = np.random.default_rng(0), {"dev": [], "test": []}
    for role, listed in paths.items():
        for name, scale in (("lips", 1), ("audio", 100)):
            values = scale * (random.normal(size=(600, 10)) + 2 * np.tile(np.eye(10), (60, 1)))
            listed.append(tmp_path / f"{name}-{role}.csv")
            write_scores(listed[-1], table_of((values, NAMES * 60, NAMES)))
    return paths


def test_fusion_finds_the_true_likelihood_ratio_from_dev_alone(files, tmp_path):
    result = fuse(**files, out=tmp_path / "out")
    assert result.weights["1"] == pytest.approx([2, 0.02, -4], rel=0.1)
    assert result.fused.hter.value < 0.7 * min(one.hter.value for one in result.inputs.values())
    assert result.fused.cllr < result.fused.min_cllr + 0.03
    lips, audio = (read_scores(path).values for path in files["test"])
    fused = read_scores(tmp_path / "out/scores-test.csv").values
    assert fused == pytest.approx(np.column_stack([lips, audio, lips**0]) @ result.weights["1"])
    assert fuse(files["dev"], files["dev"], tmp_path / "other").weights == result.weights


def test_trials_match_in_any_order_and_those_that_dont_are_reported(files, cli, tmp_path):
    fuse(**files, out=tmp_path / "whole")
    header, _, *rows = files["test"][1].read_text().splitlines()
    files["test"][1].write_text("\n".join([header, *reversed(rows)]))
    result = cli(
        "fuse", "--dev", *files["dev"], "--test", *files["test"], "--out", tmp_path / "out"
    )
    assert result.exit_code == 2 and "(fused)" in result.stdout
    assert "audio-test.csv: 1 unmatched trial" in result.stderr and "'p0'" in result.stderr
    assert (tmp_path / "out/unmatched.csv").read_text().endswith("audio-test.csv,1,p0,s0,s0\n")
    whole, fused = (read_scores(tmp_path / n / "scores-test.csv").values for n in ("whole", "out"))
    np.testing.assert_array_equal(fused, [np.nan, *whole[1:]])


def test_each_fold_is_fitted_alone_even_without_dev_errors(table_of, tmp_path):
    path = tmp_path / "s.csv"
    write_scores(path, table_of(([[2, 0], [0, 2]], "ab", "ab"), ([[5, 7], [7, 5]], "ab", "ab")))
    result = fuse([path], [path], tmp_path / "out")
    assert result.weights["1"][0] > 0 > result.weights["2"][0]
    assert result.fused.hter.value == 0


def test_files_without_probe_ids_must_be_in_the_same_order(tmp_path):
    a, b = tmp_path / "a.txt", tmp_path / "b.txt"
    a.write_text("1 3\n1 2\n-1 0\n-1 1\n")
    b.write_text("1 3\n-1 0\n1 2\n-1 1\n")
    assert fuse([a, a], [a, a], tmp_path / "out").fused.eer.value == 0
    assert read_scores(tmp_path / "out/scores-test.csv").anonymous
    with pytest.raises(InputError, match="same order"):
        fuse([a, b], [a, b], tmp_path / "out")


def test_mistaken_arguments_are_refused_and_no_input_is_replaced(files, tmp_path):
    with pytest.raises(InputError, match="not 2 and 1"):
        fuse(files["dev"], files["test"][:1], tmp_path)
    with pytest.raises(InputError, match="would replace it"):
        fuse([files["dev"][0].rename(tmp_path / "scores-dev.csv")], files["test"][:1], tmp_path)
    other = tmp_path / "other.csv"
    other.write_text(files["dev"][1].read_text().replace(",p", ",q").replace(",qrobe", ",probe"))
    with pytest.raises(InputError, match="No trial is in every file"):
        fuse([files["dev"][1], other], files["test"], tmp_path / "out")

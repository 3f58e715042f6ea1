import itertools
import json

import numpy as np
import pytest

from asmlip.errors import InputError
from asmlip.metrics import compare, fuse, measure, read_scores
from asmlip.metrics.performance import compare_trials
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


def test_fuse_prints_its_weights_and_the_paired_test(table_of, cli, tmp_path):
    rng, people = np.random.default_rng(0), "abcdefgh"
    for name in ("d0", "d1", "t0", "t1"):
        matrix = rng.normal(size=(40, 8)) + 1.5 * np.tile(np.eye(8), (5, 1))
        write_scores(tmp_path / name, table_of((matrix, people * 5, people)))
    dev, test = ([tmp_path / f"{part}{k}" for k in (0, 1)] for part in "dt")
    printed = cli("fuse", "--dev", *dev, "--test", *test, "--out", tmp_path / "out").stdout
    lines = [line.split() for line in printed.splitlines()]
    weights = json.loads((tmp_path / "out/results.json").read_text())["weights"]["1"]
    for name, weight in zip([*map(str, test), "(offset)"], weights, strict=True):
        assert [name, f"{weight:.4g}"] in lines
    fused = measure(*(read_scores(tmp_path / f"out/scores-{part}.csv") for part in ("test", "dev")))
    paired = compare(measure(read_scores(test[1]), read_scores(dev[1])), fused)[1]
    assert [
        str(test[1]),
        "HTER",
        f"{100 * paired.difference:+.2f}",
        f"{paired.p_value:.3g}",
    ] in lines
    assert "(offset) &" in (tmp_path / "out/tables/weights.tex").read_text()


@pytest.mark.parametrize("seed", range(8))
def test_the_paired_test_of_unnamed_trials_equals_trying_every_sign(tmp_path, seed):
    rng, genuine, results, errors = np.random.default_rng(seed), np.arange(13) < 4, [], []
    for skill in (1.5, 0):
        scores = rng.normal(size=13) + skill * (2 * genuine - 1)
        (tmp_path / "s").write_text(
            "".join(f"{g:d} {s}\n" for g, s in zip(genuine, scores, strict=True))
        )
        results.append(measure(read_scores(tmp_path / "s"), threshold=0))
        errors.append(((scores >= 0) != genuine) / np.where(genuine, 8, 18))
    steps = errors[0] - errors[1]
    totals = np.array(list(itertools.product([-1, 1], repeat=13))) @ steps
    found = compare_trials(*results)
    assert found.difference == pytest.approx(results[0].hter.value - results[1].hter.value)
    assert found.p_value == pytest.approx(np.mean(abs(totals) >= abs(steps.sum()) - 1e-12))

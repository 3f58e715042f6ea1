import csv
import json

import numpy as np
import pytest

from asmlip.errors import InputError
from asmlip.metrics import fuse, measure, read_scores
from asmlip.metrics.score_files import write_scores

HEADER = "fold,probe_template_id,probe_subject_id,bio_ref_subject_id,probe_attack_type,score"


def random_rows(seed, kinds=("print", "=replay"), failures=True):
    """Two folds of three people, with attacks among the other rows."""
    rng, rows = np.random.default_rng(seed), []
    for fold in "12":
        for take in range(4):
            for real in "abc":
                for claimed in "abc":
                    score = rng.normal(2 * (real == claimed) + int(fold))
                    rows.append([fold, f"{real}{take}", real, claimed, "", score])
                for kind in kinds:
                    failed = failures and take == 0
                    score = np.nan if failed else rng.normal(1 + int(fold))
                    rows.append([fold, f"{real}{take}", real, real, kind, score])
    return rows


def save(path, rows):
    path.write_text("\n".join([HEADER, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.mark.parametrize("seed", range(4))
def test_each_kind_is_counted_at_its_folds_threshold_and_changes_no_other_rate(tmp_path, seed):
    rows, dev = random_rows(seed), read_scores(save(tmp_path / "dev.csv", random_rows(seed + 9)))
    found = measure(read_scores(save(tmp_path / "all.csv", rows)), dev)
    without = measure(read_scores(save(tmp_path / "licit.csv", [r for r in rows if not r[4]])), dev)
    assert (found.hter, found.rank1, found.failed) == (without.hter, without.rank1, without.failed)
    assert without.attacks is None
    passed = {
        kind: sum(row[5] >= found.hter.threshold[row[0]] for row in rows if row[4] == kind)
        for kind in ("print", "=replay")
    }
    assert {k: (r.count, r.total) for k, r in found.attacks.kinds.items()} == {
        kind: (count, 24) for kind, count in passed.items()
    }
    assert (found.attacks.pooled.count, found.attacks.pooled.total) == (sum(passed.values()), 48)
    assert passed[found.attacks.worst] == max(passed.values())


def test_attacks_survive_writing_and_count_the_same_as_distances(tmp_path, cli):
    rows = random_rows(0)
    write_scores(tmp_path / "again.csv", read_scores(save(tmp_path / "a.csv", rows)))
    assert ",'=replay," in (tmp_path / "again.csv").read_text()
    save(tmp_path / "far.csv", [[*row[:5], -row[5]] for row in rows])
    first, again, far = (
        json.loads(cli("metrics", tmp_path / name, "--json", *more).stdout)
        for name, more in (("a.csv", []), ("again.csv", []), ("far.csv", ["--distances"]))
    )
    assert first["scores"]["attacks"] == again["scores"]["attacks"] == far["scores"]["attacks"]
    ours, bobs = first["scores"]["attacks"]["pooled"], first["bob"]["iapmr"]
    assert (ours["total"], bobs["total"], bobs["count"]) == (48, 36, ours["count"])
    assert first["iapmr"] == ours["value"] > 0


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_bobs_own_file_gives_the_share_of_its_spoof_rows(shared, cli, threshold):
    dev, test = (shared / f"reference/scores/bob.bio.base/scores-{n}.csv" for n in ("dev", "eval"))
    words = ["metrics", dev, "--test", test, *(["--threshold", threshold] if threshold else [])]
    found = json.loads(cli(*words, "--json").stdout)
    rows = csv.DictReader(test.read_text().splitlines())
    spoof = np.array([float(row["score"]) for row in rows if row["probe_attack_type"]])
    passed = int(np.sum(spoof >= found["threshold"]))
    for rate in (found["test"]["attacks"]["kinds"]["pai"], found["bob"]["iapmr"]):
        assert (rate["count"], rate["total"]) == (passed, 5000)
    assert passed or not threshold


def test_attacks_without_other_trials_are_refused(tmp_path):
    rows = random_rows(0)
    for kept, message in (
        ([row for row in rows if row[4]], "it has only attacks"),
        ([row for row in rows if row[4] or row[0] == "1"], "fold 2 has only attacks"),
    ):
        with pytest.raises(InputError, match=rf"a\.csv: {message}"):
            read_scores(save(tmp_path / "a.csv", kept))


def test_fusion_fuses_the_attacks_that_every_file_has(tmp_path):
    one, other = random_rows(1, failures=False), random_rows(2, ["print"], failures=False)
    files = [save(tmp_path / "one.csv", one), save(tmp_path / "other.csv", other[::-1])]
    with pytest.warns(UserWarning, match="differ in their '=replay' attacks"):
        result = fuse(files, files, tmp_path / "out")
    expected = [
        np.dot(result.weights[a[0]], [a[5], b[5], 1])
        for a, b in zip(
            *([r for r in rows if r[4] == "print"] for rows in (one, other)), strict=True
        )
    ]
    attacks = read_scores(tmp_path / "out/scores-test.csv").attacks
    assert list(attacks) == ["print"] and not result.unmatched
    assert sorted(attacks["print"].values) == pytest.approx(sorted(expected))

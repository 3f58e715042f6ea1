import csv
import json

import numpy as np
import pytest

from asmlip.errors import InputError
from asmlip.metrics import measure, read_scores
from asmlip.metrics.score_files import write_scores


def test_metrics_match_bob(shared, cli, tmp_path):
    folder = shared / "reference/scores"

    def without_nan(name):  # bob drops them, and we count them as rejections
        lines = (folder / name).read_text().splitlines(keepends=True)
        path = tmp_path / name.replace("/", "-")
        path.write_text("".join(line for line in lines if "nan" not in line.lower()))
        return path

    cases = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert cases
    for case in cases:
        test = ["--test", without_nan(case["test"])] if case["test"] else []
        found = json.loads(cli("metrics", without_nan(case["dev"]), *test, "--json").stdout)
        assert found["threshold"] == pytest.approx(float(case["threshold"]), rel=1e-8)
        assert found["eer"] == pytest.approx(float(case["eer"]), abs=1e-6)
        totals = [found["scores"]["eer"][kind]["total"] for kind in ("far", "frr")]
        assert totals == [int(case["dev_impostors"]), int(case["dev_genuine"])]
        if test:
            expected = [float(case["test_far"]), float(case["test_frr"])]
            assert [found["far"], found["frr"]] == pytest.approx(expected, abs=1e-6)
            assert found["hter"] == pytest.approx(np.mean(expected), abs=1e-6)
        assert measure(read_scores(folder / case["dev"])).failed.count == int(case["dev_nan"])


def test_identification_matches_bob(shared):
    folder = shared / "reference/scores/bob.bio.base"
    cmc = measure(read_scores(folder / "scores-cmc-4col.txt")).cmc
    assert cmc[:5] == pytest.approx([0.76, 0.89, 0.96, 0.98, 1])
    for name, expected in (("", (1, 0)), ("-one-error", (6 / 7, 0)), ("-two-errors", (6 / 7, 0.5))):
        scores = read_scores(folder / f"scores-cmc-4col-open-set{name}.txt")
        found = measure(scores, threshold=0.5).open_set
        assert (found.detection.value, found.false_alarms.value) == expected
    assert measure(read_scores(folder / "dev-4col.txt")).rank1 is None  # every probe is "x"


def test_spoofing_trials_stay_out(shared):
    eer = measure(read_scores(shared / "reference/scores/bob.bio.base/scores-dev.csv")).eer
    assert (eer.far.total, eer.frr.total) == (5000, 5000)


def test_names_and_scores_survive_a_file_exactly(table_of, tmp_path):
    names = ["007", "NA", "=1+1", '<b>"Zoë",</b>']
    values = np.random.default_rng(0).normal(size=(4, 4))
    values[1] = np.nan
    scores = table_of((values, names, names))
    write_scores(tmp_path / "s.csv", scores)
    header, *rows = csv.reader((tmp_path / "s.csv").read_text(encoding="utf-8").splitlines())
    assert ",".join(header) == "fold,probe_template_id,probe_subject_id,bio_ref_subject_id,score"
    assert not any(cell.startswith("=") for row in rows for cell in row)
    again = read_scores(tmp_path / "s.csv")
    assert (again.probes, again.models) == (scores.probes, scores.models)
    np.testing.assert_array_equal(again.values, scores.values)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("-1 0.5\n1 1.5\n1 nan\n", "utf-8"),
        ("My scores\r\n\r\nlabel;score\r\n-1;0,5\r\n;\r\n+1;1,5\r\n1;NaN\r\n", "utf-16"),
        ("# run 3\n-1,0.5\n1.0,1.5e0\n1,nan", "utf-8-sig"),
        ("a  é p 0,5\n a a q 1,5 \na a r nan\n", "utf-8"),
        ("a b\tm\tc d\tp\t0.5\na b\tm\ta b\tq\t1.5\na b\tm\ta b\tr\tnan\n", "utf-8"),
        ("a, b, p, 0.5\na, a, q, 1.5\na, a, r, nan\n", "utf-8"),
        ("Run\nScore;Probe Subject ID;BIO_REF_SUBJECT_ID\n0,5;b;a\n1,5;a;a\n;a;a\n", "utf-8"),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text, encoding):
    (tmp_path / "s").write_bytes(text.encode(encoding))
    scores = read_scores(tmp_path / "s")
    np.testing.assert_array_equal(scores.values, [0.5, 1.5, np.nan])
    assert scores.genuine.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("just some words\n", "not a score file"),
        ("1 2\n2 3\n", "line 2: the label '2' is not"),
        ("1 2\n-1 high\n", "line 2: score 'high'"),
        ("1 n/a\n1 2\n-1 1\n", "line 1: score 'n/a'"),
        ("a a p ?\na b q 2\n", "line 1: score '\\?'"),
        ("a a p 1\na b 2\na b q 3\n", "line 2: 3 values"),
        ("1 2\n1 3\n", "no impostor trials"),
        ("probe_subject_id,score\na,1\n", "lacks the column bio_ref_subject_id"),
        ("probe_subject_id,bio_ref_subject_id,score\n", "no scores"),
        (
            "probe_subject_id,bio_ref_subject_id,score\na,,1\n",
            "line 2: bio_ref_subject_id is empty",
        ),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, message):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(InputError, match=f"bad.txt.*{message}"):
        measure(read_scores(tmp_path / "bad.txt"))


def test_a_file_with_folds_has_a_threshold_for_each(table_of, cli, tmp_path):
    scores = table_of(([[2, 0], [0, 2]], "ab", "ab"), ([[12, 10], [10, 12]], "ab", "ab"))
    write_scores(path := tmp_path / "s.csv", scores)
    assert json.loads(cli("metrics", path, "--json").stdout)["threshold"] == {"1": 1, "2": 11}
    assert json.loads(cli("metrics", path, "--threshold", 5, "--json").stdout)["hter"] == 0.5
    text = " ".join(cli("metrics", path, "--test", path).stdout.split())
    assert "threshold, fold 2 11 " in text and "FA 0/4, FR 0/4" in text


def test_a_name_is_the_same_in_either_form_of_its_accent(tmp_path):
    (tmp_path / "s").write_text("Zo\u00eb Zoe\u0308 p1 2\nZo\u00eb Al p2 1\n", encoding="utf-8")
    assert read_scores(tmp_path / "s").genuine.tolist() == [True, False]

import io
import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import hmm
from asmlip.errors import InputError
from asmlip.evaluation import evaluate, export_features, read_scores
from asmlip.io import Clip, read_frames, read_protocol, write_protocol
from asmlip.io.names import file_names
from asmlip.plots.saving import save_figure
from asmlip.systems import IncrementalSystem


def matrix(result, label, speakers=3):
    return read_scores(result.folders[label] / "scores-test.csv").values.reshape(-1, speakers)


def test_scores_are_the_systems_own_for_every_probe_and_speaker(feature_rows, on_files, tmp_path):
    rows = feature_rows(words=[str(n) for n in range(12)])  # more probes than one chunk holds
    result = evaluate(rows, {"mine": on_files()}, tmp_path / "out", report=False)
    means = np.array([np.load(row.clip.path).mean(0) for row in rows])
    speakers = means[:36].reshape(3, 12, -1).mean(1)
    expected = -np.linalg.norm(means[36:, None] - speakers, axis=2)
    assert matrix(result, "mine") == pytest.approx(expected)
    assert result.systems["mine"].rank1.count == 36


def test_each_step_sees_only_its_own_rows(feature_rows, on_files, tmp_path):
    rows = feature_rows(speakers="abcd", roles=("enroll", "dev", "test"), words=["one"])
    rows = [*rows[:2], replace(rows[2], role="background"), *rows[4:]]
    trained = []

    class Spy(on_files):
        def train(self, samples):
            trained.append([sample.speaker for sample in samples])
            return {}

    result = evaluate(rows, [Spy()], tmp_path / "out", report=False)
    # Then for a gallery, which has no background, and for its threshold.
    assert trained == [["a", "b", "c"], ["a", "b"], ["b"], ["a"]]
    assert matrix(result, "Spy", 2).shape == (4, 2)
    assert result.systems["Spy"].hter.far.total == 4  # two strangers against two speakers
    (figures := tmp_path / "out/figures").mkdir()
    for name in ("epc.pdf", "mine.pdf"):
        save_figure(Figure(), figures / name)
    evaluate([r for r in rows if r.role != "dev"], [Spy()], tmp_path / "out", report=False)
    assert [path.name for path in figures.iterdir()] == ["mine.pdf"]
    assert not (tmp_path / "out/Spy/scores-dev.csv").exists()


def test_an_incremental_system_trains_one_speaker_at_a_time(feature_rows, on_files, tmp_path):
    class Counting(on_files, IncrementalSystem):
        def statistics(self, samples):
            return {"counts": np.array([1, len(samples)])}

        def train_from(self, totals):
            return totals

    evaluate(feature_rows(), [Counting()], tmp_path, report=False, save_models=True)
    assert np.load(tmp_path / "Counting/shared/1.npz")["counts"].tolist() == [3, 6]
    assert np.load(tmp_path / "Counting/models/1/a.npz")["mean"].shape == (6,)


def test_unusable_clips_are_listed_and_counted(feature_rows, cli, tmp_path):
    rows = feature_rows(speakers="abcd")
    for row in (rows[0], rows[6], rows[7]):  # a's first word, and all of d
        row.clip.path.write_bytes(b"junk")
    np.save(rows[10].clip.path, np.ones((9, 5)))
    np.save(rows[11].clip.path, np.ones((2, 6)))
    write_protocol(tmp_path / "p.csv", rows)
    systems = "--system", "features-td", "--system", "features-ti:states=3,mixtures=1"
    run = cli("evaluate", tmp_path / "p.csv", *systems, "--out", tmp_path / "out", "--no-report")
    assert run.exit_code == 2
    assert "10.npy: it has 5 values a frame" in run.stderr and "11.npy: too short" in run.stderr
    results = json.loads((tmp_path / "out/results.json").read_text())
    failed = [f["id"] for f in results["failures"] if f["system"] == "features-td"]
    assert failed == ["0", "6", "7", "10", "11"]

    missing = np.isnan(read_scores(tmp_path / "out/features-td/scores-test.csv").values)
    expected = np.zeros((8, 4), bool)
    expected[::2, 0] = expected[:, 3] = expected[2:4] = True
    np.testing.assert_array_equal(missing.reshape(8, 4), expected)
    independent = results["systems"]["features-ti:states=3,mixtures=1"]
    assert (independent["rank1"]["count"], independent["rank1"]["total"]) == (4, 8)
    assert independent["impostors"] == "all"  # d failed to enrol, and is no stranger for that
    assert "4/8" in run.stdout and "Failures to acquire" in run.stdout


def test_a_probe_that_a_system_refuses_fails_alone(feature_rows, on_files, tmp_path):
    class Fussy(on_files):
        def score(self, shared, models, probes):
            if any(probe.word == "two" for probe in probes):
                raise InputError("not that word.")
            return super().score(shared, models, probes)

    result = evaluate(feature_rows(), [Fussy()], tmp_path / "out", report=False)
    assert np.isnan(matrix(result, "Fussy")).all(axis=1).tolist() == [False, True] * 3
    assert result.failures[0].reason.endswith("7.npy: not that word.")


def test_mistakes_in_a_system_or_its_clips_end_the_run_with_the_cause(
    feature_rows, on_files, tmp_path
):
    class Flat(on_files):
        def score(self, shared, models, probes):
            return np.zeros(len(probes))

    rows = feature_rows()
    evaluate(rows, {"Flat": on_files()}, tmp_path / "out", report=False)
    for systems, message in (
        ([Flat()], r"probes × speakers, \(6, 3\), not \(6,\)"),
        ({"mine": Flat}, "an instance of System"),
        (["asm-ti", "asm-ti"], "given twice"),
        (["asm-ti"], r"(?s)0 speakers have a usable clip.*0\.npy"),
    ):
        with pytest.raises(InputError, match=message):
            evaluate(rows, systems, tmp_path / "out")
    assert (tmp_path / "out/results.json").exists()  # the earlier run is untouched
    assert (tmp_path / "out/Flat/scores-test.csv").exists()


def test_saved_models_load_under_safe_names(feature_rows, tmp_path):
    rows = feature_rows(speakers=["../up", "Ann", "ann"])
    systems = {"td": "features-td", "../cache": "features-ti"}
    result = evaluate(rows, systems, tmp_path / "out", report=False, save_models=True)
    assert all(folder.parent == tmp_path / "out" for folder in result.folders.values())
    paths = sorted((result.folders["../cache"] / "models/1").iterdir())
    assert [path.stem for path in paths] == ["%2E.%2Fup", "Ann", "ann~2"]
    probes = [np.load(row.clip.path) for row in rows[6:]]
    likelihoods = hmm.score([hmm.load(path) for path in paths], probes)
    assert np.diff(likelihoods) / 12 == pytest.approx(np.diff(matrix(result, "../cache")))
    assert list(hmm.load(tmp_path / "out/td/models/1/Ann.npz")) == ["one", "two"]


def test_file_names_are_safe_and_distinct_on_any_disk():
    texts = ["", ".", "..", "a/b", "a\\b", "CON", "nul.txt", "x" * 300, "y" + "x" * 300, "-r"]
    texts += ["é", "e\u0301", "É", "a\0", "a.", "Cache", "李" * 200]
    names = list(file_names(texts, ["cache"]).values())
    assert len({"cache", *(name.casefold() for name in names)}) == len(texts) + 1
    for name in names:
        assert 0 < len(name.encode()) < 200 and name[0] not in ".-" and name[-1] != "."
        assert not set(name) & set('/\\\0<>"|?*') and name.lower().split(".")[0] not in (
            "con",
            "nul",
        )


@pytest.mark.parametrize("kind", ["npy", "htk"])
def test_exported_features_repeat_the_experiment(feature_rows, cli, tmp_path, kind):
    rows = feature_rows()
    swapped = {"enroll": "test", "test": "enroll"}
    rows += [replace(row, fold="b", role=swapped[row.role]) for row in rows]
    np.save(rows[7].clip.path, np.ones((2, 6)))
    write_protocol(protocol := tmp_path / "p.csv", rows)
    run = cli(
        "features", protocol, "--system", "features-ti", "--format", kind, "--out", tmp_path / "f"
    )
    assert (run.exit_code, run.stdout) == (2, f"{tmp_path / 'f/protocol.csv'}\n")
    exported = read_protocol(tmp_path / "f/protocol.csv")
    assert [(r.id, r.fold, r.role, r.word) for r in exported] == [
        (r.id, r.fold, r.role, r.word) for r in rows
    ]
    before, after = (
        matrix(evaluate(own, "features-ti", tmp_path / "out", report=False), "features-ti")
        for own in (rows, exported)
    )
    assert np.isnan(before[1]).all()
    np.testing.assert_allclose(after, before, rtol=1e-3)


def test_export_uses_each_folds_own_projection(feature_rows, on_files, tmp_path):
    class Centred(on_files):
        def train(self, samples):
            return {"mean": np.vstack([sample.features for sample in samples]).mean(0)}

        def export(self, shared, features):
            return features - shared["mean"]

    rows = feature_rows()
    rows += [replace(row, fold="2") for row in rows[2:]]
    result = export_features(rows, Centred(), tmp_path / "f", fold="2")
    assert [row.id for row in result.rows] == [row.id for row in rows[12:]]
    enrolment = np.vstack([np.load(row.clip.path) for row in result.rows[:4]])
    assert enrolment.mean(0) == pytest.approx(0, abs=1e-12)
    with pytest.raises(InputError, match="no fold '3', only 1, 2"):
        export_features(rows, Centred(), tmp_path / "f", fold="3")
    with pytest.raises(InputError, match="would replace it"):
        export_features(result.protocol, Centred(), tmp_path / "f")


def test_clips_in_memory_score_as_their_files_and_are_cached_by_content(video_rows, tmp_path):
    def in_memory(number, row):
        frames = [frame.image for frame in read_frames(row.clip)]
        source = [np.array(frames), frames, io.BytesIO(row.clip.path.read_bytes())][number % 3]
        return replace(row, clip=Clip(source, view="mouth"))

    def run(rows):
        return matrix(evaluate(rows, {"s": "asm-ti-shape"}, tmp_path, report=False), "s")

    rows, expected = list(itertools.starmap(in_memory, enumerate(video_rows))), run(video_rows)
    np.testing.assert_allclose(run(rows), expected)
    np.testing.assert_allclose(run(rows[:3] + rows[:2:-1]), expected[::-1])
    with pytest.raises(InputError, match=r"line 10: .* shares footage with line 1"):
        run([*rows, replace(rows[0], role="test")])
    with pytest.raises(InputError, match="line 10: an experiment reads a clip more than once"):
        run([*rows, replace(rows[0], clip=Clip(iter([])))])

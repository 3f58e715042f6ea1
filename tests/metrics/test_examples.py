import doctest

import pytest

from asmlip import metrics
from asmlip.metrics import bob, fusion, performance, roc, score_files


@pytest.mark.parametrize(
    "module", [bob, fusion, performance, roc, score_files], ids=lambda module: module.__name__
)
def test_docstring_examples_run(module, table_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    score_files.write_scores("scores-dev.csv", table_of(([[4, 0], [0, 4]], "ab", "ab")))
    score_files.write_scores("scores-test.csv", table_of(([[4, 0], [0, 1]], "ab", "ab")))
    result = doctest.testmod(module, extraglobs={"read_scores": metrics.read_scores})
    assert result.attempted and not result.failed

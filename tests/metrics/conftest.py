import numpy as np
import pytest

from asmlip.metrics.scores import Scores, Template


@pytest.fixture(scope="session")
def table_of():
    """Make scores from folds of (matrix, the probes' speakers, the enrolled speakers)."""

    def make(*folds):
        return Scores.from_matrices(
            [
                (
                    np.array(matrix, dtype=float),
                    [Template(str(fold), f"p{n}", name) for n, name in enumerate(speakers)],
                    [Template(str(fold), "", name) for name in enrolled],
                )
                for fold, (matrix, speakers, enrolled) in enumerate(folds, 1)
            ],
            "scores",
        )

    return make

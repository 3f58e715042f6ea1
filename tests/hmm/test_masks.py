import dataclasses

import numpy as np
import pytest

import hmm
from hmm import htk

FRAMES = np.random.default_rng(0).normal(size=(9, 2))
MASKED = np.ma.masked_equal(FRAMES, FRAMES[4, 1])
CALLS = {
    "score": lambda model, frames: hmm.score(model, [frames]),
    "decode": hmm.decode,
    "posteriors": hmm.posteriors,
    "baum_welch": lambda model, frames: hmm.baum_welch(model, [[frames]]),
    "adapt": lambda model, frames: hmm.adapt(model, [[frames]]),
    "initialise": lambda model, frames: hmm.initialise([frames]),
    "fit": lambda model, frames: hmm.fit([frames]),
}


@pytest.mark.parametrize("frames", [MASKED, list(MASKED)], ids=["array", "list of rows"])
@pytest.mark.parametrize("call", CALLS)
def test_a_sequence_with_masked_values_is_refused(random_model, call, frames):
    with pytest.raises(ValueError, match=r"Sequence 0 .*has masked values"):
        CALLS[call](random_model(0), frames)


def test_a_mask_that_hides_nothing_is_accepted(random_model):
    model = random_model(0)
    assert hmm.score(model, [np.ma.masked_invalid(FRAMES)]) == hmm.score(model, [FRAMES])


def test_masked_parameters_floors_and_features_are_refused(random_model, tmp_path):
    model = random_model(0)
    means = np.ma.masked_less(model.means, 0)
    for name, call in (
        ("means", lambda: dataclasses.replace(model, means=means)),
        ("means", lambda: hmm.variants(model, means=[means])),
        ("variance_floor", lambda: hmm.fit([FRAMES], variance_floor=np.ma.masked_equal([1, 2], 2))),
        ("features", lambda: htk.write_features(tmp_path / "a.htk", MASKED)),
    ):
        with pytest.raises(ValueError, match=f"{name} has masked values"):
            call()
    assert not list(tmp_path.iterdir())

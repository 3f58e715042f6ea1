import copy
import dataclasses
import doctest
import subprocess
import sys

import numpy as np
import pytest

import hmm


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [0.5, 0, 0]}, "start must sum to 1, got 0.5"),
        ({"start": [1.5, -0.5, 0]}, "start must be probabilities, got -0.5"),
        ({"start": [np.nan, 0, 0]}, "start must be probabilities, got nan"),
        ({"end": [0.5, 0.5, 0.5]}, "transitions and end must sum to 1"),
        ({"weights": np.ones((3, 2))}, "weights must sum to 1, got 2"),
        ({"weights": np.ones((3, 1))}, r"weights must have the shape \(3, 2\)"),
        ({"means": np.zeros((3, 2))}, "means must have the shape"),
        ({"means": np.full((3, 2, 2), np.nan)}, "means must be finite"),
        ({"variances": [1, 0]}, "variances must be positive and finite, got 0"),
        ({"variances": np.inf}, "variances must be positive and finite"),
        ({"variances": [1, 2, 3]}, "variances must broadcast"),
    ],
)
def test_an_impossible_parameter_is_named(random_model, change, message):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(random_model(0), **change)


@pytest.mark.parametrize("shape", [(), (1,), (2,), (2, 1), (3, 1, 2), (3, 1, 1), (3, 2, 2)])
def test_variances_broadcast_to_the_means(random_model, shape):
    variances = np.random.default_rng(0).uniform(1, 2, shape)
    model = dataclasses.replace(random_model(0), variances=variances)
    assert np.array_equal(model.variances, np.broadcast_to(variances, (3, 2, 2)))
    assert model.tied_variances == (len(shape) < 2)


def test_a_model_cannot_be_changed_behind_its_back(random_model):
    means = np.zeros((3, 2, 2))
    model = dataclasses.replace(random_model(0), means=means)
    means += 1
    assert not model.means.any()
    with pytest.raises(ValueError, match="read-only"):
        model.means[0] = 1


@pytest.mark.parametrize("size", [(1, 1), (1, 2), (3, 1), (3, 2)])
def test_copies_are_equal_and_stay_tied(random_model, size):
    model = random_model(0, *size, tied=True)
    for twin in (copy.deepcopy(model), dataclasses.replace(model), hmm.HMM(**model.to_arrays())):
        assert twin == model and twin.tied_variances


def test_variants_equal_models_built_one_by_one(random_model):
    parent, means = random_model(0, tied=True), np.random.default_rng(0).normal(size=(5, 3, 2, 2))
    assert hmm.variants(parent, means=means) == [
        dataclasses.replace(parent, means=m) for m in means
    ]
    with pytest.raises(ValueError, match="different numbers of models"):
        hmm.variants(parent, means=means, weights=[parent.weights])
    with pytest.raises(ValueError, match="weights must sum to 1"):
        hmm.variants(parent, weights=[parent.weights, parent.weights * 2])


def test_the_docstring_example_runs():
    assert doctest.testmod(hmm.model) == (0, 1)


def test_import_is_light_and_a_missing_extra_says_how_to_install_it():
    script = (
        "import sys, hmm, hmm.htk\n"
        "print({'sklearn', 'scipy.stats', 'torch', 'asmlip'} & sys.modules.keys())\n"
        "sys.modules['torch'] = None\n"
        "import hmm.pomegranate"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "set()\n"
    assert 'pip install ".[pomegranate]"' in run.stderr.splitlines()[-1]

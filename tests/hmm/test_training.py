import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmm
from hmm.estimation import PARAMETERS


def noise(seed, *lengths):
    rng = np.random.default_rng(seed)
    return [rng.normal(seed % 3, 2, size=(length, 2)) for length in lengths]


def expectations(all_paths, model, sequences):
    truths = [all_paths(model, frames) for frames in sequences]
    occupancy = np.concatenate([truth.components for truth in truths])
    return truths, occupancy[..., None], np.concatenate(sequences)[:, None, None]


@pytest.mark.parametrize("tied", [True, False])
def test_one_step_equals_the_textbook_update(random_model, all_paths, tied):
    model, sequences = random_model(1, topology="ergodic", tied=tied), noise(0, 5, 6, 4)
    truths, occupancy, frames = expectations(all_paths, model, sequences)
    means = (occupancy * frames).sum(0) / occupancy.sum(0)
    scatter = (occupancy * (frames - means) ** 2).sum(0)
    visits = occupancy.sum((0, 2, 3))
    expected = hmm.HMM(
        start=np.mean([truth.states[0] for truth in truths], axis=0),
        transitions=sum(truth.transitions for truth in truths) / visits[:, None],
        end=sum(truth.states[-1] for truth in truths) / visits,
        weights=occupancy.sum((0, 3)) / visits[:, None],
        means=means,
        variances=scatter.sum((0, 1)) / len(frames) if tied else scatter / occupancy.sum(0),
    )
    [found], history = hmm.baum_welch(
        model,
        [sequences],
        tie=["variances"] * tied,
        iterations=1,
        variance_floor=1e-9,
        probability_floor=0,
    )
    assert history.item() == pytest.approx(sum(truth.forward for truth in truths))
    for name, value in expected.to_arrays().items():
        assert_allclose(found.to_arrays()[name], value, atol=1e-9, err_msg=name)


def test_tied_variances_pool_every_model_about_its_own_means(random_model, all_paths):
    models, data = [random_model(k, tied=True) for k in (0, 1)], [noise(0, 5, 6), noise(2, 4)]
    scatter = 0
    for model, sequences in zip(models, data, strict=True):
        _, occupancy, frames = expectations(all_paths, model, sequences)
        scatter += (occupancy * (frames - model.means) ** 2).sum((0, 1, 2))
    found = hmm.baum_welch(models, data, update="variances", tie="variances", iterations=1).models
    assert_allclose(found[0].variances[0, 0], scatter / 15)


@pytest.mark.parametrize("seed", range(12))
def test_the_likelihood_never_falls_in_any_step(random_model, topology, seed):
    rng = np.random.default_rng(seed)
    update = [name for name in PARAMETERS if rng.random() < 0.8]
    tie = [name for name in update if rng.random() < 0.3]
    parent = random_model(seed, 3, 3, topology=topology, tied="variances" in tie)
    data = [noise(seed + k, *rng.integers(3, 15, k + 1)) for k in range(3)]
    floor = rng.choice([0, 1e-5, 0.2])
    models, history = hmm.baum_welch(
        parent, data, update=update, tie=tie, iterations=25, probability_floor=floor
    )
    final = [hmm.score(m, own, "forward").sum() for m, own in zip(models, data, strict=True)]
    history = np.vstack([history, final])
    assert np.diff(history.sum(axis=1) if tie else history, axis=0).min() > -1e-8
    assert history[-1].sum() > history[0].sum()


@pytest.mark.parametrize("name", PARAMETERS)
def test_only_what_is_named_changes_and_what_is_tied_is_identical(random_model, name):
    parent, data = random_model(0, topology="ergodic"), [noise(k, 9, 12) for k in range(3)]
    changed = {name, "end"} if name == "transitions" else {name}
    for tie in ([], [name]):
        first, _, last = hmm.baum_welch(parent, data, update=[name], tie=tie).models
        for field, old in vars(parent).items():
            assert np.array_equal(getattr(first, field), old) == (field not in changed)
        assert (first == last) == bool(tie)


def test_tying_everything_is_one_model_of_all_the_data(random_model):
    parent, data = random_model(0, tied=True), [noise(k, 9, 12) for k in range(3)]
    pooled = hmm.baum_welch(parent, data, tie=PARAMETERS).models[1]
    [single] = hmm.baum_welch(parent, [[s for own in data for s in own]], tie="variances").models
    for name, value in single.to_arrays().items():
        assert_allclose(pooled.to_arrays()[name], value, atol=1e-8)


def test_untied_models_train_as_they_would_alone(random_model):
    parent, data = random_model(0), [noise(k, 9, 12) for k in range(3)]
    assert hmm.baum_welch(parent, data).models[2] == hmm.baum_welch(parent, data[2:]).models[0]


def test_map_moves_each_gaussian_by_its_share_of_the_evidence(random_model, all_paths):
    parent, sequences = random_model(0, tied=True), noise(1, 5, 6)
    _, occupancy, frames = expectations(all_paths, parent, sequences)
    total = occupancy.sum(0) + 4
    means = ((occupancy * frames).sum(0) + 4 * parent.means) / total
    squares = ((occupancy * frames**2).sum(0) + 4 * (parent.variances + parent.means**2)) / total
    [found] = hmm.adapt(parent, [sequences], relevance=4)
    assert_allclose(found.means, means)
    assert dataclasses.replace(found, means=parent.means) == parent
    [found] = hmm.adapt(parent, [sequences], relevance=4, update=PARAMETERS)
    assert_allclose(found.variances, squares - means**2)
    counts = occupancy.sum((0, 3)) + 4 * parent.weights
    assert_allclose(found.weights, counts / counts.sum(axis=1, keepdims=True))


def test_an_empty_component_keeps_its_parents_values(random_model):
    parent = random_model(0)
    parent = dataclasses.replace(parent, means=parent.means + np.array([[0], [1000]]))
    [model] = hmm.baum_welch(parent, [noise(0, 20)]).models
    assert_array_equal(model.means[:, 1], parent.means[:, 1])
    assert_array_equal(model.variances[:, 1], parent.variances[:, 1])
    assert_allclose(model.weights[:, 1], 1e-5)


def test_floors_hold_at_every_update_and_zeros_stay_zero(random_model):
    parent = random_model(0)
    for iterations in (1, 7):
        [model] = hmm.baum_welch(
            parent, [noise(0, 3)], iterations=iterations, variance_floor=0.3, probability_floor=0.1
        ).models
        assert model.variances.min() == 0.3
        assert_allclose(np.diag(model.transitions), 0.1)
        assert_array_equal(model.transitions > 0, parent.transitions > 0)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([noise(0, 5), noise(0, 5, 2)], {}, "Sequence 1 of model 1 has 2 frames: it is too short"),
        ([noise(0, 5), [np.full((4, 2), np.nan)]], {}, "Sequence 0 of model 1 holds NaN"),
        ([noise(0, 5), []], {}, "no sequences of model 1"),
        ([noise(0, 5)], {}, "2 models need as many lists of sequences, got 1"),
        ([noise(0, 5)] * 2, {"update": "covars"}, "no parameter 'covars'"),
        ([noise(0, 5)] * 2, {"update": "means", "tie": "weights"}, "must be in update too"),
        ([noise(0, 5)] * 2, {"tie": "means"}, "means must start equal, but model 1 differs"),
        ([noise(0, 5)] * 2, {"variance_floor": 0}, "variance_floor must be a positive"),
        ([noise(0, 5)] * 2, {"relevance": 1e300}, "relevance must be at most"),
    ],
)
def test_a_mistake_is_named(random_model, data, options, message):
    with pytest.raises(ValueError, match=message):
        hmm.baum_welch([random_model(0), random_model(1)], data, **options)

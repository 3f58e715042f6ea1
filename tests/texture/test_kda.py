import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import cdist, pdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from asmlip.errors import InputError
from asmlip.texture import fit_discriminant
from asmlip.texture.kda import responses


def clusters(classes, size, dimensions):
    rng = np.random.default_rng(0)
    labels = np.concatenate([np.arange(classes), rng.integers(0, classes, size - classes)])
    rng.shuffle(labels)
    return rng.normal(size=(classes, dimensions))[labels] + rng.normal(
        size=(size, dimensions)
    ), labels


def test_responses_are_gram_schmidt_on_the_class_indicators():
    _, labels = clusters(6, 25, 1)
    q, r = np.linalg.qr(np.column_stack([np.ones(25), np.eye(6)[labels][:, :-1]]))
    np.testing.assert_allclose(responses(labels), (q * np.sign(np.diag(r)))[:, 1:], atol=1e-12)


def test_the_projection_solves_the_eigenproblem_of_equation_4():
    vectors, labels = clusters(5, 30, 10)
    kernel = np.exp(-cdist(vectors, vectors) / pdist(vectors).mean())
    a = (labels[:, None] == labels) / np.bincount(labels)[labels]
    ratios, directions = eigh(kernel @ a @ kernel, kernel @ kernel)
    weights = fit_discriminant(vectors, labels, delta=1e-9).weights
    # C directions reach the largest ratio, 1. One of them maps every vector to the same point.
    np.testing.assert_allclose(ratios, [0] * 25 + [1] * 5, atol=1e-8)
    with_constant = np.column_stack([weights, np.linalg.solve(kernel, np.ones(30))])
    assert subspace_angles(with_constant, directions[:, -5:]).max() < 1e-6


@pytest.mark.parametrize("order", [np.argsort, lambda labels: np.arange(len(labels))])
def test_a_probe_is_projected_through_its_kernel_values(order):
    vectors, labels = clusters(140, 300, 20)
    vectors, labels = vectors[order(labels)], labels[order(labels)]
    probes, sigma = vectors[:7] + 0.3, pdist(vectors).mean()
    kernel = np.exp(-cdist(vectors, vectors) / sigma)
    weights = np.linalg.solve(kernel + 0.01 * np.eye(300), responses(labels))
    expected = np.exp(-cdist(probes, vectors) / sigma) @ weights
    np.testing.assert_allclose(
        fit_discriminant(vectors, labels).project(probes), expected, atol=1e-9
    )


def test_the_linear_kernel_gives_fishers_subspace():
    vectors, labels = clusters(4, 60, 8)
    ours = fit_discriminant(vectors, labels, delta=1e-6, linear=True).project(vectors)
    theirs = LinearDiscriminantAnalysis().fit_transform(vectors, labels)
    assert subspace_angles(ours, theirs).max() < 1e-5


@pytest.mark.parametrize("linear", [False, True])
def test_identical_vectors_give_a_finite_projection(linear):
    fit = fit_discriminant(np.full((6, 4), 0.1), list("aabbcc"), linear=linear)
    assert np.isfinite(fit.project(np.eye(4))).all()


def test_one_class_is_refused():
    with pytest.raises(InputError, match="two classes"):
        fit_discriminant(np.eye(3), list("aaa"))

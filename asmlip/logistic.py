"""Logistic regression that gives log-likelihood ratios."""

import numpy as np

from asmlip.arrays import Array


def fit_logistic(inputs: Array, true: Array, penalties: Array | float) -> Array:
    """Return the weights of (N, D) inputs. True and false trials each count for half of the loss.

    Half of each squared weight, times its penalty, is added to the mean loss. For an offset, give a
    column of ones.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    signed = np.where(true[:, None], inputs, -inputs).astype(float)
    shares = 0.5 / np.where(true, true.sum(), len(true) - true.sum())

    def loss(weights: Array) -> tuple[float, Array]:
        margins = signed @ weights
        value = shares @ np.logaddexp(0, -margins) + 0.5 * np.sum(penalties * weights**2)
        return float(value), penalties * weights - (shares * expit(-margins)) @ signed

    start, options = np.zeros(inputs.shape[1]), {"ftol": 1e-14, "gtol": 1e-9}
    return minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x

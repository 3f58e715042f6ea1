"""Error rates as bob.measure counts them, which differ from ours on open-set scores."""

from dataclasses import replace

import numpy as np

from asmlip.metrics.performance import Verification
from asmlip.metrics.rates import ErrorRates
from asmlip.metrics.scores import Scores


def bob_rates(
    scores: Scores, test: Scores | None = None, *, threshold: float | None = None
) -> dict[str, ErrorRates]:
    """Return rates with every false claim as an impostor's, folds pooled and failures dropped.

    ``eer`` is that of ``scores``, and ``test_eer`` that of ``test``. ``hter`` is that of the last
    of the two, at ``threshold`` or else at the first one's EER threshold.

    >>> bob_rates(read_scores("scores-dev.csv"), read_scores("scores-test.csv"))["hter"].value
    0.25
    """
    trials = _verification(scores)
    rates = {"eer": trials.rates(trials.roc.eer_threshold())}
    if test:
        trials = _verification(test)
        rates["test_eer"] = trials.rates(trials.roc.eer_threshold())
    if test or threshold is not None:
        rates["hter"] = trials.rates(rates["eer"].threshold if threshold is None else threshold)
    return rates


def _verification(scores: Scores) -> Verification:
    kept = ~np.isnan(scores.values)
    values, probe, model = scores.values[kept], scores.probe[kept], scores.model[kept]
    return Verification(
        replace(scores, values=values, probe=probe, model=model, all_impostors=True)
    )

"""The second selection: each fit keeps the probes that a first model of its own samples relies on."""

from typing import Literal

import numpy as np

from cohortkit.clock._engine.elastic_net import elastic_net
from cohortkit.clock._engine.training import Training
from cohortkit.clock._stages.learners import Learner, fit_each_fold
from cohortkit.clock._stages.screens import best, or_best
from cohortkit.compute import Bools

Selector = Literal["elastic-net", "catboost"]


def selected(training: Training, selector: Selector, keep: int | None, alpha: float, trees: int) -> Bools:
    """Up to `keep` probes with a coefficient or an importance, largest first."""
    if selector == "elastic-net":
        (net,) = elastic_net(training, alpha=alpha)
        models = [*net.fold_linears, net.predictor]
    else:
        models = [*fit_each_fold(training, Learner("catboost", trees), "Selecting probes")]
    score = np.zeros((len(models), training.shape[0]))
    for row, model in zip(score, models, strict=True):
        row[model.probes] = np.abs(model.importance)
    return or_best(best(score, score > 0, keep or training.shape[0]), score, training.allowed)

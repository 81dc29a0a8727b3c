"""Combining members from their out-of-fold predictions: by weights, or by a second-level learner."""

import numpy as np

from cohortkit.clock._data import MemoryMatrix
from cohortkit.clock._engine.elastic_net import elastic_net
from cohortkit.clock._engine.members import Blend, Nonlinear
from cohortkit.clock._engine.training import Training, inverse
from cohortkit.clock._stages.learners import Learner, predict
from cohortkit.compute import Floats, Ints


def simplex_weights(predictions: Floats, ages: Floats) -> Floats:
    """The non-negative weights, summing to 1, under which the rows of `predictions` best fit `ages`."""
    from scipy.optimize import nnls

    errors = (predictions - ages).T
    errors /= np.linalg.norm(errors, axis=0).min() or 1.0
    # The loss is homogeneous in the weights, so asking softly for a sum of 1 finds their exact direction.
    weights, _ = nnls(np.vstack([errors, np.ones(len(predictions))]), np.append(np.zeros(len(ages)), 1))
    return np.asarray(weights / weights.sum())


def stacked(predictions: Floats, training: Training, learner: Learner) -> Blend:
    """The learner is cross-fitted too, or the interval would come from its errors on its own samples."""
    years, ages = predictions.astype(np.float32), training.ages
    out_of_fold = np.empty(len(ages))
    for mask in training.masks:
        if learner.name == "elastic-net":
            model = _net(years[:, mask], ages[mask], training.folds[mask])
        else:
            model = learner.fit(years[:, mask], ages[mask], np.arange(len(years)), training.seed)
        out_of_fold[~mask] = predict(model, years[:, ~mask])
    # The weights only rank the probes, for the check on unfamiliar samples.
    return Blend(simplex_weights(predictions, ages), out_of_fold, model)


def _net(years: np.ndarray, ages: Floats, folds: Ints) -> Nonlinear:
    """The elastic net on the members, as a network of one layer."""
    rows, weights, intercept = np.arange(len(years)), np.zeros(len(years)), ages.mean()
    centre, spread = years.mean(axis=1), np.ones(len(years))
    if np.ptp(years, axis=1).max() > 1e-3:
        labels = np.unique(folds, return_inverse=True)[1]
        matrix = MemoryMatrix(years, rows.astype(str), np.arange(len(ages)).astype(str))
        inner = Training.of(matrix, ages, labels if labels.any() else np.arange(len(ages)) % 2)
        net = elastic_net(inner)[0].linear
        assert net is not None
        weights[net.probes], intercept, centre = net.coefficients, net.intercept, inner.means
        weights *= inverse(inner.scales)
    layer = {"weights0": weights[:, None], "bias0": np.array([intercept])}
    return Nonlinear(
        "network", rows, weights, {"centre": centre, "spread": spread, "logistic": np.array(False)} | layer
    )

"""Weights for combining members."""

import numpy as np

from cohortkit.compute import Floats


def simplex_weights(predictions: Floats, ages: Floats) -> Floats:
    """The non-negative weights, summing to 1, under which the rows of `predictions` best fit `ages`."""
    from scipy.optimize import nnls

    errors = (predictions - ages).T
    errors /= np.linalg.norm(errors, axis=0).min() or 1.0
    # The loss is homogeneous in the weights, so asking softly for a sum of 1 finds their exact direction.
    weights, _ = nnls(np.vstack([errors, np.ones(len(predictions))]), np.append(np.zeros(len(ages)), 1))
    return np.asarray(weights / weights.sum())

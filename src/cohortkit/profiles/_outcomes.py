"""Distal outcomes: BCH means and regression, and three-step ML."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.errors import FitError
from cohortkit.profiles._covariates import fit_shares
from cohortkit.profiles._derivatives import Point
from cohortkit.profiles._inference import Sampling, accumulate, equality_test, invert
from cohortkit.profiles._layout import VARIANCE_FLOOR, Indicators
from cohortkit.profiles._newton import LARGEST_LOGIT, maximise, sandwich, standardised_design
from cohortkit.profiles._structure import Mixture, Structure


@dataclass(frozen=True)
class ClassMeans:
    """An outcome's mean in each class (rows); a categorical outcome has a column for each level."""

    means: Floats
    covariance: Floats  # of the means, class by class
    n: float

    def wald(self, classes: list[int]) -> tuple[float, int]:
        """The statistic and degrees of freedom of the test that these classes have the same means."""
        # Shares sum to one, so the last level says nothing new.
        levels = list(range(max(self.means.shape[1] - 1, 1)))
        return equality_test(self.means, self.covariance, classes, levels)


def bch_means(y: Floats, weights: Floats, sampling: Sampling) -> ClassMeans:
    """`y` has a subject on each row, and `weights` holds the BCH weights."""
    sizes = sampling.weights @ weights
    if np.any(sizes <= 0):
        raise FitError(
            "A profile has no subjects with the outcome once classification errors are allowed for."
        )
    means = (weights * sampling.weights[:, None]).T @ y / sizes[:, None]
    influence = (weights / sizes).T[:, None, :] * (y.T - means[:, :, None])
    covariance = sampling.outer(influence.reshape(means.size, -1))
    step, levels = np.diff(np.unique(y)).min(), y.shape[1]
    for k, size in enumerate(sizes):
        own = slice(k * levels, (k + 1) * levels)
        covariance[own, own] += _shortfall(means[k], np.diag(covariance)[own], size, step)
    return ClassMeans(means, covariance, float(sampling.weights.sum()))


def _shortfall(means: Floats, variances: Floats, size: float, step: float) -> Floats:
    """What raises a class's variances to Agresti and Coull's for a count of 0, in steps of the outcome.

    If everyone in a class has one value, its sandwich is nearly 0, and any trace of another is significant.
    """
    lacking, moves = np.maximum(step**2 * 2 * (size + 2) / (size + 4) ** 3 - variances, 0), np.eye(len(means))
    if len(means) > 1:  # what a rare level gains, the commonest loses
        moves -= moves[means.argmax()].copy()
    return np.asarray(moves.T * lacking @ moves)


def three_step_means(
    y: Floats, assigned: Ints, errors: Floats, proportions: Floats, sampling: Sampling
) -> ClassMeans:
    """A normal outcome with its own variance in each class, which can therefore move the classes."""
    centre, scale = y.mean(), y.std()
    z, offsets = (y - centre) / scale, np.log(errors.T + 1e-300)[assigned]
    shares = errors.T[assigned] * proportions
    shares *= (sampling.weights / shares.sum(axis=1))[:, None]
    means = z @ shares / shares.sum(axis=0)
    mixture = Mixture(proportions, means[:, None], np.ones((len(means), 1)), np.zeros((len(means), 0)))
    data = Indicators.complete(z[None], sampling.weights)
    start = Point.of(mixture, Structure("varying", "zero"), data.item_starts)
    point, sums, converged = maximise(lambda point: accumulate([point], data, sampling, None, offsets), start)
    if not converged or point.mixture().variances.min() <= VARIANCE_FLOOR:
        raise FitError(
            'The outcome\'s variance collapses in one profile under three-step ML. Use outcome_method="bch".'
        )
    covariance = point.spread_out(sandwich(sums), (slice(None), 1))
    return ClassMeans(
        centre + scale * point.mixture().means, scale**2 * covariance, float(sampling.weights.sum())
    )


def bch_regression(
    y: Floats, x: Floats, weights: Floats, sampling: Sampling, varying_slopes: bool, binary: bool
) -> tuple[Floats, Floats]:
    """Linear or logistic regression with an intercept for each class, on one copy of the rows per class.

    Gives the coefficients (class by class with varying slopes; otherwise the intercepts, then the
    slopes) and their covariance.
    """
    (subjects, classes), (design, back) = weights.shape, standardised_design(x)
    stacked, transform = np.kron(np.eye(classes), design), np.kron(np.eye(classes), back)
    if not varying_slopes:
        stacked = np.hstack([stacked[:, :: len(back)], np.tile(design[:, 1:], (classes, 1))])
        transform = np.eye(stacked.shape[1])
        transform[:classes, classes:], transform[classes:, classes:] = back[0, 1:], back[1:, 1:]
    shares, response = weights.T.ravel(), np.tile(y, classes)
    if binary:
        outcomes = shares[:, None] * np.column_stack([response, 1 - response])
        point, sums, converged = fit_shares(np.asarray(stacked, dtype=float), outcomes, sampling, subjects)
        estimate, covariance = point.coefficients[0], sandwich(sums)
        solved = converged and np.abs(estimate).max() < LARGEST_LOGIT and np.isfinite(covariance).all()
    else:
        weighted = stacked.T * (shares * np.tile(sampling.weights, classes))
        inverse = invert(weighted @ stacked)
        if solved := inverse is not None:
            estimate = inverse @ (weighted @ response)
            scores = (stacked.T * shares * (response - stacked @ estimate)).reshape(
                len(estimate), classes, subjects
            )
            covariance = inverse @ sampling.outer(scores.sum(axis=1)) @ inverse
    if not solved:
        raise FitError(
            "The BCH regression has no finite solution: a profile is too small or too poorly separated."
        )
    return transform @ estimate, transform @ covariance @ transform.T

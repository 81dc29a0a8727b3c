"""Covariates that predict the class: three-step ML, BCH and one-step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.errors import FitError
from cohortkit.profiles._derivatives import Point, logit_information, softmax
from cohortkit.profiles._inference import Sampling, Sums, accumulate
from cohortkit.profiles._layout import SMALLEST_CLASS, VARIANCE_FLOOR, Indicators
from cohortkit.profiles._newton import LARGEST_LOGIT, maximise, sandwich, standardised_design
from cohortkit.profiles._structure import Mixture, Structure


@dataclass(frozen=True)
class Logit:
    """A multinomial logit of class against the last one. The first coefficient is the intercept."""

    coefficients: Floats
    covariance: Floats  # of the coefficients, class by class; NaN if they have no finite estimate
    log_likelihood: float
    n: float


def _shares_only(proportions: Floats, covariates: int) -> Point:
    nothing = np.zeros((len(proportions), 0))
    mixture = Mixture(proportions, nothing, nothing, nothing)
    return Point.of(mixture, Structure("equal", "zero"), np.zeros(1, np.int64), covariates)


def _logit(point: Point, sums: Sums, converged: bool, back: Floats, sampling: Sampling) -> Logit:
    transform = np.kron(np.eye(len(point.table)), back)
    covariance = transform @ point.spread_out(sandwich(sums), (slice(None), slice(len(back)))) @ transform.T
    logits = point.slots[:-1, : len(back)].ravel()
    # Under separation the likelihood flattens out while the sandwich stays deceptively small.
    flat = np.linalg.eigvalsh(sums.information[0][np.ix_(logits, logits)])[0] < 1e-6
    if flat or not converged:
        covariance = np.full_like(covariance, np.nan)
    return Logit(
        point.coefficients @ back.T, covariance, float(sums.log_likelihoods[0]), float(sampling.weights.sum())
    )


def three_step_logit(
    x: Floats, assigned: Ints, errors: Floats, proportions: Floats, sampling: Sampling
) -> Logit:
    """Vermunt's (2010) method: the assigned class is one indicator whose error matrix is known."""
    design, back = standardised_design(x)
    data, offsets = (
        Indicators.complete(np.zeros((0, len(x))), sampling.weights),
        np.log(errors.T + 1e-300)[assigned],
    )
    start = _shares_only(proportions, x.shape[1])
    return _logit(
        *maximise(lambda point: accumulate([point], data, sampling, design, offsets), start), back, sampling
    )


def fit_shares(design: Floats, shares: Floats, sampling: Sampling, subjects: int) -> tuple[Point, Sums, bool]:
    """A multinomial logit for fractional, possibly negative, responses.

    `design` and `shares` may stack several copies of the `subjects`, whose scores are then summed.
    """
    weights = np.tile(sampling.weights, len(design) // subjects)
    totals = shares.sum(axis=1)

    def evaluate(point: Point) -> Sums:
        fitted, free = softmax(design @ point.coefficients.T), point.free
        residuals = (shares - fitted * totals[:, None]).T[:-1]
        scores = (residuals[:, None, :] * design.T).reshape(free, -1, subjects).sum(axis=1)
        value = weights @ np.sum(shares * np.log(fitted + 1e-300), axis=1)
        information = logit_information(fitted, design, weights * totals)[:free, :free]
        return Sums(np.array([value]), [information], scores @ sampling.weights, sampling.outer(scores))

    return maximise(evaluate, _shares_only(np.ones(shares.shape[1]), design.shape[1] - 1))


def bch_logit(x: Floats, weights: Floats, sampling: Sampling) -> Logit:
    """`weights` holds each subject's BCH weights."""
    design, back = standardised_design(x)
    point, sums, converged = fit_shares(design, weights, sampling, len(x))
    # Negative weights can make the objective unbounded.
    return _logit(point, sums, converged and np.abs(point.table).max() < LARGEST_LOGIT, back, sampling)


def one_step_logit(
    x: Floats, data: Indicators, structure: Structure, optima: Sequence[Mixture], sampling: Sampling
) -> tuple[Logit, Mixture]:
    """Refit the whole mixture with the covariates, from each optimum found without them.

    The classes are matched to those of the first optimum, whose names they take.
    """
    design, back = standardised_design(x)

    def evaluate(point: Point) -> Sums:
        return accumulate([point], data, sampling, design)

    def shares(point: Point) -> Floats:
        return np.asarray(data.weights @ softmax(design @ point.coefficients.T))

    def admissible(point: Point) -> bool:
        spectrum = np.linalg.eigvalsh(point.mixture().covariance_matrices(structure))
        large = structure.pooled or not data.continuous or shares(point).min() >= SMALLEST_CLASS
        return bool(large and np.all(spectrum > VARIANCE_FLOOR))

    # A probability at its bound may leave it once the covariates are in.
    starts = [replace(each, probabilities=np.maximum(each.probabilities, 1e-3)) for each in optima]
    fits = [maximise(evaluate, Point.of(start, structure, data.item_starts, x.shape[1])) for start in starts]
    fits = [fit for fit in fits if fit[2] and admissible(fit[0])]
    if not fits:
        raise FitError('The one-step model has no admissible solution. Use covariate_method="three-step".')
    best = max(fits, key=lambda fit: round(fit[1].log_likelihoods[0], 4))[0]
    table = best.table[_matching(optima[0], best.mixture())]
    table[:, : len(back)] -= table[-1, : len(back)]
    point = replace(
        Point.of(replace(best, table=table).mixture(), structure, data.item_starts, x.shape[1]), table=table
    )
    mixture = replace(point.mixture(), proportions=shares(point) / data.weights.sum())
    return _logit(point, evaluate(point), True, back, sampling), mixture


def _matching(target: Mixture, mixture: Mixture) -> Ints:
    from scipy.optimize import linear_sum_assignment

    distances = np.sum((target.packed()[:, None, 1:] - mixture.packed()[None, :, 1:]) ** 2, axis=2)
    return np.asarray(linear_sum_assignment(distances)[1])

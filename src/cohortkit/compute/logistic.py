"""Logistic regression with frequency weights, fractional outcomes and a ridge penalty."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, kernel
from cohortkit.compute.columns import add_gram, combine, project, whiten
from cohortkit.compute.linalg import cholesky, solve_cholesky
from cohortkit.compute.vector import exp, log


@dataclass(frozen=True)
class LogisticFit:
    """A fit on the input's scale. `covariance` has the intercept first; a dependent column gets zeros."""

    intercept: float
    coefficients: Floats
    covariance: Floats
    log_likelihood: float
    converged: bool

    def predict(self, x: Floats) -> Floats:
        """The probability of the outcome for each row of `x`."""
        return np.exp(-np.logaddexp(0.0, -(self.intercept + x @ self.coefficients)))


def fit_logistic(
    x: Floats, outcome: Floats, weights: Floats | None = None, ridge: float = 0.0
) -> LogisticFit:
    """Minimise -log likelihood + ridge / 2 * Var(linear predictor), for `x` of shape (rows, variables)."""
    weights = np.ones(len(x)) if weights is None else np.array(weights, dtype=float)
    outcome = np.array(outcome, dtype=float)
    columns, whitening = whiten(np.array(x.T, dtype=float, order="C"), weights)
    size = len(columns) + 1
    white, probability = np.zeros(size), np.empty(len(x))
    converged = logistic_newton(columns, outcome, weights, float(ridge), 1e-14, white, probability)

    restore = np.zeros((x.shape[1] + 1, size))
    restore[1:, :-1] = whitening.transform.T
    restore[0] = np.append(-whitening.transform @ whitening.mean, 1.0)
    covariance = np.linalg.pinv(_information(columns, weights, probability, float(ridge)), hermitian=True)
    loss = _loss(columns, outcome, weights, float(ridge), white, probability)
    estimate = restore @ white
    return LogisticFit(
        float(estimate[0]),
        estimate[1:],
        restore @ covariance @ restore.T,
        float(ridge / 2 * white[:-1] @ white[:-1] - loss),
        converged,
    )


@kernel(fast=True, allocates=False)
def _loss(
    columns: Floats, outcome: Floats, weights: Floats, ridge: float, coefficients: Floats, probability: Floats
) -> float:
    combine(columns, coefficients, probability)
    loss, intercept = 0.0, coefficients[len(columns)]
    for i in range(len(probability)):
        predictor = probability[i] + intercept
        odds = exp(-abs(predictor))
        rising = predictor > 0
        loss += weights[i] * (log(1 + odds) + predictor * (rising - outcome[i]))
        probability[i] = (1.0 if rising else odds) / (1 + odds)
    for j in range(len(columns)):
        loss += 0.5 * ridge * coefficients[j] ** 2
    return loss


@kernel(fast=True)
def _information(columns: Floats, weights: Floats, probability: Floats, ridge: float) -> Floats:
    width = len(columns)
    information, variance, total = np.zeros((width + 1, width + 1)), np.empty(len(weights)), 0.0
    for i in range(len(weights)):
        variance[i] = weights[i] * probability[i] * (1 - probability[i])
        total += variance[i]
    add_gram(columns, variance, information)
    project(columns, variance, information[width])
    information[width, width] = total
    for j in range(width):
        information[j, width] = information[width, j]
        information[j, j] += ridge
    return information


@kernel(fast=True)
def logistic_newton(
    columns: Floats,
    outcome: Floats,
    weights: Floats,
    ridge: float,
    tolerance: float,
    coefficients: Floats,
    probability: Floats,
) -> bool:
    """Minimise -log likelihood + ridge / 2 * |slopes|^2 from `coefficients` (the slopes, then the intercept).

    `columns` is stored by column. `probability` receives the fit for every row, those of weight 0 too.
    Stops after a step whose squared length, in standard errors, is below `tolerance`. A separated
    outcome never converges without a ridge.
    """
    width = len(columns)
    score, gradient, step = np.empty(len(outcome)), np.empty(width + 1), np.empty(width + 1)
    loss = _loss(columns, outcome, weights, ridge, coefficients, probability)
    for _ in range(100):
        total = 0.0
        for i in range(len(score)):
            score[i] = weights[i] * (probability[i] - outcome[i])
            total += score[i]
        project(columns, score, gradient)
        gradient[width] = total
        for j in range(width + 1):
            gradient[j] += ridge * coefficients[j] * (j < width)
            step[j] = gradient[j]
        factor = _information(columns, weights, probability, ridge)
        if not cholesky(factor):
            return False
        solve_cholesky(factor, step)
        decrement, length, previous = 0.0, 0.0, loss
        for j in range(width + 1):
            decrement += step[j] * gradient[j]
            length = max(length, abs(step[j]))
            coefficients[j] -= step[j]
        for _halving in range(40):
            loss = _loss(columns, outcome, weights, ridge, coefficients, probability)
            if loss <= previous + 1e-12 * abs(previous):
                break
            for j in range(width + 1):
                step[j] *= 0.5
                coefficients[j] += step[j]
        if decrement < tolerance:
            # Under separation the loss flattens out while the steps stay long.
            return bool(ridge > 0 or length < 0.01)
    return False

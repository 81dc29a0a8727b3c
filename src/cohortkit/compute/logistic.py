"""Logistic regression with frequency weights, fractional outcomes and a ridge penalty."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.compute.columns import add_gram, combine, find_whitening, project
from cohortkit.compute.linalg import cholesky, solve_cholesky
from cohortkit.compute.vector import exp, log

_BLOCK = 512


class Predictors:
    """The columns of a logistic model, stored by column in two matrices so that `shared` is never copied.

    Coefficients are those of the columns as whitened under `weights`, and then the intercept.
    """

    def __init__(self, own: Floats, shared: Floats, weights: Floats) -> None:
        whitening = find_whitening([own, shared], weights)
        self.own, self.shared, self.mean = own, shared, whitening.mean
        self.size = len(whitening.transform) + 1
        self.transform = np.zeros((self.size, len(self.mean) + 1))
        self.transform[:-1, :-1], self.transform[-1, -1] = whitening.transform, 1.0

    def restore(self, white: Floats) -> Floats:
        """The coefficients (along the last axis) of the columns as they were given."""
        given = white @ self.transform
        given[..., -1] -= given[..., :-1] @ self.mean
        return given

    def probabilities(self, white: Floats) -> Floats:
        """The fit in every row."""
        given = self.restore(white)
        return _expit(given[: len(self.own)] @ self.own + given[len(self.own) : -1] @ self.shared + given[-1])

    def fit(self, outcome: Floats, weights: Floats, ridge: float, tolerance: float, white: Floats) -> bool:
        """Move `white` to the minimum of -log likelihood + ridge / 2 * |slopes|^2, and say if it got there.

        Stops after a step whose squared length, in standard errors, is below `tolerance`. A separated
        outcome never converges without a ridge.
        """
        rows, step, best = np.flatnonzero(weights > 0), np.zeros(self.size), np.inf
        for _ in range(200):
            loss, gradient, information = self.derivatives(rows, outcome, weights, ridge, white)
            if loss > best + 1e-12 * abs(best):
                step /= 2
                white += step
                continue
            if not cholesky(information):
                return False
            best, step = loss, gradient.copy()
            solve_cholesky(information, step)
            white -= step
            # Under separation the loss flattens out while the steps stay long.
            if step @ gradient < tolerance and (ridge > 0 or np.abs(step).max() < 0.01):
                return True
            if step @ gradient < 1e-14:
                break
        return False

    def derivatives(
        self, rows: Ints, outcome: Floats, weights: Floats, ridge: float, white: Floats
    ) -> tuple[float, Floats, Floats]:
        """The penalised loss on `rows`, its gradient and its Hessian."""
        centred, slopes = white @ self.transform, white[:-1]
        gradient, information = np.zeros(len(centred)), np.zeros((len(centred), len(centred)))
        loss = _add_rows(
            self.own, self.shared, self.mean, rows, outcome, weights, centred, gradient, information
        )
        gradient, information = self.transform @ gradient, self.transform @ information @ self.transform.T
        gradient[:-1] += ridge * slopes
        information.flat[: -1 : self.size + 1] += ridge
        return float(loss + ridge / 2 * (slopes @ slopes)), gradient, information


@dataclass(frozen=True)
class LogisticFit:
    """A fit on the input's scale."""

    intercept: float
    coefficients: Floats
    converged: bool

    def predict(self, x: Floats) -> Floats:
        """The probability of the outcome for each row of `x`."""
        return _expit(self.intercept + x @ self.coefficients)


def fit_logistic(
    x: Floats, outcome: Floats, weights: Floats | None = None, ridge: float = 0.0
) -> LogisticFit:
    """Minimise -log likelihood + ridge / 2 * Var(linear predictor), for `x` of shape (rows, variables)."""
    weights = np.ones(len(x)) if weights is None else np.array(weights, dtype=float)
    outcome = np.array(outcome, dtype=float)
    predictors = Predictors(np.array(x.T, dtype=float, order="C"), np.empty((0, len(x))), weights)
    white = np.zeros(predictors.size)
    converged = predictors.fit(outcome, weights, ridge, 1e-14, white)
    estimate = predictors.restore(white)
    return LogisticFit(float(estimate[-1]), estimate[:-1], converged)


def _expit(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(np.minimum(-log_odds, 700))))


@kernel(fast=True)
def _add_rows(
    own: Floats,
    shared: Floats,
    mean: Floats,
    rows: Ints,
    outcome: Floats,
    weights: Floats,
    coefficients: Floats,
    gradient: Floats,
    information: Floats,
) -> float:
    """Return -log likelihood and add up its derivatives, on blocks of centred rows that stay in the cache."""
    width, loss = len(mean), 0.0
    block, work, sums = np.empty((width + 1, _BLOCK)), np.empty((3, _BLOCK)), np.empty(width + 1)
    for low in range(0, len(rows), _BLOCK):
        taken = rows[low : low + _BLOCK]
        start = _BLOCK - len(taken)
        for j in range(width):
            source, target, centre = (
                own[j] if j < len(own) else shared[j - len(own)],
                block[j, start:],
                mean[j],
            )
            for i in range(len(taken)):
                target[i] = source[np.uint64(taken[i])] - centre
        predictor, score, variance = work[0, start:], work[1, start:], work[2, start:]
        for i in range(len(taken)):
            block[width, start + i], score[i], variance[i] = 1.0, outcome[taken[i]], weights[taken[i]]
        combine(block, coefficients, predictor)
        for i in range(len(taken)):
            observed, weight = score[i], variance[i]
            odds, rising = exp(-abs(predictor[i])), predictor[i] > 0
            loss += weight * (log(1 + odds) + predictor[i] * (rising - observed))
            score[i] = weight * ((1.0 if rising else odds) / (1 + odds) - observed)
            variance[i] = weight * odds / ((1 + odds) * (1 + odds))
        project(block, score, sums)
        add_gram(block, variance, information)
        for j in range(width + 1):
            gradient[j] += sums[j]
    return loss

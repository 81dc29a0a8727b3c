"""The loss capped at the horizon, minimised by refitting on the pairs whose fit lies below it.

Rows of negative weight, which the augmented method has, enter through their tangent at the current fit.
"""

import numpy as np
from numpy.typing import NDArray

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.compute.columns import combine, project, take_rows
from cohortkit.quantile._simplex import OPTIMAL, STALLED, UNBOUNDED
from cohortkit.quantile._smoothing import Problem
from cohortkit.quantile._solver import leverages, minimise, screen_size

ROUNDS = 30

# A pair is out (0), kept, or replaced by its tangent on the side where its residual lies.
_KEPT, _ABOVE, _BELOW = 1, 2, 3


def hold_at_horizon(y: Floats, horizon: Floats, slack: float) -> Floats:
    """The response for the refits: `slack` past the horizon in the rows that reach it.

    On the horizon itself those rows form a wall that the capped loss does not have. Each refit stops at
    it, and at low levels hundreds of rounds would not do what a few do with slack.
    """
    return np.where(y < horizon, y, horizon + slack)


@kernel(fast=True)
def _review(
    problem: Problem, horizon: Floats, margin: float, coefficients: Floats, roles: NDArray[np.int8]
) -> tuple[float, int]:
    """Give each pair its role at this fit. Return the capped loss and the number of roles that changed."""
    y, weight, width = problem.y, problem.weight, len(problem.x)
    fitted, score = np.empty(len(y)), np.zeros(len(y))
    combine(problem.x, coefficients, fitted)
    loss, changed = 0.0, 0
    for k in range(len(roles)):
        role, kept, tau, intercept = roles[k], problem.kept[k], problem.taus[k], coefficients[width + k]
        total = 0.0
        for i in range(len(y)):
            fit, cap = fitted[i] + intercept, horizon[i]
            r = (y[i] if y[i] < cap else cap) - (fit if fit < cap else cap)
            slope = weight[i] * (tau - (r < 0))
            loss += slope * r
            below, positive = (fit < cap - margin) & (weight[i] != 0), weight[i] > 0
            new = below * (_KEPT if positive else _ABOVE + (r < 0))
            changed += new != role[i]
            role[i], kept[i] = new, below & positive
            tangent = slope if new > _KEPT else 0.0
            score[i] -= tangent
            total -= tangent
        problem.linear[width + k] = total
    project(problem.x, score, problem.linear)
    return loss, changed


@kernel
def _rows_with_weight(
    x: Floats, y: Floats, weight: Floats, horizon: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Leave out the rows of weight 0, if they are so many that the copy pays."""
    rows: Ints = np.empty(len(y), np.int64)
    n = 0
    for i in range(len(y)):
        rows[n] = i
        n += weight[i] != 0
    if 2 * n > len(y):
        return x, y, weight, horizon
    taken = np.empty((3, n))
    for c, i in enumerate(rows[:n]):
        taken[0, c], taken[1, c], taken[2, c] = y[i], weight[i], horizon[i]
    return take_rows(x, rows[:n]), taken[0], taken[1], taken[2]


@kernel
def fit_capped(
    x: Floats,
    y: Floats,
    weight: Floats,
    horizon: Floats,
    taus: Floats,
    margin: float,
    resume: bool,
    coefficients: Floats,
) -> tuple[int, float, bool]:
    """Move `coefficients` to a local minimum of the capped loss.

    Returns the status, that loss, and whether the pairs left below the horizon determine every slope.
    `y` comes from `hold_at_horizon`. The first fit takes every pair or, with `resume`, those that
    `coefficients` puts more than `margin` below the horizon. A slope that those leave open, as when a
    bootstrap draw misses a rare level, then stays near its start.
    """
    x, y, weight, horizon = _rows_with_weight(x, y, weight, horizon)
    n, size = len(y), len(coefficients)
    if n == 0:
        return STALLED, np.nan, False
    kept, roles = np.empty((len(taus), n), np.bool_), np.empty((len(taus), n), np.int8)
    for k in range(len(taus)):
        for i in range(n):
            roles[k, i] = kept[k, i] = weight[i] > 0
    problem, leverage = Problem(x, y, weight, taus, kept, np.zeros(size)), leverages(x)
    trial, vertex = np.empty(size), np.empty(size, np.int64)
    for j in range(size):
        trial[j] = coefficients[j]
    if resume:
        _review(problem, horizon, margin, trial, roles)

    best, changed = np.inf, len(taus) * n
    for done in range(ROUNDS + 1):
        status = minimise(problem, leverage, trial, vertex, done > 0 and changed < screen_size(problem) / 8)
        if status in (UNBOUNDED, STALLED) or (status != OPTIMAL and done == 0 and not resume):
            return status, np.nan, False
        loss, changed = _review(problem, horizon, margin, trial, roles)
        if loss >= best - 1e-12 * abs(loss):
            break
        best = loss
        for j in range(size):
            coefficients[j] = trial[j]
        if changed == 0:
            break
    return OPTIMAL, best, status == OPTIMAL

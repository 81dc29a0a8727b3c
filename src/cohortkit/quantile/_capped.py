"""The loss capped at the horizon, minimised by refitting on the pairs whose fit lies below it.

Rows of negative weight, which the augmented method has, enter through their tangent at the current fit.
"""

import numpy as np
from numpy.typing import NDArray

from cohortkit.compute import Floats, kernel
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


def fit_capped(
    x: Floats,
    y: Floats,
    weight: Floats,
    horizon: Floats,
    taus: Floats,
    margin: float,
    resume: bool,
    coefficients: Floats,
) -> tuple[int, float, bool, bool]:
    """Move `coefficients` to a local minimum of the capped loss.

    Returns the status, that loss, whether the pairs left below the horizon determine every slope, and
    whether the loss stopped falling within the rounds allowed.
    `y` comes from `hold_at_horizon`. The first fit takes every pair or, with `resume`, those that
    `coefficients` puts more than `margin` below the horizon. A slope that those leave open, as when a
    bootstrap draw misses a rare level, then stays near its start.
    """
    rows = np.flatnonzero(weight)
    if not len(rows):
        return STALLED, np.nan, False, False
    if 2 * len(rows) <= len(y):  # so many have weight 0 that a copy without them pays
        x, y, weight, horizon = take_rows(x, rows), y[rows], weight[rows], horizon[rows]
    kept = np.repeat([weight > 0], len(taus), axis=0)
    problem, leverage = Problem(x, y, weight, taus, kept, np.zeros(len(coefficients))), leverages(x)
    roles, trial, vertex = kept.astype(np.int8), coefficients.copy(), np.empty(len(coefficients), np.int64)
    if resume:
        _review(problem, horizon, margin, trial, roles)

    best, nearby, few = np.inf, False, screen_size(len(y), len(coefficients), len(taus)) / 8
    for done in range(ROUNDS + 1):
        status = minimise(problem, leverage, trial, vertex, nearby)
        if status in (UNBOUNDED, STALLED) or (status != OPTIMAL and done == 0 and not resume):
            return status, np.nan, False, False
        loss, changed = _review(problem, horizon, margin, trial, roles)
        if loss >= best - 1e-12 * abs(loss):
            break
        best, coefficients[:], nearby = loss, trial, changed < few
        if changed == 0:
            break
    else:
        return OPTIMAL, best, status == OPTIMAL, False
    return OPTIMAL, best, status == OPTIMAL, True

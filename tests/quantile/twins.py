"""Slow, obvious versions of the weights, written straight from their definitions."""

import numpy as np
from scipy.optimize import minimize


def kaplan_meier_before(y, status, at):
    """G(at-), with events leaving before censorings at a tie."""
    survival = 1.0
    for time in np.unique(y[y < at]):
        at_risk, tied, events = np.sum(y >= time), np.sum(y == time), status[y == time].sum()
        survival *= 1 - (tied - events) / (at_risk - events)
    return survival


def cox_survival(x, y, status, most_periods):
    """The distinct times, and G(time- | x) as (row, time)."""
    times, censored = np.unique(y), (1 - status) * (y < y.max())
    mass = np.array([censored[y == time].sum() for time in times])
    periods = int(np.clip(mass.sum() // (2 * x.shape[1]), 1, most_periods))
    cuts = {times[np.argmax(mass.cumsum() >= mass.sum() * k / periods - 1e-9)] for k in range(1, periods)}
    period_of = np.array([sum(time >= cut for cut in cuts) for time in times])
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    factors = np.ones((len(y), len(times)))
    for period in np.unique(period_of):
        own = np.flatnonzero((period_of == period) & (mass > 0))
        leaving, later = (y == times[own, None]) * censored, y > times[own, None]

        def loss(gamma, own=own, leaving=leaving, later=later):
            eta = x @ gamma
            return (
                mass[own] @ np.log((leaving + later) @ np.exp(eta))
                - leaving.sum(axis=0) @ eta
                + 0.25 * eta.var()
            )

        risk = np.exp(x @ minimize(loss, np.zeros(x.shape[1]), jac="3-point", options={"gtol": 1e-8}).x)
        a, q = leaving @ risk, (leaving + later) @ risk
        factors[:, own] = (1 - a / q) ** (risk[:, None] * mass[own] / a)
    return times, np.column_stack([np.ones(len(y)), factors.cumprod(axis=1)[:, :-1]])


def cox_weights(x, y, status, most_periods, limit=np.inf):
    """Each row's weight and horizon."""
    times, survival = cox_survival(x, y, status, most_periods)
    horizon = np.minimum([times[row >= 0.2].max() for row in survival], limit)
    before = survival[np.arange(len(y)), np.searchsorted(times, np.minimum(y, horizon))]
    return np.where(y >= horizon, 1, status) / before, horizon


def logistic(x, outcome, fitted_on, ridge=0.5):
    """Probabilities for all rows, with the penalty's variance taken over all rows."""
    x = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0)])

    def loss(beta):
        eta = x @ beta
        return (
            np.sum(np.logaddexp(0, eta[fitted_on]) - outcome[fitted_on] * eta[fitted_on])
            + ridge / 2 * eta.var()
        )

    return 1 / (
        1 + np.exp(-x @ minimize(loss, np.zeros(x.shape[1]), jac="3-point", options={"gtol": 1e-8}).x)
    )

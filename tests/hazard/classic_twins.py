"""Simulated rows, and slow, obvious versions of the classical likelihoods."""

import warnings

import numpy as np
from scipy import optimize, stats

from cohortkit.hazard._intervals import check_intervals

DISTRIBUTIONS = {
    "exponential": stats.gumbel_l,
    "weibull": stats.gumbel_l,
    "lognormal": stats.norm,
    "loglogistic": stats.logistic,
}
NAMES = ["group", "score"]


def cohort(n, seed=0, *, visits=4, exact=0.0, late=0.0, tied=False, weighted=False):
    """Weibull times with log hazard ratios 0.6 and -0.4, seen at a few visits."""
    random = np.random.default_rng(seed)
    x = np.column_stack([random.integers(0, 2, n), random.normal(size=n)])
    time = 4 * (random.exponential(size=n) / np.exp(x @ [0.6, -0.4])) ** (1 / 1.4)
    entry = random.uniform(0, 2, n) * (random.random(n) < late)
    seen = entry[:, None] + np.cumsum(random.uniform(0.1, 7 / visits + 1, (n, visits)), axis=1)
    if tied:
        entry, seen = np.floor(entry), np.ceil(seen)
    left = np.where(seen < time[:, None], seen, 0).max(axis=1)
    right = np.where(seen >= time[:, None], seen, np.inf).min(axis=1)
    known = np.isfinite(right) & (random.random(n) < exact)
    left[known] = right[known] = np.ceil(time[known]) if tied else time[known]
    weights = random.integers(1, 4, n) if weighted else np.ones(n)
    keep = time > entry
    return check_intervals(left[keep], right[keep], entry[keep], weights[keep]), x[keep]


def parametric_rows(model, estimate, rows, x, *, given_entry=True):
    """Each row's log-likelihood at (mu, gamma, log sigma)."""
    law, p = DISTRIBUTIONS[model], x.shape[1]
    sigma = 1.0 if model == "exponential" else np.exp(estimate[p + 1])
    with np.errstate(all="ignore"):
        left, right, entry = (
            np.log([rows.left, rows.right, rows.entry]) - estimate[0] - x @ estimate[1 : p + 1]
        ) / sigma
        chance = np.where(rows.exact, law.pdf(left) / (sigma * rows.left), law.sf(left) - law.sf(right))
    return np.log(chance) - law.logsf(entry) * given_entry


def step_maximum(rows, x, odds=False):
    """The maximum over a jump at every right end and entry time, by a general optimiser."""
    places = np.unique(np.r_[rows.right[rows.event], rows.entry[rows.entry > 0]])
    by_left = np.where(rows.exact[:, None], places < rows.left[:, None], places <= rows.left[:, None])
    by_right, by_entry, p = places <= rows.right[:, None], places <= rows.entry[:, None], x.shape[1]

    def loss(theta):
        baseline, risk = np.array([by_entry, by_left, by_right]) @ theta[p:], np.exp(x @ theta[:p])
        entry, left, right = np.log1p(baseline / risk) if odds else baseline * risk
        chance = np.exp(entry - left) - np.exp(entry - right) * rows.event
        return -rows.weights @ np.log(np.maximum(chance, 1e-100))

    start = np.r_[np.zeros(p), np.full(len(places), 1 / len(places))]
    bounds = [(-5, 5)] * p + [(1e-10, 1e7 if odds else 25)] * len(places)
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Values in x were outside bounds"
        )  # an older SLSQP rounds past them
        best = optimize.minimize(
            loss, start, bounds=bounds, method="SLSQP", options={"ftol": 1e-12, "maxiter": 2000}
        )
    return -best.fun, best.x[:p]


def kaplan_meier(rows, times):
    """The product-limit estimate, and Greenwood's variance of its logarithm."""
    places = np.unique(rows.right[rows.event])
    at_risk = rows.weights @ ((rows.entry[:, None] < places) & (rows.left[:, None] >= places))
    events = rows.weights @ (rows.right[:, None] == places)
    passed = places <= times[:, None]
    with np.errstate(divide="ignore"):
        variance = np.where(passed, events / (at_risk * (at_risk - events)), 0).sum(axis=1)
    return np.where(passed, 1 - events / at_risk, 1).prod(axis=1), variance


def differences(function, point, step=1e-5):
    """Central differences, with the direction as the last axis."""
    shifts = step * np.eye(len(point))
    return np.stack([(function(point + h) - function(point - h)) / (2 * step) for h in shifts], axis=-1)

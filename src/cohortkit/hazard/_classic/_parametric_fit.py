"""Parametric regression by Newton's method in (mu, gamma, 1) / sigma, where the likelihood is concave."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.compute.linalg import weighted_gram
from cohortkit.errors import FitError
from cohortkit.hazard._classic._newton import Expansion, Maximum, cluster_root, maximise, name_diverging
from cohortkit.hazard._classic._parametric_kernels import row_terms
from cohortkit.hazard._classic._parametric_model import FAMILIES, ParametricFit
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import Standardised, inverse_root, standardise

TOLERANCE = 1e-12
"""The gain per unit of weight below which Newton's method stops."""

_PILOT_ROWS = 4000
_CHUNK_ROWS = 16384
_NARROW = 1e-6


@dataclass(frozen=True)
class LogTimes:
    """Rows on the log scale, less `origin`. `constant` is the fixed part of the log-likelihood."""

    low: Floats
    high: Floats
    entry: Floats | None
    weights: Floats
    origin: float
    constant: float

    @classmethod
    def of(cls, rows: Intervals) -> Self:
        weights = rows.weights
        # Measuring time in mean waits makes the constant rate, events / exposure, the point theta = 0.
        origin = -float(np.log(rows.constant_rate))
        with np.errstate(divide="ignore"):
            low, high = np.log(rows.left) - origin, np.log(rows.right) - origin
            entry = np.log(rows.entry) - origin if rows.truncated else None
        # Across a very narrow interval the difference of two tails is all rounding: use density x width.
        narrow = np.flatnonzero(high - low < _NARROW)
        low[narrow] = high[narrow] = (low[narrow] + high[narrow]) / 2
        width = rows.right[narrow] - rows.left[narrow]
        constant = weights[narrow] @ (np.log(np.where(width > 0, width, 1.0)) - low[narrow] - origin)
        return cls(low, high, entry, weights, origin, float(constant))

    def take(self, rows: slice) -> Self:
        low, high, weights = (np.ascontiguousarray(a[rows]) for a in (self.low, self.high, self.weights))
        entry = None if self.entry is None else np.ascontiguousarray(self.entry[rows])
        return type(self)(low, high, entry, weights, self.origin, 0.0)

    def at_entry(self) -> Self:
        """Rows that say only that each subject was free of the event on entering."""
        assert self.entry is not None
        return type(self)(self.entry, np.full(len(self.entry), np.inf), None, self.weights, self.origin, 0.0)


@dataclass(frozen=True)
class ParametricLikelihood:
    """theta is the intercept and slopes of eta on z, and then alpha = 1 / sigma unless that is fixed at 1."""

    model: str
    times: LogTimes
    z: Floats

    def start(self) -> Floats:
        return np.append(np.zeros(self.z.shape[1] + 1), np.ones(int(self.model != "exponential")))

    def terms(self, theta: Floats) -> Floats:
        """What `row_terms` gives, allowing for late entry."""
        times, p = self.times, self.z.shape[1]
        alpha = float(theta[-1]) if len(theta) > p + 1 else 1.0
        eta = self.z @ theta[1 : p + 1] + theta[0]
        terms = np.empty((6, len(eta)))
        row_terms(FAMILIES[self.model], times.low, times.high, times.weights, eta, alpha, terms)
        if times.entry is not None:
            terms -= type(self)(self.model, times.at_entry(), self.z).terms(theta)
        return terms

    def scores(self, terms: Floats, size: int) -> Floats:
        return np.column_stack([terms[1], self.z * terms[1][:, None], terms[2]])[:, :size]

    def add_up(self, terms: Floats, size: int) -> Expansion:
        value, by_eta, by_alpha, bend, mixed, alpha_bend = terms.sum(axis=1)
        by_slope, _, with_intercept, with_alpha = terms[1:5] @ self.z
        information = np.empty((self.z.shape[1] + 2,) * 2)
        information[0] = information[:, 0] = np.concatenate([[bend], with_intercept, [mixed]])
        information[-1] = information[:, -1] = np.concatenate([[mixed], with_alpha, [alpha_bend]])
        information[1:-1, 1:-1] = weighted_gram(self.z, terms[3])
        gradient = np.concatenate([[by_eta], by_slope, [by_alpha]])
        return Expansion(float(value), gradient[:size], information[:size, :size])

    def take(self, rows: slice) -> Self:
        return type(self)(self.model, self.times.take(rows), self.z[rows])

    def expand(self, theta: Floats) -> Expansion:
        size = len(theta)
        value, gradient, information = self.times.constant, np.zeros(size), np.zeros((size, size))
        with np.errstate(all="ignore"):
            for first in range(0, len(self.z), _CHUNK_ROWS):
                chunk = self.take(slice(first, first + _CHUNK_ROWS))
                part = chunk.add_up(chunk.terms(theta), size)
                value += part.value
                gradient += part.gradient
                information += part.information
        rising = self.model == "exponential" or theta[-1] > 0
        return Expansion(value if rising and np.isfinite(value) else -np.inf, gradient, information)

    def maximise(self, start: Floats | None = None) -> Maximum:
        start = self._pilot() if start is None else start
        best = maximise(self.expand, start, TOLERANCE * self.times.weights.sum())
        if not np.isfinite(best.expansion.value):
            return maximise(self.expand, self.start(), TOLERANCE * self.times.weights.sum())
        return best

    def _pilot(self) -> Floats:
        """A start near the maximum, from a thin slice of many rows."""
        stride = len(self.z) // _PILOT_ROWS
        if stride < 4:
            return self.start()
        pilot = self.take(slice(None, None, stride)).maximise(self.start())
        trusted = pilot.converged and np.abs(pilot.step).max() < 1e-5
        return pilot.theta if trusted else self.start()


def fit_parametric(
    model: str, rows: Intervals, x: Floats, names: list[str], *, clusters: Ints | None = None
) -> ParametricFit:
    """Fit informative rows of positive weight."""
    columns = standardise(x, rows.weights)
    likelihood = ParametricLikelihood(model, LogTimes.of(rows), columns.z)
    best = likelihood.maximise()
    root = inverse_root(best.expansion.information)
    if clusters is not None:
        scores = likelihood.scores(likelihood.terms(best.theta), len(root))
        root = cluster_root(root, scores, clusters, columns.z, rows.weights)
    return describe(model, best, root, columns, likelihood.times.origin, names)


def describe(
    model: str, best: Maximum, root: Floats, columns: Standardised, origin: float, names: list[str]
) -> ParametricFit:
    """Turn the leading entries of theta into mu, gamma and log sigma. Any others are nuisance parameters."""
    p = len(names)
    size = p + 1 + (model != "exponential")
    theta, step = (best.theta + best.step)[:size], best.step[:size]
    diverging = columns.diverging(step[1 : p + 1])
    _check_identified(model, best, size, separated=bool(diverging.any()))
    estimate, jacobian = natural_scale(theta, columns, origin)
    drift = jacobian @ step
    runaway = np.zeros(size)
    runaway[: p + 1] = np.sign(drift[: p + 1]) * np.append(
        diverging.any() and abs(drift[0]) > 0.01, diverging
    )
    return ParametricFit(
        model=model,
        estimate=estimate,
        root=jacobian @ root[:size],
        runaway=runaway,
        log_likelihood=best.expansion.value + float(best.expansion.gradient @ best.step) / 2,
        n_parameters=len(best.theta),
        converged=True,
        cautions=name_diverging(names, diverging),
    )


def natural_scale(theta: Floats, columns: Standardised, origin: float) -> tuple[Floats, Floats]:
    """mu, gamma and log sigma in the user's units, and their derivatives in theta."""
    p = len(columns.scale)
    alpha = theta[-1] if len(theta) > p + 1 else 1.0
    jacobian = np.zeros((p + 2, p + 2))
    jacobian[0, : p + 1] = np.append(1.0, -columns.centre / columns.scale) / alpha
    jacobian[1:-1, 1:-1] = np.diag(1 / columns.scale) / alpha
    estimate = jacobian[:, :-1] @ theta[: p + 1]
    jacobian[:, -1] = -np.append(estimate[:-1], 1.0) / alpha
    estimate[0] += origin
    estimate[-1] = -np.log(alpha)
    return estimate[: len(theta)], jacobian[: len(theta), : len(theta)]


def _check_identified(model: str, best: Maximum, size: int, *, separated: bool) -> None:
    """Refuse a maximum at sigma = 0 or infinity, a flat ridge, or an infinite rate for everybody."""
    information = best.expansion.information[:size, :size]
    values = np.linalg.eigvalsh(np.nan_to_num(information))
    settled = values[0] > 1e-13 * values[-1] and np.abs(best.step[:size]).max() < 1e-3
    sigma_settled = model == "exponential" or abs(best.step[size - 1]) < 1e-3 * best.theta[size - 1]
    if not (best.converged and sigma_settled and (settled or separated)):
        other = "a step model such as cox" if model == "exponential" else "the exponential model or cox"
        raise FitError(
            f"The {model} likelihood has no finite maximum: these intervals do not show how the risk "
            f"grows with time (too few events, or too few distinct examination times). Try {other}."
        )

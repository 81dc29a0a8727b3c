"""Curves for people and for populations, from any fitted model, with delta-method bands."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from cohortkit.compute import Floats
from cohortkit.hazard._classic import ParametricFit, StepFit
from cohortkit.hazard._network import Ensemble
from cohortkit.hazard._strata import Strata
from cohortkit.results import normal_multiplier

Fit: TypeAlias = Ensemble | StepFit | ParametricFit | Strata
CurveKind = Literal["survival", "risk", "hazard", "cumulative-hazard"]
Band: TypeAlias = tuple[Floats, Floats, Floats]
"""An estimate, and its lower and upper limits."""

_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """A value at each time, whose error is `loadings` times independent standard normal variables."""

    value: Floats
    loadings: Floats

    @property
    def std_error(self) -> Floats:
        return np.asarray(np.linalg.norm(self.loadings, axis=1))

    def __sub__(self, other: Self) -> "Estimate":
        with np.errstate(invalid="ignore"):
            return Estimate(self.value - other.value, self.loadings - other.loadings)

    def log(self) -> "Estimate":
        with np.errstate(divide="ignore", invalid="ignore"):
            return Estimate(np.log(self.value), self.loadings / self.value[:, None])

    def risk(self) -> "Estimate":
        """The chance of the event, when this is a cumulative hazard."""
        return Estimate(-np.expm1(-self.value), self.loadings * np.exp(-self.value)[:, None])


@dataclass(frozen=True)
class Population:
    """Covariate rows and shares that sum to one, as drawn from a sample worth `size` independent people."""

    x: Floats
    shares: Floats
    size: float

    def estimate(self, value: Floats, loadings: Floats, influence: Floats) -> Estimate:
        """Add to the fit's error that of having drawn these people, each of whom has an `influence`."""
        sampling = np.where(np.isfinite(influence), influence, 0.0).T * np.sqrt(self.shares / self.size)
        return Estimate(value, np.hstack([loadings, sampling]))


def person_band(fit: Fit, kind: CurveKind, x: Floats, times: Floats, confidence: float) -> Band:
    """Each row's own curve, as rows x times."""
    base: Literal["hazard", "cumulative"] = "hazard" if kind == "hazard" else "cumulative"
    value, variance = np.empty((2, len(x), len(times)))
    size = max(_CHUNK_CELLS // len(times), 1)
    for start in range(0, len(x), size):
        span = slice(start, start + size)
        value[span], variance[span] = fit.curve(base, x[span], times), fit.log_variance(base, x[span], times)
    return _band(kind, value, np.sqrt(variance), times, confidence)


def population_band(fit: Fit, kind: CurveKind, people: Population, times: Floats, confidence: float) -> Band:
    """The curve of a whole population."""
    estimate = (population_hazard if kind == "hazard" else population_cumulative)(fit, people, times)
    return _band(kind, estimate.value, estimate.log().std_error, times, confidence)


def population_cumulative(fit: Fit, people: Population, times: Floats) -> Estimate:
    """Minus the log of the mean survival."""
    value, at_risk = survivors(fit, people, times)
    loadings = fit.loadings("cumulative", people.x, times, at_risk)
    return people.estimate(value, loadings, 1 - at_risk / people.shares[:, None])


def population_hazard(fit: Fit, people: Population, times: Floats) -> Estimate:
    """The hazard of the mean survival: the mean hazard among those still free of the event."""
    _, at_risk = survivors(fit, people, times)
    hazards = fit.curve("hazard", people.x, times)
    with np.errstate(invalid="ignore"):
        value = (at_risk * hazards).sum(axis=0)
        excess = np.nan_to_num(at_risk * (hazards - value))
    loadings = fit.loadings("hazard", people.x, times, at_risk)
    loadings -= fit.loadings("cumulative", people.x, times, excess)
    return people.estimate(value, loadings, excess / people.shares[:, None])


def mean_log_hazard(fit: Fit, people: Population, times: Floats) -> Estimate:
    """The mean of people's log hazards. Its contrasts are constant under proportional hazards."""
    hazards = fit.curve("hazard", people.x, times)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.where(hazards > 0, people.shares[:, None] / hazards, 0.0)
        logs = np.log(hazards)
        value = people.shares @ logs
        return people.estimate(value, fit.loadings("hazard", people.x, times, weights), logs - value)


def survivors(fit: Fit, people: Population, times: Floats) -> tuple[Floats, Floats]:
    """The population's cumulative hazard, and each row's share of those who are left at each time."""
    cumulative = fit.curve("cumulative", people.x, times)
    least = cumulative.min(axis=0)
    with np.errstate(invalid="ignore"):
        excess = np.where(np.isinf(least), 0.0, cumulative - least)
    left = people.shares[:, None] * np.exp(-excess)
    total = left.sum(axis=0)
    return least - np.log(total / people.shares.sum()) * (excess.max(axis=0) > 0), left / total


def _band(kind: CurveKind, value: Floats, log_error: Floats, times: Floats, confidence: float) -> Band:
    """Limits are symmetric in the log hazard, or in the log cumulative hazard."""
    if kind != "hazard":
        log_error = np.where(times == 0, 0.0, log_error)
    factor = np.exp(np.minimum(normal_multiplier(confidence) * log_error, 300.0))
    with np.errstate(over="ignore"):
        low, high = value / factor, value * factor
    match kind:
        case "survival":
            return np.exp(-value), np.exp(-high), np.exp(-low)
        case "risk":
            return -np.expm1(-value), -np.expm1(-low), -np.expm1(-high)
    return value, low, high

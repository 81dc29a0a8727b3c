"""The choices that the full sample makes once: the censoring model's periods, the floor and the horizon."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.errors import FitError, InputError
from cohortkit.quantile._censoring import kaplan_meier
from cohortkit.quantile._cohort import Options, check_levels
from cohortkit.quantile._refit import (
    Nuisance,
    Rules,
    Sample,
    Statuses,
    Weights,
    drop_out_status,
    weigh,
    working_status,
)

FLOORS = (0.2, 0.5, 0.8, 0.9, 0.95)
_MOST_PERIODS = 5
_FEW_EVENTS = 1 / 3


@dataclass(frozen=True)
class Weighting:
    """The sample's weights, with all that a bootstrap draw needs to work out its own."""

    sample: Sample
    rules: Rules
    nuisance: Nuisance
    weights: Weights

    @property
    def mean_weight(self) -> float:
        return float(self.sample.people @ self.weights.weight / self.sample.people.sum())

    @property
    def share_before_horizon(self) -> float:
        """The estimated share of people who have the event before their horizon."""
        mass = self.sample.people * self.weights.weight
        return float(mass @ (self.sample.y < self.weights.horizon) / mass.sum())

    @property
    def effective_size(self) -> float:
        mass = self.sample.people * self.weights.weight
        return float(mass.sum() ** 2 / (mass @ self.weights.weight))

    def levels(self, wanted: int | tuple[float, ...]) -> Floats:
        """Where events are few, a number of levels is spaced over the share of people who have one.

        Levels above that share are reached only by the frailest, and give slopes shrunk towards 0.
        """
        taus, reached = np.array(check_levels(wanted)), self.share_before_horizon
        if isinstance(wanted, tuple) or not 0 < reached < _FEW_EVENTS - 1e-9:
            return taus
        step = float(f"{reached / (wanted + 1) * (1 + 1e-9):.2g}")
        return np.array([round(step * k, 12) for k in range(1, wanted + 1)])


def fit_weights(sample: Sample, options: Options) -> Weighting:
    """Fit the status and censoring models, and set the horizon."""
    y, spread = sample.y, _deviation(sample.y, sample.people)
    limit = options.horizon if isinstance(options.horizon, float) else np.inf
    if limit <= y.min():
        raise InputError(
            f"The horizon, {limit:g}, leaves nothing to fit: the outcome runs from {y.min():g} to "
            f"{y.max():g}. Give it on the outcome's scale, as a log if the formula takes one."
        )
    rules = Rules(
        method=options.method,
        ridge=options.status_penalty,
        shift=0.0,
        floor=0.0 if options.horizon is None else FLOORS[0],
        limit=limit,
        margin=1e-7 * spread,
        slack=0.2 * spread,
        tolerance=1e-12,
    )
    nuisance = Nuisance(
        np.zeros(sample.status_columns.size if sample.status_columns else 0),
        np.zeros(sample.known_columns.size if sample.known_columns else 0),
        np.zeros((_MOST_PERIODS, len(sample.censoring_columns))),
    )
    statuses = working_status(sample, rules, nuisance)
    if not statuses.converged:
        raise FitError(
            "The status model does not converge: the covariates separate events from censorings. "
            "Leave status_penalty above 0."
        )
    if len(sample.censoring_columns):
        if options.censoring == "auto":
            sample = sample._replace(period=_periods(sample, drop_out_status(sample, rules, statuses)))
        if options.horizon is not None:
            return _raise_floor(sample, rules, nuisance, statuses)
    elif options.horizon == "auto":
        rules = rules._replace(limit=_shared_horizon(sample, statuses.working))
    return _weighted(sample, rules, nuisance, statuses)


def shift_weights(weighting: Weighting, options: Options, shift: float) -> Weighting:
    """The weights with `shift` added to the log odds in blank rows. The periods and the floor stay."""
    sample, nuisance = weighting.sample, weighting.nuisance.copy()
    rules = weighting.rules._replace(shift=shift)
    statuses = working_status(sample, rules, nuisance)
    if options.horizon == "auto" and not len(sample.censoring_columns):
        rules = rules._replace(limit=_shared_horizon(sample, statuses.working))
    return _weighted(sample, rules, nuisance, statuses)


def _deviation(values: Floats, count: Floats) -> float:
    total = count.sum()
    return float(np.sqrt(count @ (values - count @ values / total) ** 2 / total))


def _weighted(sample: Sample, rules: Rules, nuisance: Nuisance, statuses: Statuses) -> Weighting:
    weights = weigh(sample, rules, nuisance, statuses)
    if not weights.converged:
        raise FitError('The censoring model does not converge. Use censoring="km", with strata if need be.')
    return Weighting(sample, rules, nuisance, weights)


def _periods(sample: Sample, status: Floats) -> Ints:
    """Cut time at equal shares of the censorings, so that each period has two for each coefficient."""
    y = sample.y
    through = np.cumsum(sample.people * (1 - status) * (y < y[-1]))
    periods = int(np.clip(through[-1] // (2 * len(sample.censoring_columns)), 1, _MOST_PERIODS))
    cuts = y[np.searchsorted(through, through[-1] * (np.arange(1, periods) / periods - 1e-12))]
    return np.searchsorted(np.unique(cuts[cuts > y[0]]), y, "right")


def _shared_horizon(sample: Sample, status: Floats) -> float:
    """The last time that every stratum reaches with G(y-) at or above the floor."""
    survival = np.empty(len(status))
    kaplan_meier(sample.y, sample.people, status, sample.stratum, np.inf, survival)
    last = np.append(np.diff(sample.stratum) > 0, True)
    fails_next = np.append(survival[1:] < FLOORS[0] - 1e-12, True)
    return float(sample.y[last | fails_next].min())


def _raise_floor(sample: Sample, rules: Rules, nuisance: Nuisance, statuses: Statuses) -> Weighting:
    """With a right G the weights average 1. Where they do not, trust G only where it is nearer 1."""
    judged = statuses._replace(working=statuses.imputed) if rules.method == "augmented" else statuses
    # The mean of right weights strays from 1 by chance, less so as the sample grows.
    allowed = np.clip(1.4 / np.sqrt(sample.people.sum()), 0.02, 0.1)
    for floor in FLOORS:
        weighting = _weighted(sample, rules._replace(floor=floor), nuisance, judged)
        if abs(weighting.mean_weight - 1) <= (allowed if floor == FLOORS[0] else 0.02):
            break
    return weighting if judged is statuses else _weighted(sample, weighting.rules, nuisance, statuses)

"""What each bootstrap draw repeats: the status model, the censoring model, the weights and the fit."""

from typing import Any, NamedTuple

import numpy as np

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.columns import take_rows
from cohortkit.compute.logistic import logistic_newton
from cohortkit.quantile._capped import fit_capped, hold_at_horizon
from cohortkit.quantile._censoring import cox, kaplan_meier
from cohortkit.quantile._cohort import Method
from cohortkit.quantile._simplex import OPTIMAL


class Sample(NamedTuple):
    """The rows in rising order of stratum and y. Matrices are whitened and stored by column."""

    x: Floats
    y: Floats
    people: Floats
    status: Floats  # NaN where blank
    modelled: Bools  # rows whose working status comes from the status model, or helps to fit it
    stratum: Ints
    period: Ints
    end: Floats  # of follow-up, where a covariate fixes it; else infinite
    censoring_columns: Floats  # none: Kaplan-Meier
    status_columns: Floats
    known_columns: Floats  # for the chance that the status is known; augmented method only


class Rules(NamedTuple):
    """What stays fixed from one draw to the next."""

    method: Method
    ridge: float
    shift: float  # added to the log odds of an event in blank rows
    floor: float  # the least G that a row's own horizon allows; 0 for no horizon
    limit: float  # the horizon that all rows share, or infinity
    margin: float  # a fit this close to the horizon counts as on it
    slack: float  # how far past the horizon a resumed descent may step
    tolerance: float


class Nuisance(NamedTuple):
    """Coefficients of the models behind the weights. Each fit starts from them and overwrites them."""

    status: Floats
    known: Floats
    censoring: Floats

    def copy(self) -> "Nuisance":
        return Nuisance(self.status.copy(), self.known.copy(), self.censoring.copy())


class Statuses(NamedTuple):
    probability: Floats  # m; meaningful in modelled rows only
    working: Floats  # d
    imputed: Floats  # d as imputation has it
    converged: bool


class Weights(NamedTuple):
    statuses: Statuses
    horizon: Floats
    weight: Floats  # per person
    converged: bool


def _probabilities(
    columns: Floats, outcome: Floats, weight: Floats, rules: Rules, coefficients: Floats
) -> tuple[Floats, bool]:
    """Fit a logistic model or, where all outcomes agree, take their value. Also says if that worked."""
    ones, zeros = weight @ outcome, weight @ (1 - outcome)
    chance = np.full(len(outcome), float(ones > 0))
    if ones == 0 or zeros == 0:
        return chance, bool(ones + zeros > 0)
    converged = logistic_newton(columns, outcome, weight, rules.ridge, rules.tolerance, coefficients, chance)
    return chance, converged


def working_status(sample: Sample, rules: Rules, nuisance: Nuisance) -> Statuses:
    """Fit the status model, and put the method's stand-in in the place of the status."""
    event, modelled = (sample.status == 1).astype(float), sample.modelled
    if not modelled.any():
        return Statuses(event, event, event, True)
    known, eligible = ~np.isnan(sample.status), sample.people * modelled
    m, converged = _probabilities(sample.status_columns, event, eligible * known, rules, nuisance.status)
    shifted = m / (m + (1 - m) * np.exp(-rules.shift)) if rules.shift else m
    working = imputed = np.where(known, event, shifted)
    if rules.method == "calibration":
        working = np.where(modelled & known, m, imputed)
    elif rules.method == "augmented":
        pi, found = _probabilities(sample.known_columns, known.astype(float), eligible, rules, nuisance.known)
        working = np.where(modelled & known, m + (event - m) / np.maximum(pi, 0.05), imputed)
        converged &= found
    return Statuses(m, working, imputed, converged)


def drop_out_status(sample: Sample, rules: Rules, statuses: Statuses) -> Floats:
    """The status that the Cox model sees: without negative censorings, or those at a fixed end."""
    own = statuses.imputed if rules.method == "augmented" else statuses.working
    return np.where(sample.y >= sample.end, 1.0, own)


def weigh(sample: Sample, rules: Rules, nuisance: Nuisance, statuses: Statuses) -> Weights:
    """Fit the censoring model, and give each row its horizon and weight."""
    y, converged = sample.y, statuses.converged
    horizon, uncensored = np.full(len(y), rules.limit), np.zeros(len(y))
    if len(sample.censoring_columns):
        converged &= cox(
            sample.censoring_columns,
            y,
            sample.people,
            drop_out_status(sample, rules, statuses),
            sample.period,
            rules.floor,
            rules.limit,
            rules.tolerance,
            nuisance.censoring,
            horizon,
            uncensored,
        )
        np.minimum(horizon, sample.end, out=horizon)
    else:
        kaplan_meier(y, sample.people, statuses.working, sample.stratum, rules.limit, uncensored)
    least = 1e-3 if rules.method == "augmented" else 1e-12
    weight = np.where(y >= horizon, 1.0, statuses.working) / np.maximum(uncensored, least)
    return Weights(statuses, horizon, weight, converged)


def _resampled(sample: Sample, counts: Floats) -> Sample:
    rows = np.flatnonzero(counts > 0)
    whole = sample._replace(people=counts)
    # Without curves the design is also the censoring model's columns, and is copied once.
    distinct: dict[int, Any] = {id(values): values for values in whole}
    taken: dict[int, Any] = {
        key: take_rows(v, rows) if v.ndim == 2 else v[rows] for key, v in distinct.items()
    }
    return Sample(*(taken[id(values)] for values in whole))


def draw(
    sample: Sample, counts: Floats, rules: Rules, nuisance: Nuisance, taus: Floats, fits: Floats
) -> None:
    """One bootstrap draw, in which each row stands for `counts` people.

    Each row of `fits` holds the full fit at the levels in that row of `taus`, and is replaced by the
    draw's fit, or by NaN if there is none.
    """
    drawn = _resampled(sample, counts)
    weights = weigh(drawn, rules, nuisance, working_status(drawn, rules, nuisance))
    y, weight = hold_at_horizon(drawn.y, weights.horizon, rules.slack), weights.weight * drawn.people
    for levels, fit in zip(taus, fits, strict=True):
        status, _, _ = fit_capped(drawn.x, y, weight, weights.horizon, levels, rules.margin, True, fit)
        if status != OPTIMAL or not weights.converged:
            fit[:] = np.nan

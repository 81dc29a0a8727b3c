"""What each bootstrap draw repeats: the status model, the censoring model, the weights and the fit."""

from typing import NamedTuple

import numpy as np

from cohortkit.choices import QuantileMethod
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.columns import take_rows
from cohortkit.compute.logistic import Predictors
from cohortkit.quantile._capped import fit_capped, hold_at_horizon
from cohortkit.quantile._censoring import cox, kaplan_meier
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
    status_columns: Predictors | None = None
    known_columns: Predictors | None = None  # for the chance that the status is known; augmented method only


class Rules(NamedTuple):
    """What stays fixed from one draw to the next."""

    method: QuantileMethod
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
    columns: Predictors, outcome: Floats, weight: Floats, rules: Rules, coefficients: Floats
) -> tuple[Floats, bool]:
    """Fit a logistic model or, where all outcomes agree, take their value. Also says if that worked."""
    ones, zeros = weight @ outcome, weight @ (1 - outcome)
    if ones == 0 or zeros == 0:
        return np.full(len(outcome), float(ones > 0)), bool(ones + zeros > 0)
    converged = columns.fit(outcome, weight, rules.ridge, rules.tolerance, coefficients)
    return columns.probabilities(coefficients), converged


def working_status(sample: Sample, rules: Rules, nuisance: Nuisance) -> Statuses:
    """Fit the status model, and put the method's stand-in in the place of the status."""
    event, modelled = (sample.status == 1).astype(float), sample.modelled
    if sample.status_columns is None:
        return Statuses(event, event, event, True)
    known, eligible = ~np.isnan(sample.status), sample.people * modelled
    m, converged = _probabilities(sample.status_columns, event, eligible * known, rules, nuisance.status)
    shifted = m / (m + (1 - m) * np.exp(-rules.shift)) if rules.shift else m
    working = imputed = np.where(known, event, shifted)
    if rules.method == "calibration":
        working = np.where(modelled & known, m, imputed)
    elif rules.method == "augmented":
        assert sample.known_columns is not None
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


def _reweigh(
    sample: Sample, counts: Floats, rules: Rules, nuisance: Nuisance
) -> tuple[Floats, Floats, Floats, Floats] | None:
    """The drawn rows' design, response, weight and horizon; None if a model behind them fails."""
    rows, sample = np.flatnonzero(counts > 0), sample._replace(people=counts)
    statuses = working_status(sample, rules, nuisance)
    statuses = Statuses(
        statuses.probability[:0], statuses.working[rows], statuses.imputed[rows], statuses.converged
    )
    columns = take_rows(sample.censoring_columns, rows)
    needed = {name: getattr(sample, name)[rows] for name in ("y", "people", "stratum", "period", "end")}
    # Only what `weigh` reads is cut down to the drawn rows.
    drawn = sample._replace(censoring_columns=columns, **needed)
    weights = weigh(drawn, rules, nuisance, statuses)
    if not weights.converged:
        return None
    # Without curves the design is also the censoring model's columns.
    x = columns if sample.x is sample.censoring_columns else take_rows(sample.x, rows)
    y = hold_at_horizon(drawn.y, weights.horizon, rules.slack)
    return x, y, weights.weight * drawn.people, weights.horizon


def draw(
    sample: Sample, counts: Floats, rules: Rules, nuisance: Nuisance, taus: Floats, fits: Floats
) -> None:
    """One bootstrap draw, in which each row stands for `counts` people.

    Each row of `fits` holds the full fit at the levels in that row of `taus`, and is replaced by the
    draw's fit, or by NaN if there is none.
    """
    problem = _reweigh(sample, counts, rules, nuisance)
    for levels, fit in zip(taus, fits, strict=True):
        if problem is None or fit_capped(*problem, levels, rules.margin, True, fit)[0] != OPTIMAL:
            fit[:] = np.nan

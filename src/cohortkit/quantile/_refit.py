"""The estimator as kernels: status model, censoring model and weights, and a whole bootstrap draw."""

from typing import NamedTuple

import numpy as np

from cohortkit.compute import Bools, Floats, Ints, kernel
from cohortkit.compute.columns import take_rows
from cohortkit.compute.logistic import logistic_newton
from cohortkit.quantile._capped import fit_capped, hold_at_horizon
from cohortkit.quantile._censoring import cox, kaplan_meier
from cohortkit.quantile._simplex import OPTIMAL

IMPUTATION, CALIBRATION, AUGMENTED = 0, 1, 2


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

    method: int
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


class Weights(NamedTuple):
    probability: Floats  # m; meaningful in modelled rows only
    working: Floats  # d
    imputed: Floats  # d as imputation has it
    horizon: Floats
    weight: Floats  # per person
    converged: bool


@kernel
def _probabilities(
    columns: Floats, outcome: Floats, weight: Floats, rules: Rules, coefficients: Floats, out: Floats
) -> bool:
    """Fit a logistic model or, where all outcomes agree, take their value."""
    ones, zeros = 0.0, 0.0
    for i in range(len(out)):
        ones += weight[i] * outcome[i]
        zeros += weight[i] * (1 - outcome[i])
    if ones > 0 and zeros > 0:
        return logistic_newton(columns, outcome, weight, rules.ridge, rules.tolerance, coefficients, out)
    for i in range(len(out)):
        out[i] = ones / (ones + zeros)
    return ones + zeros > 0


@kernel
def working_status(
    sample: Sample, rules: Rules, nuisance: Nuisance, probability: Floats, working: Floats, imputed: Floats
) -> bool:
    """Fill in the method's working status, and imputation's."""
    n, status, modelled = len(working), sample.status, sample.modelled
    known, weight, needed = np.empty(n), np.empty(n), False
    for i in range(n):
        known[i] = not np.isnan(status[i])
        working[i] = imputed[i] = status[i] == 1
        weight[i] = sample.people[i] * known[i] * modelled[i]
        needed |= modelled[i]
    if not needed:
        return True
    converged = _probabilities(sample.status_columns, working, weight, rules, nuisance.status, probability)
    odds_ratio = np.exp(rules.shift)
    for i in range(n):
        m = probability[i]
        if not known[i]:
            working[i] = imputed[i] = m * odds_ratio / (1 - m + m * odds_ratio)
        elif modelled[i] and rules.method == CALIBRATION:
            working[i] = m
    if rules.method == AUGMENTED:
        chance = np.empty(n)
        for i in range(n):
            weight[i] = sample.people[i] * modelled[i]
        converged &= _probabilities(sample.known_columns, known, weight, rules, nuisance.known, chance)
        for i in range(n):
            if modelled[i] and known[i]:
                working[i] = probability[i] + (status[i] - probability[i]) / max(chance[i], 0.05)
    return converged


@kernel
def drop_out_status(sample: Sample, rules: Rules, working: Floats, imputed: Floats) -> Floats:
    """The status that the Cox model sees: without negative censorings, or those at a fixed end."""
    status = np.empty(len(working))
    for i in range(len(status)):
        own = imputed[i] if rules.method == AUGMENTED else working[i]
        status[i] = 1.0 if sample.y[i] >= sample.end[i] else own
    return status


@kernel
def weigh(sample: Sample, rules: Rules, nuisance: Nuisance) -> Weights:
    """Fit the status and censoring models, and give each row its horizon and weight."""
    n, y, count = len(sample.y), sample.y, sample.people
    probability, working, imputed = np.zeros(n), np.empty(n), np.empty(n)
    horizon, weight = np.empty(n), np.zeros(n)
    converged = working_status(sample, rules, nuisance, probability, working, imputed)
    if len(sample.censoring_columns):
        status = drop_out_status(sample, rules, working, imputed)
        converged &= cox(
            sample.censoring_columns,
            y,
            count,
            status,
            sample.period,
            rules.floor,
            rules.limit,
            rules.tolerance,
            nuisance.censoring,
            horizon,
            weight,
        )
        for i in range(n):
            horizon[i] = min(horizon[i], sample.end[i])
    else:
        kaplan_meier(y, count, working, sample.stratum, rules.limit, weight)
        for i in range(n):
            horizon[i] = rules.limit
    least = 1e-3 if rules.method == AUGMENTED else 1e-12
    for i in range(n):
        weight[i] = (1.0 if y[i] >= horizon[i] else working[i]) / max(weight[i], least)
    return Weights(probability, working, imputed, horizon, weight, converged)


@kernel
def _resampled(sample: Sample, counts: Floats) -> Sample:
    rows: Ints = np.empty(len(counts), np.int64)
    n = 0
    for i in range(len(counts)):
        rows[n] = i
        n += counts[i] > 0
    rows = rows[:n]
    y, count, status, modelled = np.empty(n), np.empty(n), np.empty(n), np.empty(n, np.bool_)
    stratum, period, end = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n)
    for c, i in enumerate(rows):
        y[c], count[c], status[c], modelled[c] = sample.y[i], counts[i], sample.status[i], sample.modelled[i]
        stratum[c], period[c], end[c] = sample.stratum[i], sample.period[i], sample.end[i]
    x = take_rows(sample.x, rows)
    # Without curves the censoring model has the design's own columns; with them it has fewer.
    shared = len(sample.censoring_columns) == len(x)
    return Sample(
        x,
        y,
        count,
        status,
        modelled,
        stratum,
        period,
        end,
        x if shared else take_rows(sample.censoring_columns, rows),
        take_rows(sample.status_columns, rows),
        take_rows(sample.known_columns, rows),
    )


def draw(
    sample: Sample, counts: Floats, rules: Rules, nuisance: Nuisance, taus: Floats, fits: Floats
) -> None:
    """One bootstrap draw, in which each row stands for `counts` people.

    Each row of `fits` holds the full fit at the levels in that row of `taus`, and is replaced by the
    draw's fit, or by NaN if there is none. As a kernel, this would compile all that it calls once more.
    """
    drawn = _resampled(sample, counts)
    weights = weigh(drawn, rules, nuisance)
    y, weight = hold_at_horizon(drawn.y, weights.horizon, rules.slack), weights.weight * drawn.people
    for levels, fit in zip(taus, fits, strict=True):
        status, _, _ = fit_capped(drawn.x, y, weight, weights.horizon, levels, rules.margin, True, fit)
        if status != OPTIMAL or not weights.converged:
            fit[:] = np.nan

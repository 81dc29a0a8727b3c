"""The columns of the logistic model that says how likely a blank status is to hide an event."""

from collections.abc import Callable

import numpy as np

from cohortkit.choices import QuantileStatusModel
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.columns import add_gram
from cohortkit.compute.logistic import Predictors
from cohortkit.compute.ranks import weighted_quantiles
from cohortkit.compute.splines import natural_basis
from cohortkit.quantile._refit import Sample

_BLOCK = 8192
_STATUS_KNOTS = np.array([0.05, 0.35, 0.65, 0.95])

_Columns = list[Floats | Bools]


def linear_columns(sample: Sample, covariates: Floats) -> Predictors:
    """Y, Z, X and U as main effects."""
    return _predictors(sample, lambda rows: [sample.y[rows]], covariates)


def curved_columns(
    sample: Sample,
    covariates: Floats,
    residual: Floats,
    model: QuantileStatusModel,
    period: Ints,
    gammas: Floats,
) -> Predictors:
    """The log odds of an event are log hazard_e(residual) - log hazard_C(y): a curve in each.

    `period` and `gammas` are a pilot's censoring model. With several periods, hazard_C depends on the
    covariates differently in each, which no sum of curves and main effects can follow.
    """
    y, count, is_cox = sample.y, sample.people, len(sample.censoring_columns) > 0
    knots = [
        np.unique(weighted_quantiles(values[sample.modelled], count[sample.modelled], _STATUS_KNOTS))
        for values in (y, residual)
    ]
    starts = np.flatnonzero(np.diff(y, prepend=-np.inf))
    common_times = y[starts[is_cox & (np.add.reduceat(count, starts) >= max(5, 0.05 * count.sum()))]]

    def columns(rows: slice) -> _Columns:
        listed: _Columns = [*natural_basis(y[rows], knots[0]).T, *natural_basis(residual[rows], knots[1]).T]
        listed.extend(covariates[:, rows] * residual[rows] if model == "rich" else [])
        listed.extend(y[rows] == time for time in common_times)
        if period[-1]:
            listed.append(np.einsum("ij,ji->i", gammas[period[rows]], covariates[:, rows]))
            listed.extend(period[rows] == number for number in range(1, period[-1] + 1))
        return [*listed, y[rows] >= sample.end[rows]] if np.isfinite(sample.end[0]) else listed

    return _predictors(sample, columns, covariates if is_cox or model == "rich" else covariates[:0])


def spread_varies(sample: Sample, covariates: Floats, residual: Floats, probability: Floats) -> bool:
    """A score test of whether the flexible model, which gave `probability`, lacks the rich one's products."""
    known = sample.people * sample.modelled * ~np.isnan(sample.status)
    variance = known * probability * (1 - probability)
    centred = residual - variance @ residual / max(variance.sum(), 1e-300)
    score = covariates @ (known * ((sample.status == 1) - probability) * centred)
    information = np.zeros((len(score), len(score)))
    add_gram(covariates, variance * centred**2, information)
    statistic = score @ np.linalg.pinv(information, hermitian=True) @ score
    return bool(statistic > 2 * len(score) + np.log(known.sum()))


def _predictors(sample: Sample, columns: Callable[[slice], _Columns], covariates: Floats) -> Predictors:
    """`columns`, stacked a block of rows at a time to spare memory, beside the `covariates`."""

    def block(rows: slice) -> _Columns:
        # Censoring differs between strata, and so therefore do the odds of an event.
        return [*columns(rows), *(sample.stratum[rows] == code for code in range(1, sample.stratum[-1] + 1))]

    n, first = len(sample.y), block(slice(_BLOCK))
    stacked = np.empty((len(first), n))
    for low in range(0, n, _BLOCK):
        for column, values in zip(stacked, block(slice(low, low + _BLOCK)) if low else first, strict=True):
            column[low : low + _BLOCK] = values
    return Predictors(stacked, covariates, sample.people * sample.modelled)

"""How well ages and diseases were predicted, with standard errors that respect donors."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from cohortkit.clock._clocks.intervals import Line
from cohortkit.compute import Floats, Ints
from cohortkit.compute.logistic import fit_logistic

_NEVER_CERTAIN = 1e-12


def mean_with_error(values: Floats, donors: Ints | None = None) -> tuple[float, float]:
    """A mean and the standard error that resampling donors converges to, without the resampling."""
    groups = np.arange(len(values)) if donors is None else np.unique(donors, return_inverse=True)[1]
    totals = np.bincount(groups, values - values.mean())
    if len(totals) < 2:
        return float(values.mean()), np.nan
    return float(values.mean()), float(
        np.sqrt(totals @ totals * len(totals) / (len(totals) - 1)) / len(values)
    )


def accuracy(predicted: Floats, ages: Floats, donors: Ints | None = None) -> dict[str, float]:
    """The usual measures of a clock's error, in years. `slope` is that of predicted on true age."""
    errors = predicted - ages
    mae, std_error = mean_with_error(np.abs(errors), donors)
    varied = np.ptp(ages) > 0
    return {
        "n": len(ages),
        "mae": mae,
        "mae_std_error": std_error,
        "median_error": float(np.median(np.abs(errors))),
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "r": float(np.corrcoef(predicted, ages)[0, 1]) if varied and np.ptp(predicted) > 0 else np.nan,
        "r_squared": float(1 - np.mean(errors**2) / ages.var()) if varied else np.nan,
        "bias": float(errors.mean()),
        "slope": Line.through(ages, predicted).slope if varied else np.nan,
    }


def paired_difference(
    predicted: Floats, rival: Floats, ages: Floats, donors: Ints | None = None, confidence: float = 0.95
) -> dict[str, float]:
    """The MAE of `predicted` less that of `rival`, on the same samples."""
    difference, std_error = mean_with_error(np.abs(predicted - ages) - np.abs(rival - ages), donors)
    margin = ndtri((1 + confidence) / 2) * std_error
    return {
        "difference": difference,
        "difference_low": difference - margin,
        "difference_high": difference + margin,
    }


def risk_accuracy(probabilities: Floats, labels: Floats, donors: Ints | None = None) -> dict[str, float]:
    """Discrimination and calibration. Calibration is perfect at an intercept of 0 and a slope of 1."""
    chances, cases = np.clip(probabilities, _NEVER_CERTAIN, 1 - _NEVER_CERTAIN), labels == 1
    auc, std_error = _area_under_roc(chances, labels, donors)
    return {
        "n": len(labels),
        "cases": int(cases.sum()),
        "auc": auc,
        "auc_std_error": std_error,
        "pr_auc": _average_precision(chances, labels),
        "brier": float(np.mean((chances - labels) ** 2)),
        "log_loss": float(-np.log(np.where(cases, chances, 1 - chances)).mean()),
        "calibration_intercept": _calibration_shift(logit(chances), labels),
        "calibration_slope": _calibration_slope(logit(chances), labels),
    }


def _area_under_roc(chances: Floats, labels: Floats, donors: Ints | None) -> tuple[float, float]:
    """The area, with DeLong's standard error summed within donors."""
    cases = labels == 1
    placements = np.empty(len(labels))
    for own in (cases, ~cases):
        others = np.sort(chances[~own])
        below = np.searchsorted(others, chances[own]) + np.searchsorted(others, chances[own], side="right")
        placements[own] = below / (2 * len(others))
    area = float(placements[cases].mean())
    influence = np.where(cases, (placements - area) / cases.mean(), (1 - placements - area) / (~cases).mean())
    return area, mean_with_error(influence, donors)[1]


def _average_precision(chances: Floats, labels: Floats) -> float:
    _, level = np.unique(-chances, return_inverse=True)
    hits = np.bincount(level, labels)
    return float(hits @ (hits.cumsum() / np.bincount(level).cumsum()) / hits.sum())


def _calibration_shift(log_odds: Floats, labels: Floats) -> float:
    from scipy.optimize import brentq

    return float(brentq(lambda shift: expit(log_odds + shift).mean() - labels.mean(), -60, 60))


def _calibration_slope(log_odds: Floats, labels: Floats) -> float:
    """There is none if the probabilities hardly vary, or if no control's is above any case's."""
    cases, controls = log_odds[labels == 1], log_odds[labels == 0]
    if np.ptp(log_odds) < 0.01 or cases.min() >= controls.max() or cases.max() <= controls.min():
        return np.nan
    return float(fit_logistic(log_odds[:, None], labels).coefficients[0])


def calibration_table(probabilities: Floats, labels: Floats) -> pd.DataFrame:
    """The mean probability and the share of cases in up to ten equal groups, with Wilson 95% limits."""
    groups = np.array_split(np.argsort(probabilities, kind="stable"), int(np.clip(len(labels) // 20, 2, 10)))
    n = np.array([len(group) for group in groups])
    share, z = np.array([labels[group].mean() for group in groups]), 1.959964
    centre, margin = share + z * z / (2 * n), z * np.sqrt(share * (1 - share) / n + z * z / (4 * n * n))
    return pd.DataFrame(
        {
            "n": n,
            "predicted": [probabilities[group].mean() for group in groups],
            "observed": share,
            "conf_low": (centre - margin) / (1 + z * z / n),
            "conf_high": (centre + margin) / (1 + z * z / n),
        }
    )

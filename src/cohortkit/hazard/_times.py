"""The times at which curves are read: the user's, checked, and our own for tables and figures."""

import numpy as np
from numpy.typing import ArrayLike

from cohortkit.compute import Floats
from cohortkit.errors import InputError, warn
from cohortkit.hazard._classic import ParametricFit, StepFit
from cohortkit.hazard._curves import CurveKind
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._model import HazardModel
from cohortkit.hazard._network import Ensemble, TimeScale
from cohortkit.hazard._strata import Strata

CURVE_POINTS = 96
MOST_STEPS_DRAWN = 300
MAX_TIMES = 10_000


def checked_times(model: HazardModel, times: ArrayLike, extrapolate: bool) -> Floats:
    values = _numbers("times", times)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("times must be finite and not negative.")
    if values.max() > model.last_time * (1 + 1e-9) and not extrapolate:
        beyond = f"Time {values.max():g} is after the end of follow-up, {model.last_time:g}"
        if not isinstance(model.fit, ParametricFit):
            raise InputError(f"{beyond}. Ask for earlier times, or give extrapolate=True (--extrapolate).")
        warn(f"{beyond}, so the estimate there rests on the model's shape alone.")
    return values


def checked_levels(levels: ArrayLike) -> Floats:
    values = _numbers("levels", levels)
    if not ((values > 0) & (values < 1)).all():
        raise InputError("levels must lie between 0 and 1, such as 0.5 for the median.")
    return values


def round_times(model: HazardModel) -> Floats:
    """From four to eight round times that span follow-up."""
    span = model.last_time - model.first_time
    steps = 10 ** np.floor(np.log10(span / 7.5)) * np.array([1, 2, 2.5, 5, 10])
    step = steps[np.searchsorted(steps, span / 7.5)]
    first = np.ceil(model.first_time / step - 0.05)
    return np.asarray(np.minimum(np.arange(first, model.last_time / step + 1e-9) * step, model.last_time))


def curve_times(model: HazardModel, kind: CurveKind, rows: Intervals) -> Floats:
    """Enough times to draw a curve: closer together where the observations are, and at every step."""
    fit = model.fit
    if isinstance(fit, Ensemble) and len(fit.edges) > CURVE_POINTS:
        edges = fit.edges
    else:
        edges = np.unique(np.clip(TimeScale.of(rows).edges(CURVE_POINTS), model.first_time, model.last_time))
    if kind == "hazard":
        return (edges[:-1] + edges[1:]) / 2
    for step in fit.fits if isinstance(fit, Strata) else [fit]:
        if isinstance(step, StepFit) and len(step.lower) <= MOST_STEPS_DRAWN:
            corners = np.append(
                np.where(step.lower < step.upper, step.lower, step.lower * (1 - 1e-9)), step.upper
            )
            edges = np.union1d(edges, corners[corners <= model.last_time])
    return edges


def _numbers(name: str, given: ArrayLike) -> Floats:
    try:
        values = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, not {given!r}.") from None
    if values.ndim > 1 or not 0 < len(values) <= MAX_TIMES:
        raise InputError(f"{name} must be one number, or a flat list of at most {MAX_TIMES:,}.")
    return values

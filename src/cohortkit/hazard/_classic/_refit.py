"""A model's maximum alone, for the tests and the bootstrap, which need many."""

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.hazard._classic._parametric_fit import LogTimes, ParametricLikelihood, natural_scale
from cohortkit.hazard._classic._step_errors import step_errors
from cohortkit.hazard._classic._step_fit import STEP_MODELS, lay_out
from cohortkit.hazard._classic._step_solver import maximise_steps
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import standardise


def informative(rows: Intervals, x: Floats, clusters: Ints | None) -> tuple[Intervals, Floats, Ints | None]:
    """Keep the informative rows of all three."""
    keep = rows.informative
    if keep.all():
        return rows, x, clusters
    return rows.take(keep), x[keep], None if clusters is None else clusters[keep]


def refit(model: str, rows: Intervals, x: Floats) -> tuple[float, Floats | None]:
    """The maximum log-likelihood (NaN if not reached), and the coefficients if they are all finite."""
    if model in STEP_MODELS:
        problem = lay_out(model, rows, x)
        point, converged = maximise_steps(problem.likelihood)
        value, estimate = point.log_likelihood, point.beta * problem.per_unit
        columns, step = problem.columns, np.zeros(0)
        if x.shape[1] and not problem.separated(point):
            step = step_errors(problem.likelihood, point, None).step[-x.shape[1] :]
    else:
        columns, times = standardise(x, rows.weights), LogTimes.of(rows)
        best = ParametricLikelihood(model, times, columns.z).maximise()
        value, converged, step = best.expansion.value, best.converged, best.step[1 : x.shape[1] + 1]
        estimate = natural_scale(best.theta, columns, times.origin)[0]
    if not converged:
        return np.nan, None
    finite = len(step) == x.shape[1] and not columns.diverging(step).any()
    return value, estimate if finite else None

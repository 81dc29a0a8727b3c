"""One way in to the seven classical models."""

from collections.abc import Sequence

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.errors import InputError
from cohortkit.hazard._classic._bootstrap import bootstrapped
from cohortkit.hazard._classic._parametric_fit import fit_parametric
from cohortkit.hazard._classic._parametric_model import FAMILIES, ParametricFit
from cohortkit.hazard._classic._refit import informative
from cohortkit.hazard._classic._step_fit import STEP_MODELS, fit_steps
from cohortkit.hazard._classic._step_model import StepFit
from cohortkit.hazard._intervals import Intervals

PARAMETRIC_MODELS = tuple(FAMILIES)


def fit_classic(
    model: str,
    rows: Intervals,
    x: Floats,
    names: Sequence[str],
    clusters: Ints | None = None,
    bootstrap: int = 0,
    seed: int = 0,
    start: float = 0.0,
) -> StepFit | ParametricFit:
    """Fit a step or parametric model to covariates `x`, which hold no intercept and no collinear columns.

    Parameters
    ----------
    clusters
        A code for each row; errors are then robust to dependence within a code.
    bootstrap, seed
        The number of refits that give the coefficients' errors; with 0 they come from the information.
    start
        Step models give survival conditional on no event by this time.
    """
    if bootstrap and model in STEP_MODELS and not x.shape[1]:
        raise InputError("The bootstrap gives the errors of coefficients, and this model has none.")
    rows, x, clusters = informative(rows, x, clusters)
    fit: StepFit | ParametricFit
    if model in STEP_MODELS:
        fit = fit_steps(model, rows, x, list(names), clusters=clusters, start=start)
    else:
        fit = fit_parametric(model, rows, x, list(names), clusters=clusters)
    return bootstrapped(fit, rows, x, clusters, bootstrap, seed) if bootstrap else fit


def fit_turnbull(rows: Intervals, start: float = 0.0) -> StepFit:
    """Turnbull's estimate, without the uncertainty that a plot of it does not need."""
    rows, x, _ = informative(rows, np.empty((len(rows), 0)), None)
    if not len(rows):
        raise InputError("No row says anything about its event time.")
    return fit_steps("turnbull", rows, x, [], start=start, bands=False)

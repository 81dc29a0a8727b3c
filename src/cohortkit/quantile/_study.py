"""The simulation study of Ning, He and Wang: 36 cells, and a verdict on each of their conclusions."""

from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from cohortkit.choices import QuantileErrors
from cohortkit.compute import Floats, Scheduler, Seed, parallel_map, root_seed, stream, workers
from cohortkit.errors import CohortkitError, check_count
from cohortkit.quantile._cohort import Cohort, Options
from cohortkit.quantile._estimate import estimate
from cohortkit.quantile._simulate import SLOPES, as_cohort, simulate_columns, true_curve
from cohortkit.quantile._study_report import study_document
from cohortkit.report import Document

ESTIMATORS = {
    "CC": Options(method="complete-case", censoring="km", horizon=None),
    "CA linear": Options(method="calibration", censoring="km", horizon=None, status_model="linear"),
    "IM linear": Options(censoring="km", horizon=None, status_model="linear"),
    "CA flexible": Options(method="calibration", censoring="km", horizon=None, status_model="flexible"),
    "IM flexible": Options(censoring="km", horizon=None, status_model="flexible"),
    "default": Options(),
}
_GRID = np.arange(1, 20) / 20
_KNOTS = 2


class _Cell(NamedTuple):
    errors: QuantileErrors
    censored: float
    blank: float
    n: int


_ERRORS: tuple[QuantileErrors, ...] = ("normal", "t5")
_CELLS = [_Cell(*values) for values in product(_ERRORS, (0.1, 0.2), (0.1, 0.2, 0.4), (100, 200, 400))]


def study(
    runs: int = 200, *, seed: Seed = 0, jobs: int | None = None, scheduler: Scheduler = None
) -> Document:
    """Compare the estimators on simulated data, in 36 cells of error law, censoring, blanks and size.

    Returns a document to print or to `report`; its `tables` hold the numbers.

    Parameters
    ----------
    runs
        Simulated data sets per cell. All estimators see the same ones.
    seed, jobs, scheduler
        As in `fit_quantile`.
    """
    check_count("runs", runs, 2, 100_000)
    with workers(jobs, scheduler):
        cells = parallel_map(_run_cell, _CELLS, (root_seed(seed), runs), label="Cells", processes=True)
    return study_document(pd.DataFrame([row for cell in cells for row in cell]), runs)


def _run_cell(shared: tuple[int, int], cell: _Cell) -> list[dict[str, object]]:
    seed, runs = shared
    errors = np.full((len(ESTIMATORS), runs, 3), np.nan)
    for run in range(runs):
        # Cells of one size share their random numbers, which sharpens the comparisons between them.
        generator = stream(seed, cell.n, run)
        columns = simulate_columns(generator, cell.n, cell.errors, cell.censored, cell.blank, "independent")
        for index, options in enumerate(ESTIMATORS.values()):
            with suppress(CohortkitError):
                errors[index, run] = _errors(as_cohort(columns, _KNOTS), options)
    return [
        {**cell._asdict(), "estimator": name, **_accuracy(own)}
        for name, own in zip(ESTIMATORS, errors, strict=True)
    ]


def _errors(cohort: Cohort, options: Options) -> Floats:
    """The errors of the two slopes, and the curve's mean squared error."""
    fit = estimate(cohort, options)
    slopes = fit.coefficients[: len(fit.design.x)]
    curve = fit.design.bases[0](_GRID) @ slopes[2:]
    return np.append(slopes[:2] - SLOPES, np.mean((curve - true_curve(_GRID)) ** 2))


def _accuracy(errors: Floats) -> dict[str, float]:
    fitted = pd.DataFrame(errors).dropna()
    bias, rmse = fitted.mean(), np.sqrt((fitted**2).mean())
    return {
        "bias_b1": bias[0],
        "rmse_b1": rmse[0],
        "bias_b2": bias[1],
        "rmse_b2": rmse[1],
        "curve_mse": bias[2],
        "failed": len(errors) - len(fitted),
    }

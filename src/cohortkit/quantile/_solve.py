"""The solver on its own: weighted composite quantile regression, without censoring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.compute.columns import whiten
from cohortkit.errors import FitError, InputError
from cohortkit.quantile._capped import fit_capped
from cohortkit.quantile._cohort import check_levels
from cohortkit.quantile._design import Design
from cohortkit.quantile._simplex import OPTIMAL
from cohortkit.quantile._smoothing import rough_fit

_BLOCK = 2048


@dataclass(frozen=True)
class Solution:
    """An intercept for each level in rising order, the shared slopes, and the loss that they reach."""

    intercepts: Floats
    slopes: Floats
    objective: float


def solve(x: Floats, y: Floats, levels: int | Sequence[float] = 5, weights: Floats | None = None) -> Solution:
    """Minimise the sum over levels k and rows i of w_i rho_k(y_i - c_k - x_i'theta), exactly.

    Parameters
    ----------
    x
        The design, of shape (rows, columns), without a constant column.
    y
        The response.
    levels
        A number of equally spaced quantile levels, or the levels.
    weights
        A weight of 0 or more for each row.
    """
    x, y, taus = np.asarray(x, dtype=float), np.array(y, dtype=float), np.array(check_levels(levels))
    weights = np.ones(len(y)) if weights is None else np.array(weights, dtype=float)
    if x.ndim != 2 or y.shape != (len(x),) or weights.shape != y.shape:
        raise InputError("x must be a matrix, with one value of y and one weight for each of its rows.")
    rows = np.flatnonzero(weights)
    columns, y, weights = _by_column(x, rows), y[rows], weights[rows]
    if not (len(rows) and weights.min() > 0 and np.isfinite(columns.sum() + y.sum() + weights.sum())):
        raise InputError("x, y and weights must be finite, and weights 0 or more with at least one above 0.")
    design = Design(*whiten(columns, weights), bases=(), names=())
    if design.whitening.dependent:
        raise InputError(f"Columns {design.whitening.dependent} of x are constant or depend on earlier ones.")
    white, objective = solve_whitened(design.x, y, weights, taus)
    coefficients = design.restore(white)
    return Solution(coefficients[x.shape[1] :], coefficients[: x.shape[1]], objective)


def solve_whitened(x: Floats, y: Floats, weights: Floats, taus: Floats) -> tuple[Floats, float]:
    """The slopes and then the intercepts, and their loss, for whitened `x` that is stored by column."""
    white = rough_fit(x, y, weights, taus)
    status, objective, *_ = fit_capped(x, y, weights, np.full(len(y), np.inf), taus, 0.0, False, white)
    if status != OPTIMAL:
        raise FitError("The solver did not reach the minimum. Check x for extreme values.")
    return white, objective


def _by_column(matrix: Floats, rows: Ints) -> Floats:
    """The transpose of the given rows, by blocks that stay in the cache."""
    columns = np.empty((matrix.shape[1], len(rows)))
    for low in range(0, len(rows), _BLOCK):
        chosen = slice(low, low + _BLOCK) if len(rows) == len(matrix) else rows[low : low + _BLOCK]
        columns[:, low : low + _BLOCK] = matrix[chosen].T
    return columns

"""What a saved quantile model holds. The field names are part of the file format."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Bools, Floats
from cohortkit.quantile._design import Basis
from cohortkit.quantile._follow_up import Plane
from cohortkit.tables import Arrays, Design

BAND_POINTS = 61


@dataclass(frozen=True)
class Curve:
    """One `vc` or `s` term, whose spline coefficients begin at `start`.

    `spread` holds the 5, 25, 75 and 95% points of u. `band` is the number of standard errors that the
    simultaneous band reaches between the outer two.
    """

    label: str
    basis: Basis
    start: int
    spread: Floats
    band: float = np.nan
    p_constant: float = np.nan

    @property
    def grid(self) -> Floats:
        return np.linspace(self.spread[0], self.spread[-1], BAND_POINTS)

    def contrasts(self, u: Floats, size: int) -> Floats:
        """The rows that turn `size` coefficients into the curve at `u`."""
        rows = np.zeros((len(u), size))
        rows[:, self.start : self.start + self.basis.width] = self.basis(u)
        return rows

    def summary(self, size: int) -> Floats:
        """The row that gives its mean over the grid or, if centred, its rise between the quartiles."""
        if self.basis.centre is None:
            return np.asarray(self.contrasts(self.grid, size).mean(axis=0))
        return np.asarray([-1.0, 1.0] @ self.contrasts(self.spread[1:3], size))


@dataclass(frozen=True)
class Reach:
    """The censoring model on an even grid of `times`, from which a new person's horizon follows.

    Period k adds exp(slopes[k] @ x + offsets[k]) * hazards[k] to the cumulative hazard of censoring.
    Where covariate `edge_column` fixes the end of follow-up, a time is reached only by those whose
    value, times `edge_sign`, is at most that time's `edge`. Nobody goes past any of `planes`.
    """

    times: Floats
    hazards: Floats
    slopes: Floats
    offsets: Floats
    floor: float
    edge: Floats | None = None
    edge_column: int = 0
    edge_sign: float = 1.0
    planes: tuple[Plane, ...] = ()

    def horizons(self, covariates: Floats) -> Floats:
        risk = np.exp(np.clip(covariates @ self.slopes.T + self.offsets, -700, 700))
        last, span = np.zeros(len(risk), np.int64), len(self.times)
        while span > 1:
            trial = last + span // 2
            reached = np.einsum("ik,ki->i", risk, self.hazards[:, trial]) <= -np.log(self.floor)
            if self.edge is not None:
                reached &= self.edge_sign * covariates[:, self.edge_column] <= self.edge[trial]
            last, span = np.where(reached, trial, last), span - span // 2
        earliest = np.min([self.times[last], *(plane(covariates.T) for plane in self.planes)], axis=0)
        return np.asarray(np.maximum(earliest, self.times[0]))


@dataclass(frozen=True)
class QuantileModel:
    """`coefficients` are the linear slopes, each curve's, then an intercept for each of `levels`.

    `outcome` is the time as the formula has it, and `logged` what it is the log of, if anything.
    `open_terms` are those that the rows fitted below the horizon leave undetermined, and
    `indicators` the columns that hold only 0 and 1, of which `sparse_terms` rest on a few people.
    `facts` are the columns of ``glance()``.
    """

    design: Design
    outcome: str
    logged: str | None
    levels: Floats
    coefficients: Floats
    covariance: Floats
    curves: tuple[Curve, ...]
    share_below: Floats
    reach: Reach | None
    open_terms: tuple[str, ...]
    indicators: tuple[str, ...]
    sparse_terms: tuple[str, ...]
    facts: dict[str, float | int | bool | str | None]

    @property
    def width(self) -> int:
        """The number of slopes."""
        return len(self.coefficients) - len(self.levels)

    @property
    def terms(self) -> list[str]:
        return [*self.design.columns, *(curve.label for curve in self.curves)]

    @property
    def without_interval(self) -> Bools:
        """Which of `terms` have draws that say little of their error."""
        linear = [name in self.open_terms + self.sparse_terms for name in self.design.columns]
        return np.array(linear + [False] * len(self.curves), bool)

    @property
    def term_contrasts(self) -> Floats:
        """The rows that turn the slopes into one number for each of `terms`."""
        linear = np.eye(len(self.design.columns), self.width)
        return np.vstack([linear, *(curve.summary(self.width) for curve in self.curves)])

    def errors(self, contrasts: Floats) -> Floats:
        """The standard errors of combinations of the leading coefficients."""
        size = contrasts.shape[1]
        variance = np.einsum("ij,ij->i", contrasts @ self.covariance[:size, :size], contrasts)
        return np.asarray(np.sqrt(np.maximum(variance, 0)))

    def quantiles(self, arrays: Arrays) -> tuple[Floats, Floats]:
        """Fitted quantiles and their standard errors, as (row, level). Sorted intercepts never cross."""
        curves = [curve.basis(u, x) for curve, (x, u) in zip(self.curves, arrays.smooths, strict=True)]
        x, width = np.hstack([arrays.matrix, *curves]), self.width
        order = width + np.argsort(self.coefficients[width:])
        fitted = (x @ self.coefficients[:width])[:, None] + self.coefficients[order]
        shared = self.errors(x)[:, None] ** 2 + 2 * x @ self.covariance[:width, order]
        return fitted, np.sqrt(np.maximum(shared + self.covariance[order, order], 0))

    def horizons(self, arrays: Arrays) -> Floats:
        """Each row's horizon on the outcome's scale."""
        if self.reach is None:
            return np.full(len(arrays.matrix), self.facts["horizon_high"], dtype=float)
        smooths = [values for pair in arrays.smooths for values in pair if values is not None]
        return self.reach.horizons(np.column_stack([arrays.matrix, *smooths]))

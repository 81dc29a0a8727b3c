"""Spline bases, their knots, and the design matrix in the kernels' layout."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.compute.columns import Whitening, whiten
from cohortkit.compute.ranks import weighted_quantiles
from cohortkit.compute.splines import bspline_basis
from cohortkit.errors import InputError
from cohortkit.quantile._cohort import Cohort, Smooth

_BLOCK = 2048


@dataclass(frozen=True)
class Basis:
    """Cubic B-splines on `knots`, boundaries included. With a `centre`, less their means and the first."""

    knots: Floats
    centre: Floats | None = None

    @property
    def width(self) -> int:
        return len(self.knots) + 2 - (self.centre is not None)

    def __call__(self, u: Floats, x: Floats | None = None) -> Floats:
        """The basis at `u`, held to the boundary, times `x`."""
        values = bspline_basis(u, self.knots)
        values = values if self.centre is None else (values - self.centre)[:, 1:]
        return values if x is None else values * x[:, None]


@dataclass(frozen=True)
class Design:
    """The whitened columns of the linear terms, then of each smooth."""

    x: Floats
    whitening: Whitening
    bases: tuple[Basis, ...]
    names: tuple[str, ...]

    def restore(self, white: Floats) -> Floats:
        """Turn slopes and intercepts (along the last axis) into those of the original columns."""
        slopes = white[..., : len(self.x)] @ self.whitening.transform
        intercepts = white[..., len(self.x) :] - (slopes @ self.whitening.mean)[..., None]
        return np.concatenate([slopes, intercepts], axis=-1)


def knot_counts(cohort: Cohort) -> range:
    """The numbers of interior knots to choose from: n^(1/5) to twice that."""
    root = cohort.count.sum() ** 0.2 + 1e-9
    free = any(smooth.knots is None for smooth in cohort.smooths)
    return range(int(root), (int(2 * root) if free else int(root)) + 1)


def build_design(cohort: Cohort, rows: Ints, knots: int) -> Design:
    """The design of `rows`, with `knots` interior knots in each smooth that does not fix its own."""
    bases = tuple(_basis(smooth, cohort.count, knots) for smooth in cohort.smooths)
    owners = [
        smooth.label for smooth, basis in zip(cohort.smooths, bases, strict=True) for _ in range(basis.width)
    ]
    names = (*cohort.names, *owners)
    x = np.empty((len(names), len(rows)))
    for values, column in zip(cohort.linear, x, strict=False):
        values.take(rows, out=column, mode="clip")
    start = len(cohort.names)
    for smooth, basis in zip(cohort.smooths, bases, strict=True):
        for low in range(0, len(rows), _BLOCK):
            block = rows[low : low + _BLOCK]
            values = basis(smooth.u[block], None if smooth.x is None else smooth.x[block])
            x[start : start + basis.width, low : low + _BLOCK] = values.T
        start += basis.width
    return Design(*whiten(x, cohort.count[rows]), bases, names)


def main_effects(cohort: Cohort, rows: Ints) -> tuple[Floats, Whitening]:
    """Z, X and U as whitened columns."""
    columns = np.empty((len(cohort.covariates), len(rows)))
    for (_, values), column in zip(cohort.covariates, columns, strict=True):
        values.take(rows, out=column, mode="clip")
    return whiten(columns, cohort.count[rows])


def _basis(smooth: Smooth, count: Floats, chosen: int) -> Basis:
    low, high = smooth.u.min(), smooth.u.max()
    if low == high:
        raise InputError(f"{smooth.label} needs a variable that varies, but it is {low:g} in every row used.")
    wanted = chosen if smooth.knots is None else smooth.knots
    if isinstance(wanted, int):
        interior = weighted_quantiles(smooth.u, count, np.arange(1, wanted + 1) / (wanted + 1))
    else:
        interior = np.array(wanted, dtype=float)
        if ((interior < low) | (interior > high)).any():
            raise InputError(f"The knots of {smooth.label} must lie in its range, {low:g} to {high:g}.")
    knots = np.unique(np.concatenate([[low], interior, [high]]))
    return Basis(knots, count @ bspline_basis(smooth.u, knots) / count.sum() if smooth.centred else None)

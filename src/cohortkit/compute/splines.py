"""Cubic spline bases. Compiled here because importing ``scipy.interpolate`` costs more than most fits."""

import numpy as np

from cohortkit.compute._arrays import Floats
from cohortkit.compute._kernel import kernel


def bspline_basis(x: Floats, knots: Floats) -> Floats:
    """All ``len(knots) + 2`` cubic B-splines at `x`, which is held to the boundary.

    `knots` increase strictly and include both boundary knots.
    """
    return bspline_values(x, np.concatenate([np.repeat(knots[0], 3), knots, np.repeat(knots[-1], 3)]))


def bspline_values(x: Floats, sequence: Floats) -> Floats:
    """The ``len(sequence) - 4`` cubic B-splines on a full knot sequence, outer knots included."""
    basis = np.zeros((len(x), len(sequence) - 4))
    _de_boor(np.clip(x, sequence[3], sequence[-4], dtype=float), np.array(sequence, dtype=float), basis)
    return basis


def natural_basis(x: Floats, knots: Floats) -> Floats:
    """``len(knots) - 1`` columns that, with a constant, span natural cubic splines on distinct `knots`."""
    if len(knots) < 2:
        return np.empty((len(x), 0))
    span = knots[-1] - knots[0]
    cubes = np.maximum((x[:, None] - knots) / span, 0.0)
    cubes *= cubes * cubes
    divided = (cubes[:, :-1] - cubes[:, -1:]) * (span / (knots[-1] - knots[:-1]))
    return np.column_stack([(x - knots[0]) / span, divided[:, :-1] - divided[:, -1:]])


@kernel
def _de_boor(x: Floats, sequence: Floats, basis: Floats) -> None:
    for row in range(len(x)):
        piece = 3
        while piece < basis.shape[1] - 1 and x[row] >= sequence[piece + 1]:
            piece += 1
        first = piece - 3
        basis[row, first] = 1.0
        for degree in range(1, 4):
            carried = 0.0
            for k in range(degree):
                right = sequence[piece + k + 1] - x[row]
                left = x[row] - sequence[piece + k + 1 - degree]
                share = basis[row, first + k] / (right + left)
                basis[row, first + k] = carried + right * share
                carried = left * share
            basis[row, first + degree] = carried

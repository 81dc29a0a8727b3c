"""Ridge's equations for many subsets of samples and many penalties, without a decomposition."""

import numpy as np

from cohortkit.compute import Bools, Floats
from cohortkit.errors import FitError

_TOLERANCE = 1e-6


def solve_duals(gram: Floats, outcomes: Floats, masks: Bools, penalties: Floats) -> Floats:
    """Solve (G + penalty) a = y on each row's mask, centred there: (penalty, row, sample).

    `penalties` has one column, or one per row. The residuals at all penalties are multiples of that at the
    smallest, so one product with G per step serves every row and penalty.
    """

    def centred(rows: Floats) -> Floats:
        return np.asarray((rows - rows.mean(axis=1, keepdims=True, where=masks)) * masks)

    def inner(left: Floats, right: Floats) -> Floats:
        return np.asarray((left * right).sum(axis=1, keepdims=True) + 1e-300)

    smallest = penalties.min(axis=0)[:, None]
    shifts = penalties[:, :, None] - smallest
    residual = centred(outcomes)
    direction, square = residual, inner(residual, residual)
    goal = _TOLERANCE**2 * square + 1e-300
    duals = np.zeros((len(penalties), *residual.shape))
    directions = duals + residual
    multiple, ratio, momentum = np.ones_like(shifts), np.ones_like(shifts), np.zeros_like(square)
    for _ in range(10 * len(gram)):
        if (square <= goal).all():
            return duals
        image = centred((gram @ direction.T).T) + smallest * direction
        step = square / inner(direction, image)
        ratio = 1 / (1 + step * (shifts + momentum * (1 - ratio)))
        duals += step * ratio * directions
        residual = residual - step * image
        previous, square = square, inner(residual, residual)
        decay = square / previous
        direction = residual + decay * direction
        multiple = multiple * ratio
        directions *= decay * ratio**2
        directions += multiple * residual
        momentum = decay / step
    raise FitError("Ridge did not converge; check the matrix for copies of one sample.")

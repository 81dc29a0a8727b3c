"""Coordinate descent for the elastic net, on a working set of standardised probes."""

import numpy as np

from cohortkit.clock._data import Block
from cohortkit.compute import Floats, Ints, kernel

_HISTORY = 5
_MAX_SWEEPS = 20_000


@kernel(inline=True)
def _soft(value: float, threshold: float) -> float:
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)


@kernel(fast=True)
def _subtract(target: Floats, step: float, row: Block) -> None:
    for i in range(target.size):
        target[i] -= step * row[i]


@kernel(fast=True)
def _sweep(gram: Block, gradient: Floats, b: Floats, l1: float, l2: float) -> float:
    """Update each coefficient once, and return the largest squared change."""
    largest = 0.0
    for j in range(b.size):
        new = _soft(gradient[j] + b[j], l1) / (1 + l2)
        step = new - b[j]
        if step != 0:
            b[j] = new
            _subtract(gradient, step, gram[j])
            largest = max(largest, step * step)
    return largest


@kernel(fast=True)
def _anderson_weights(past: Floats, weights: Floats) -> bool:
    """The weights, summing to 1, under which the last steps come closest to cancelling."""
    system = np.empty((_HISTORY, _HISTORY))
    for a in range(_HISTORY):
        weights[a] = 1.0
        for c in range(a, _HISTORY):
            total = 0.0
            for j in range(past.shape[1]):
                total += (past[a + 1, j] - past[a, j]) * (past[c + 1, j] - past[c, j])
            system[a, c] = total
        system[a, a] *= 1 + 1e-10
    for a in range(_HISTORY):
        if not system[a, a] > 0:
            return False
        for c in range(a + 1, _HISTORY):
            ratio = system[a, c] / system[a, a]
            weights[c] -= ratio * weights[a]
            for d in range(c, _HISTORY):
                system[c, d] -= ratio * system[a, d]
    total = 0.0
    for a in range(_HISTORY - 1, -1, -1):
        for c in range(a + 1, _HISTORY):
            weights[a] -= system[a, c] * weights[c]
        weights[a] /= system[a, a]
        total += weights[a]
    for a in range(_HISTORY):
        weights[a] /= total
    return True


@kernel(fast=True)
def _extrapolate(past: Floats, slopes: Floats, gradient: Floats, b: Floats, l1: float, l2: float) -> None:
    """Jump to the Anderson mixture of past iterates, if that lowers the objective."""
    weights = np.empty(_HISTORY)
    if not _anderson_weights(past, weights):
        return
    change = 0.0
    for j in range(b.size):
        # The gradient is affine in the coefficients, so the same mixture gives it.
        new, slope = 0.0, 0.0
        for a in range(_HISTORY):
            new += weights[a] * past[a + 1, j]
            slope += weights[a] * slopes[a + 1, j]
        past[0, j], slopes[0, j] = new, slope
        change += (new - b[j]) * (l2 * (new + b[j]) - slope - gradient[j]) / 2 + l1 * (abs(new) - abs(b[j]))
    if change < 0:
        for j in range(b.size):
            b[j], gradient[j] = past[0, j], slopes[0, j]


@kernel(fast=True)
def _settle(gram: Block, gradient: Floats, b: Floats, l1: float, l2: float, tolerance: float) -> int:
    """Sweep to convergence with extrapolation, and return the number of sweeps."""
    past, slopes = np.empty((_HISTORY + 1, b.size)), np.empty((_HISTORY + 1, b.size))
    for cycle in range(_MAX_SWEEPS // _HISTORY):
        for a in range(_HISTORY + 1):
            if a > 0 and _sweep(gram, gradient, b, l1, l2) < tolerance:
                return cycle * _HISTORY + a
            for j in range(b.size):
                past[a, j], slopes[a, j] = b[j], gradient[j]
        _extrapolate(past, slopes, gradient, b, l1, l2)
    return _MAX_SWEEPS


@kernel(inline=True)
def _list_nonzero(b: Floats, active: Ints) -> int:
    count = 0
    for j in range(b.size):
        if b[j] != 0:
            active[count] = j
            count += 1
    return count


@kernel(fast=True)
def descend_gaussian(
    gram: Block, gradient: Floats, b: Floats, l1: float, l2: float, tolerance: float
) -> bool:
    """Solve one penalty from the warm start `b`, keeping `gradient` current. False if it never settles."""
    active = np.empty(b.size, np.int64)
    sweeps = 0
    while _sweep(gram, gradient, b, l1, l2) >= tolerance:
        count = _list_nonzero(b, active)
        block = np.empty((count, count), np.float32)
        block_gradient, block_b = np.empty(count), np.empty(count)
        for a in range(count):
            block_gradient[a], block_b[a] = gradient[active[a]], b[active[a]]
            source, row = gram[active[a]], block[a]
            for c in range(count):
                row[c] = source[np.uint64(active[c])]
        sweeps += _settle(block, block_gradient, block_b, l1, l2, tolerance)
        for a in range(count):
            _subtract(gradient, block_b[a] - b[active[a]], gram[active[a]])
            b[active[a]] = block_b[a]
        if sweeps >= _MAX_SWEEPS:
            return False
    return True


@kernel(fast=True)
def _weighted_update(
    row: Block, weights: Block, residuals: Block, old: float, curvature: float, l1: float, l2: float
) -> tuple[float, float]:
    """One coordinate's step of weighted least squares. A `curvature` of 0 is worked out if it is needed."""
    gradient = np.float32(0)
    for i in range(row.size):
        gradient += row[i] * residuals[i]
    if old == 0 and abs(gradient) <= l1:
        return 0.0, curvature
    if curvature == 0:
        total = np.float32(1e-12)
        for i in range(row.size):
            total += weights[i] * row[i] * row[i]
        curvature = np.float64(total)
    new = _soft(np.float64(gradient) + curvature * old, l1) / (curvature + l2)
    step = np.float32(new - old)
    for i in range(row.size):
        residuals[i] -= step * weights[i] * row[i]
    return new, curvature


@kernel(fast=True)
def descend_binomial(
    x: Block, labels: Floats, score: Floats, b: Floats, free: int, l1: float, l2: float, tolerance: float
) -> bool:
    """Solve for one penalty by reweighted least squares, keeping the log odds in `score` current.

    The first `free` rows of `x` are not penalised. False if the fit never settles.
    """
    n = labels.size
    weights, residuals = np.empty(n, np.float32), np.empty(n, np.float32)
    curvatures, start = np.empty(b.size), np.empty(b.size)
    for _ in range(200):
        for i in range(n):
            chance = 1 / (1 + np.exp(-score[i]))
            weights[i], residuals[i] = max(chance * (1 - chance), 1e-5) / n, (labels[i] - chance) / n
        for j in range(b.size):
            curvatures[j], start[j] = 0.0, b[j]
        sweeps, largest = 0, np.inf
        while largest >= tolerance and sweeps < 1000:
            largest = 0.0
            for j in range(b.size):
                if sweeps > 0 and b[j] == 0:
                    continue
                penalised = 1.0 if j >= free else 0.0
                new, curvatures[j] = _weighted_update(
                    x[j], weights, residuals, b[j], curvatures[j], l1 * penalised, l2 * penalised
                )
                largest = max(largest, curvatures[j] * (new - b[j]) ** 2)
                b[j] = new
            sweeps += 1
        for j in range(b.size):
            if b[j] != start[j]:
                _subtract(score, start[j] - b[j], x[j])
        if sweeps == 1:
            return True
    return False

"""The composite check loss, and Newton steps on a rounded version of it that land near its minimum."""

from typing import NamedTuple

import numpy as np

from cohortkit.compute import Bools, Floats, Ints, kernel
from cohortkit.compute.columns import add_gram, combine, project, take_rows
from cohortkit.compute.linalg import cholesky, solve_cholesky
from cohortkit.quantile._simplex import select

_HESSIAN_ROWS = 2500
_SPREAD_ROWS = 128


class Problem(NamedTuple):
    """Minimise the sum over kept pairs of weight_i rho_k(y_i - c_k - x_i'theta), plus linear'(theta, c).

    `x` is whitened and stored by column; `kept[k, i]` marks the pairs; their weights are positive.
    """

    x: Floats
    y: Floats
    weight: Floats
    taus: Floats
    kept: Bools
    linear: Floats


@kernel(fast=True, allocates=False, inner=True)
def residuals(problem: Problem, coefficients: Floats, out: Floats) -> None:
    """Write y - x'theta into `out`; the intercepts are left to the caller."""
    combine(problem.x, coefficients, out)
    y = problem.y
    for i in range(len(out)):
        out[i] = y[i] - out[i]


@kernel
def _sample_quantile(residual: Floats, weight: Floats, tau: float) -> float:
    stride = 1 + len(residual) // _SPREAD_ROWS
    count = (len(residual) + stride - 1) // stride
    values, gains, total = np.empty(count), np.empty(count), 0.0
    for i in range(count):
        values[i], gains[i] = residual[i * stride], max(weight[i * stride], 0.0)
        total += gains[i]
    return float(values[select(values, gains, np.empty(count, np.int64), tau * total)])


@kernel(fast=True)
def residual_scale(problem: Problem, coefficients: Floats, residual: Floats) -> float:
    """Write the residuals, and give their robust standard deviation: never zero, nor lost in rounding."""
    residuals(problem, coefficients, residual)
    low = _sample_quantile(residual, problem.weight, 0.25)
    high = _sample_quantile(residual, problem.weight, 0.75)
    size, deviation, y = 0.0, 0.0, problem.y
    for i in range(len(y)):
        size += abs(y[i])
        deviation += abs(residual[i] - low)
    floor = 1e-6 * size / len(y)
    scale = (high - low) / 1.35
    if scale <= floor:
        scale = max(deviation / len(y), floor)
    return scale if scale > 0 else 1.0


@kernel(fast=True, allocates=False, inner=True)
def _rounded_loss(
    problem: Problem, coefficients: Floats, band: float, work: Floats, gradient: Floats
) -> float:
    """The loss with each kink rounded to a parabola on |r| < band. Leaves the residuals in `work[0]`."""
    residual, score, weight, width = work[0], work[1], problem.weight, len(problem.x)
    residuals(problem, coefficients, residual)
    for i in range(len(score)):
        score[i] = 0.0
    loss, curvature = 0.0, 0.5 / band
    for k in range(len(problem.taus)):
        kept, intercept, lean, total = problem.kept[k], coefficients[width + k], problem.taus[k] - 0.5, 0.0
        for i in range(len(score)):
            r, w = residual[i] - intercept, weight[i] * kept[i]
            bend = r * curvature
            bend = 0.5 if bend > 0.5 else bend
            bend = -0.5 if bend < -0.5 else bend
            loss += w * ((lean + bend) * r - band * bend * bend)
            score[i] -= w * (lean + bend)
            total -= w * (lean + bend)
        gradient[width + k] = total
    project(problem.x, score, gradient)
    for j in range(len(gradient)):
        gradient[j] += problem.linear[j]
        loss += problem.linear[j] * coefficients[j]
    return loss


@kernel(fast=True, inner=True)
def _band_hessian(problem: Problem, coefficients: Floats, band: float, work: Floats) -> Floats:
    """The rounded loss's Hessian, from a thinned sample of the rows that have a pair inside the band."""
    residual, inside, width, size = work[0], work[1], len(problem.x), len(coefficients)
    for i in range(len(inside)):
        inside[i] = 0.0
    for k in range(size - width):
        kept, intercept = problem.kept[k], coefficients[width + k]
        for i in range(len(inside)):
            inside[i] += kept[i] & (abs(residual[i] - intercept) < band)
    rows: Ints = np.empty(len(inside), np.int64)
    count = 0
    for i in range(len(inside)):
        rows[np.uint64(count)] = i
        count += inside[i] > 0
    stride = 1 + count // _HESSIAN_ROWS
    count //= stride
    for c in range(count):
        rows[c] = rows[c * stride]

    x, hessian = take_rows(problem.x, rows[:count]), np.zeros((size, size))
    by_level, by_row = np.empty(count), np.zeros(count)
    for k in range(size - width):
        total = 0.0
        for c in range(count):
            i = rows[c]
            within = problem.kept[k, i] & (abs(residual[i] - coefficients[width + k]) < band)
            by_level[c] = within * problem.weight[i] * stride * 0.5 / band
            by_row[c] += by_level[c]
            total += by_level[c]
        project(x, by_level, hessian[width + k])
        hessian[width + k, width + k] = total
    add_gram(x, by_row, hessian)
    trace = 0.0
    for j in range(size):
        trace += hessian[j, j]
    for j in range(size):
        hessian[j, j] += 1e-3 * trace / size
    return hessian


@kernel
def approach(problem: Problem, coefficients: Floats, band: float) -> None:
    """Move `coefficients` towards the minimum by damped Newton steps on the rounded loss."""
    size = len(coefficients)
    work, gradient, step = np.empty((2, len(problem.y))), np.empty(size), np.empty(size)
    loss, length, factor = _rounded_loss(problem, coefficients, band, work, gradient), np.inf, work
    for _ in range(8):
        if length > band:
            factor = _band_hessian(problem, coefficients, band, work)
            if not cholesky(factor):
                return
        length = 0.0
        for j in range(size):
            step[j] = gradient[j]
        solve_cholesky(factor, step)
        for j in range(size):
            coefficients[j] -= step[j]
            length = max(length, abs(step[j]))
        if length < 0.1 * band:
            return
        previous, loss = loss, _rounded_loss(problem, coefficients, band, work, gradient)
        while loss > previous and length > 0.05 * band:
            length *= 0.5
            for j in range(size):
                step[j] *= 0.5
                coefficients[j] += step[j]
            loss = _rounded_loss(problem, coefficients, band, work, gradient)


def rough_fit(x: Floats, y: Floats, weight: Floats, taus: Floats) -> Floats:
    """A start for the solver on whitened columns: least squares, made robust on a few thousand rows."""
    stride = 1 + len(y) // max(2000, 50 * len(x))
    x, y, weight = (np.ascontiguousarray(values[..., ::stride]) for values in (x, y, np.maximum(weight, 0)))
    white = np.zeros(len(x) + len(taus))
    white[: len(x)] = x @ (y - y.mean()) / len(y)
    problem = Problem(x, y, weight, taus, np.ones((len(taus), len(y)), bool), np.zeros(len(white)))
    residual, previous = np.empty(len(y)), np.inf
    # Gross outliers throw least squares off; each round shrinks the residuals until they no longer do.
    for _ in range(10):
        if (scale := residual_scale(problem, white, residual)) > 0.5 * previous:
            break
        white[len(x) :] = [_sample_quantile(residual, weight, tau) for tau in taus.tolist()]
        approach(problem, white, scale)
        previous = scale
    return white

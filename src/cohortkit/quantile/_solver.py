"""The exact solver: smooth, screen the pairs near their kink, pivot on those, verify on all.

The design is never stacked once per level, so memory grows with rows times columns.
"""

import numpy as np
from numpy.typing import NDArray

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.compute.columns import project, take_rows
from cohortkit.quantile._simplex import FREE, IDLE, OPTIMAL, STALLED, TILT, UNBOUNDED, Pairs, simplex
from cohortkit.quantile._smoothing import Problem, approach, residual_scale, residuals

# Per pair: the sign at which its residual is held (+1 or -1), or one of these.
Sides = NDArray[np.int8]
_SCREENED, _ABSENT = 0, 2


@kernel(allocates=False)
def screen_size(rows: int, coefficients: int, levels: int) -> float:
    """How many pairs may change sides between the rounded and the exact optimum."""
    return float(3 * coefficients**0.75 * rows**0.25 * levels**0.5)


@kernel(fast=True)
def leverages(x: Floats) -> Floats:
    """sqrt(1 + |x|^2): how far each row's fit moves with the coefficients."""
    norm = np.zeros(x.shape[1])
    for j in range(len(x)):
        for i in range(len(norm)):
            norm[i] += x[j, i] * x[j, i]
    for i in range(len(norm)):
        norm[i] = np.sqrt(1 + norm[i])
    return norm


@kernel(fast=True, allocates=False, inner=True)
def _screen(
    problem: Problem, centre: Floats, residual: Floats, leverage: Floats, reach: float, sides: Sides
) -> int:
    """Mark the pairs within `reach` of their kink, hold the others' signs, and count the marked ones."""
    count = 0
    for k in range(len(sides)):
        kept, side, intercept = problem.kept[k], sides[k], centre[len(problem.x) + k]
        for i in range(len(residual)):
            r, limit = residual[i] - intercept, reach * leverage[i]
            held = np.int8(r > limit) - np.int8(r < -limit)
            side[i] = held if kept[i] else _ABSENT
            count += kept[i] & (held == _SCREENED)
    return count


@kernel(fast=True, inner=True)
def _held_gradient(problem: Problem, sides: Sides, unit: float) -> Floats:
    """The linear term that stands for the held pairs, tilted so that one fit wins among equals."""
    width, weight = len(problem.x), problem.weight
    gradient, score = np.empty(len(problem.linear)), np.zeros(len(weight))
    for k in range(len(sides)):
        side, tau, total = sides[k], problem.taus[k], 0.0
        for i in range(len(score)):
            term = weight[i] * ((1 - tau) * (side[i] == -1) - tau * (side[i] == 1))
            score[i] += term
            total += term
        gradient[width + k] = total
    project(problem.x, score, gradient)
    for j in range(len(gradient)):
        gradient[j] += problem.linear[j] + TILT * unit / np.sqrt(j + np.pi)
    return gradient


@kernel(inner=True)
def _gather(problem: Problem, centre: Floats, residual: Floats, sides: Sides, count: int) -> Pairs:
    levels, n = sides.shape
    key, slot, level = np.empty(count + 1, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    tau, weight, at_centre = np.empty(count), np.empty(count), np.empty(count)
    slots, rows, used, pair = np.zeros(n, np.int64), np.empty(count, np.int64), 0, 0
    for k in range(levels):
        side, first = sides[k], pair
        for i in range(n):
            key[np.uint64(pair)] = i
            pair += side[i] == _SCREENED
        for c in range(first, pair):
            i = key[c]
            if slots[i] == 0:
                rows[used] = i
                used += 1
                slots[i] = used
            key[c], slot[c], level[c] = k * n + i, slots[i] - 1, k
            tau[c], weight[c] = problem.taus[k], problem.weight[i]
            at_centre[c] = residual[i] - centre[len(problem.x) + k]
    return Pairs(key[:count], take_rows(problem.x, rows[:used]), slot, level, tau, weight, at_centre)


@kernel(fast=True, allocates=False, inner=True)
def _release_offenders(fit: Floats, residual: Floats, tolerance: float, sides: Sides) -> int:
    """Screen in the held pairs whose residual has taken the other sign, and count them."""
    count = 0
    for k in range(len(sides)):
        side, intercept = sides[k], fit[len(fit) - len(sides) + k]
        for i in range(len(residual)):
            r = residual[i] - intercept
            offends = ((side[i] == 1) & (r < -tolerance)) | ((side[i] == -1) & (r > tolerance))
            side[i] = _SCREENED if offends else side[i]
            count += offends
    return count


@kernel(fast=True, allocates=False, inner=True)
def _census(problem: Problem, vacant: Ints) -> tuple[int, float]:
    """Count the pairs and average their weights; mark the intercept of a level without pairs as IDLE."""
    total, mass, weight = 0, 0.0, problem.weight
    for j in range(len(vacant)):
        vacant[j] = FREE
    for k in range(len(problem.taus)):
        kept, count = problem.kept[k], 0
        for i in range(len(kept)):
            count += kept[i]
            mass += kept[i] * weight[i]
        if count == 0:
            vacant[len(problem.x) + k] = IDLE
        total += count
    return total, mass / max(total, 1)


@kernel(inner=True)
def _locate(keys: Ints, wanted: Ints) -> Ints:
    """The positions in the rising `keys` of those of `wanted` that it holds."""
    found, count = np.empty(len(wanted), np.int64), 0
    for key in wanted:
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
        if low < len(keys) and keys[low] == key:
            found[count] = low
            count += 1
    return found[:count]


def minimise(problem: Problem, leverage: Floats, coefficients: Floats, vertex: Ints, nearby: bool) -> int:
    """Move `coefficients` to the exact minimum, and return the simplex's status.

    `vertex` receives the keys of the basis pairs. With `nearby`, it and `coefficients` hold the optimum
    of a problem that differs little, and pivoting goes on from there.
    """
    # Left to Python, because a kernel would compile all that it calls once more.
    residual = np.empty(len(problem.y))
    scale = residual_scale(problem, coefficients, residual)
    if not nearby:
        approach(problem, coefficients, scale * min(0.5, 2 * (len(coefficients) / len(residual)) ** 0.5))
    return _pivot(problem, leverage, scale, residual, coefficients, vertex, nearby)


@kernel
def _pivot(
    problem: Problem,
    leverage: Floats,
    scale: float,
    residual: Floats,
    coefficients: Floats,
    vertex: Ints,
    nearby: bool,
) -> int:
    n, size = len(problem.y), len(coefficients)
    sides = np.empty((len(problem.taus), n), np.int8)
    vacant, basis = np.empty(size, np.int64), np.empty(size, np.int64)
    centre, move = np.empty(size), np.empty(size)
    total, unit = _census(problem, vacant)
    for j in range(size):
        centre[j] = coefficients[j]

    wanted = screen_size(n, size, len(sides))
    reach = 1.6 * scale * wanted / (max(total, 1) * np.sqrt(1 + len(problem.x)))
    while True:
        for j in range(size):
            coefficients[j] = centre[j]
            vertex[j] = vertex[j] if nearby else FREE
        residuals(problem, centre, residual)
        count = _screen(problem, centre, residual, leverage, reach, sides)
        while count < min(0.7 * wanted, total):
            reach *= max(1.3, wanted / (count + 0.1 * wanted))
            count = _screen(problem, centre, residual, leverage, reach, sides)

        offenders, status = 0, OPTIMAL
        while offenders <= count // 2:
            count += offenders
            pairs = _gather(problem, coefficients, residual, sides, count)
            for j in range(size):
                basis[j] = vacant[j]
            gradient = _held_gradient(problem, sides, unit)
            status = simplex(pairs, gradient, _locate(pairs.key, vertex), basis, scale, unit, move)
            if status != OPTIMAL and count < total:
                break
            if status in (UNBOUNDED, STALLED):
                return status
            for j in range(size):
                coefficients[j] += move[j]
                vertex[j] = pairs.key[basis[j]] if basis[j] >= 0 else basis[j]
            residuals(problem, coefficients, residual)
            offenders = _release_offenders(coefficients, residual, 1e-10 * scale, sides)
            if offenders == 0:
                return status
        # The screened problem strayed too far to be trusted: start again with more pairs.
        wanted, nearby = 2.5 * max(wanted, count), False

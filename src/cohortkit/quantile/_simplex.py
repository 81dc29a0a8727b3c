"""A long-step simplex for a sum of check losses over (row, level) pairs, plus a linear term.

A vertex is a basis of P pairs with zero residual. Column j of `edges`, the inverse of the basis, moves
the fit of basis pair j by 1 and leaves the other basis pairs at zero. Coefficients are the slopes
followed by one intercept per level.
"""

from typing import NamedTuple

import numpy as np

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.compute.columns import combine, project

OPTIMAL, UNDETERMINED, UNBOUNDED, STALLED = 0, 1, 2, 3

# A basis position that holds no pair: still free to move, or with nothing to determine it.
FREE, IDLE = -1, -2

# Both are slopes of the objective per unit of mean weight. TILT decides between equally good fits.
TILT = 1e-7
_FLAT = 1e-10


class Pairs(NamedTuple):
    """Some (row, level) pairs. A row's covariates are held once, in `x[:, slot]`."""

    key: Ints
    x: Floats
    slot: Ints
    level: Ints
    tau: Floats
    weight: Floats
    residual: Floats


@kernel(allocates=False, inner=True)
def select(values: Floats, gains: Floats, labels: Ints, need: float) -> int:
    """Find where, in rising order of value, the gains first add up to `need`.

    The three arrays are reordered so that smaller values come before the returned position.
    """
    # From a plain literal, Numba would compile each callee twice.
    low, high = int(np.int64(0)), len(values) - 1
    while low < high:
        middle = (low + high) >> 1
        pivot, split, gained = values[middle], low, 0.0
        _swap(values, gains, labels, middle, high)
        for i in range(low, high):
            smaller = values[i] < pivot
            gained += gains[i] * smaller
            _swap(values, gains, labels, i, split)
            split += smaller
        _swap(values, gains, labels, split, high)
        if gained >= need and split > low:
            high = split - 1
        elif gained + gains[split] >= need or split == high:
            return split
        else:
            need -= gained + gains[split]
            low = split + 1
    return low


@kernel(allocates=False, inner=True)
def _swap(values: Floats, gains: Floats, labels: Ints, first: int, second: int) -> None:
    i, j = np.uint64(first), np.uint64(second)
    values[i], values[j] = values[j], values[i]
    gains[i], gains[j] = gains[j], gains[i]
    labels[i], labels[j] = labels[j], labels[i]


@kernel(allocates=False, inner=True)
def _add_pair(pairs: Pairs, pair: int, amount: float, out: Floats) -> None:
    """Add a multiple of one pair's design row to `out`."""
    x, slot = pairs.x, pairs.slot[pair]
    for j in range(len(x)):
        out[j] += amount * x[j, slot]
    out[len(x) + pairs.level[pair]] += amount


@kernel(fast=True, allocates=False, inner=True)
def _rates_along_edges(pairs: Pairs, pair: int, edges: Floats, rates: Floats) -> None:
    x, slot, intercept = pairs.x, pairs.slot[pair], len(pairs.x) + pairs.level[pair]
    for j in range(len(rates)):
        rates[j] = edges[intercept, j]
    for c in range(len(x)):
        value = x[c, slot]
        for j in range(len(rates)):
            rates[j] += value * edges[c, j]


@kernel(fast=True, allocates=False, inner=True)
def _exchange(edges: Floats, rates: Floats, position: int, lengths: Floats) -> None:
    """Update the inverse, and its squared column lengths, for a pair with `rates` entering at `position`."""
    inverse = 1 / rates[position]
    for j in range(len(rates)):
        lengths[j] = 0.0
    rates[position] -= 1.0
    for c in range(len(edges)):
        scaled = edges[c, position] * inverse
        for j in range(len(rates)):
            value = edges[c, j] - scaled * rates[j]
            edges[c, j] = value
            lengths[j] += value * value


@kernel(inner=True)
def _install(pairs: Pairs, known: Ints, basis: Ints, edges: Floats, lengths: Floats) -> None:
    """Put the pairs of an earlier basis into free positions, as far as they are independent."""
    rates = np.empty(len(basis))
    for pair in known:
        _rates_along_edges(pairs, pair, edges, rates)
        position, largest = int(np.int64(-1)), 1e-12
        for j in range(len(basis)):
            if basis[j] == FREE and rates[j] ** 2 > largest * lengths[j]:
                position, largest = j, rates[j] ** 2 / lengths[j]
        if position >= 0:
            _exchange(edges, rates, position, lengths)
            basis[position] = pair


@kernel(allocates=False, inner=True)
def _steepest_edge(
    pairs: Pairs, basis: Ints, slopes: Floats, lengths: Floats, flat: float
) -> tuple[int, float, float]:
    """Return the position, the sense (+1 or -1) and the rate of descent of the best edge; -1 if none."""
    position, sense, descent, best, any_free = -1, 0.0, 0.0, flat * flat, False
    for j in range(len(basis)):
        pair, way, fall = basis[j], -1.0 if slopes[j] > 0 else 1.0, abs(slopes[j])
        if pair == FREE and not any_free:
            any_free, best = True, -1.0
        if pair == IDLE or (any_free and pair != FREE):
            continue
        if pair >= 0:
            fall -= pairs.weight[pair] * (1 - pairs.tau[pair] if way > 0 else pairs.tau[pair])
        if fall >= 0 and fall * fall > best * lengths[j]:
            position, sense, descent, best = j, way, fall, fall * fall / lengths[j]
    return position, sense, descent


@kernel(allocates=False, inner=True)
def _crossings(
    rate: Floats,
    residual: Floats,
    side: Floats,
    weight: Floats,
    reach: float,
    noise: float,
    found: tuple[Floats, Floats, Ints],
) -> tuple[int, float]:
    """List the pairs whose residual changes sign within a step of `reach`, and total their gain in slope."""
    steps, gains, labels = found
    count, total = 0, 0.0
    for i in range(len(rate)):
        approach = side[i] * rate[i]
        labels[np.uint64(count)] = i
        count += (approach > noise) & (approach * reach >= side[i] * residual[i])
    for c in range(count):
        i = labels[c]
        steps[c], gains[c] = max(residual[i] / rate[i], 0.0), weight[i] * abs(rate[i])
        total += gains[c]
    return count, total


@kernel(inner=True)
def _start(
    pairs: Pairs, basis: Ints, jitter: float, residual: Floats, side: Floats, gradient: Floats
) -> None:
    """Jitter the residuals, so that ties cannot cycle, and add the pairs off the basis to the gradient."""
    for i in range(len(side)):
        scrambled = (pairs.key[i] + 1) * 0x2545F4914F6CDD1D
        scrambled = (scrambled ^ (scrambled >> 29)) * 0x1B03738712FAD5C9
        residual[i] = pairs.residual[i] + jitter * scrambled / 2.0**63
        side[i] = 1.0 if residual[i] > 0 else -1.0
    for pair in basis:
        if pair >= 0:
            residual[pair] = side[pair] = 0.0
    by_row, sums = np.zeros(pairs.x.shape[1]), np.empty(len(pairs.x))
    for i in range(len(side)):
        score = pairs.weight[i] * abs(side[i]) * (pairs.tau[i] - (side[i] < 0))
        by_row[pairs.slot[i]] += score
        gradient[len(sums) + pairs.level[i]] -= score
    project(pairs.x, by_row, sums)
    for j in range(len(sums)):
        gradient[j] -= sums[j]


@kernel(inline=True)
def simplex(
    pairs: Pairs, gradient: Floats, known: Ints, basis: Ints, scale: float, unit: float, move: Floats
) -> int:
    """Minimise over a move from the point at which the residuals were taken.

    `gradient` holds the linear term and is used up. `known` lists pairs with zero residual to start from.
    `basis` comes in FREE or IDLE and leaves as the optimal basis. `scale` and `unit` are the typical
    residual and weight.
    """
    size, count, width = len(basis), len(pairs.key), len(pairs.x)
    edges, lengths = np.zeros((size, size)), np.empty(size)
    for j in range(size):
        edges[j, j] = lengths[j] = 1.0
    _install(pairs, known, basis, edges, lengths)
    residual, side, rate = np.empty(count), np.empty(count), np.empty(count)
    _start(pairs, basis, 1e-9 * scale, residual, side, gradient)
    steps, gains, labels = np.empty(count), np.empty(count), np.empty(count, np.int64)
    slopes, direction, by_row = np.empty(size), np.empty(size), np.empty(pairs.x.shape[1])
    status, distance = OPTIMAL, 0.01 * scale

    for _ in range(1000 + 200 * size):
        combine(edges, gradient, slopes)
        position, sense, descent = _steepest_edge(pairs, basis, slopes, lengths, _FLAT * unit)
        if position < 0:
            break
        length, leaving = np.sqrt(lengths[position]), basis[position]
        for j in range(size):
            direction[j] = sense * edges[j, position]
        combine(pairs.x, direction, by_row)
        for i in range(count):
            rate[i] = by_row[np.uint64(pairs.slot[i])] + direction[np.uint64(width + pairs.level[i])]

        # Steps are of like size from one pivot to the next, so look nearby before looking everywhere.
        found, gain = 0, 0.0
        for reach in (3 * distance / length, 30 * distance / length, np.inf):
            found, gain = _crossings(
                rate, residual, side, pairs.weight, reach, 1e-10 * length, (steps, gains, labels)
            )
            if gain > descent:
                break
        if gain <= descent:
            if leaving != FREE or descent > 10 * size * TILT * unit * length:
                return UNBOUNDED
            basis[position], status = IDLE, UNDETERMINED
            continue

        stop = select(steps[:found], gains[:found], labels[:found], descent)
        step, entering = steps[stop], labels[stop]
        distance = 0.5 * (distance + step * length)
        for i in range(count):
            residual[i] -= step * rate[i]
        for c in range(stop):
            crossed = labels[c]
            _add_pair(pairs, crossed, side[crossed] * pairs.weight[crossed], gradient)
            side[crossed] = -side[crossed]
        score = pairs.weight[entering] * (pairs.tau[entering] - (side[entering] < 0))
        _add_pair(pairs, entering, score, gradient)
        residual[entering] = side[entering] = 0.0
        if leaving >= 0:
            residual[leaving], side[leaving] = -sense * step, -sense
            _add_pair(pairs, leaving, pairs.weight[leaving] * ((sense > 0) - pairs.tau[leaving]), gradient)
        _rates_along_edges(pairs, entering, edges, slopes)
        _exchange(edges, slopes, position, lengths)
        basis[position] = entering
    else:
        return STALLED

    # Solving the final basis for the true residuals removes the jitter.
    for j in range(size):
        slopes[j] = pairs.residual[basis[j]] if basis[j] >= 0 else 0.0
    project(edges, slopes, move)
    return status

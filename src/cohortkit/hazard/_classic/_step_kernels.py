"""Passes over the rows for models whose baseline is a non-decreasing value at each node."""

import math

import numpy as np

from cohortkit.compute import Floats, Ints, kernel

# What the node values v are. With u = v x the row's relative risk, survival is 1 - u, exp(-u) or 1 / (1 + u).
DISTRIBUTION, HAZARD, ODDS = 0, 1, 2


@kernel(fast=True)
def row_pass(
    link: int,
    v: Floats,
    a: Ints,
    b: Ints,
    entry: Ints,
    weights: Floats,
    x: Floats,
    risk: Floats,
    nodes: Floats,
    cross: Floats,
    rows: Floats,
) -> float:
    """Return the log-likelihood, and add up its derivatives. Curvatures are minus second derivatives.

    The curvature in v is a graph Laplacian, with an edge from `a` to `b` for each row, plus a diagonal.
    `nodes` gets the gradient, the edges' sum at each node, and that diagonal. `cross` gets the curvature
    between v and the coefficients. `rows` gets each row's edge and, if there are covariates, the gradient
    and curvature in its log relative risk.
    """
    total, p = 0.0, x.shape[1]
    for i in range(len(a)):
        low, high, first, w = a[i], b[i], entry[i], weights[i]
        r = risk[i] if p else 1.0
        u_low, u_first = r * v[low], r * v[first]
        gap = r * (v[high] - v[low]) if high >= 0 else 0.0
        # The row is f(gap) + g(u_low) + g(u_high) - g(u_first); `pull` is f' and `edge` is -f''.
        value = pull = edge = slope_low = slope_high = slope_first = 0.0
        bend_low = bend_high = bend_first = 0.0
        if link == HAZARD:
            value, slope_low, slope_first = u_first - u_low, -1.0, 1.0
            if high >= 0:
                chance = -math.expm1(-gap) if gap < 0.5 else 1.0 - math.exp(-gap)
                value += math.log(chance)
                pull = 1.0 / chance - 1.0
                edge = pull * (pull + 1.0)
        elif link == ODDS:
            slope_low, slope_first = -1.0 / (1.0 + u_low), 1.0 / (1.0 + u_first)
            chance = -slope_low * (1.0 + u_first)
            if high >= 0:
                pull, slope_high = 1.0 / gap, -1.0 / (1.0 + u_low + gap)
                edge = pull * pull
                chance *= -gap * slope_high
            value = math.log(chance)
            bend_low, bend_high, bend_first = -slope_low * slope_low, -slope_high * slope_high, slope_first**2
        elif high >= 0:
            value, pull = math.log(gap), 1.0 / gap
            edge = pull * pull
        else:
            value, slope_low = math.log(1.0 - u_low), -1.0 / (1.0 - u_low)
            bend_low = slope_low * slope_low
        total += w * value
        once, twice = w * r, w * r * r
        rows[0, i] = twice * edge
        nodes[low, 0] += once * (slope_low - pull)
        nodes[low, 1] += twice * edge
        nodes[low, 2] += twice * bend_low
        if high >= 0:
            nodes[high, 0] += once * (slope_high + pull)
            nodes[high, 1] += twice * edge
            nodes[high, 2] += twice * bend_high
        if first > 0:
            nodes[first, 0] += once * slope_first
            nodes[first, 2] += twice * bend_first
        if p == 0:
            continue
        u_high, across = u_low + gap, edge * gap - pull
        with_low = bend_low * u_low - slope_low
        with_high = bend_high * u_high - slope_high
        with_first = bend_first * u_first - slope_first
        rows[1, i] = w * (pull * gap + slope_low * u_low + slope_high * u_high + slope_first * u_first)
        rows[2, i] = w * (across * gap + with_low * u_low + with_high * u_high + with_first * u_first)
        for j in range(p):
            scaled = once * x[i, j]
            cross[low, j] += scaled * (with_low - across)
            if high >= 0:
                cross[high, j] += scaled * (with_high + across)
            if first > 0:
                cross[first, j] += scaled * with_first
    return total


@kernel
def pool_violators(target: Floats, weights: Floats) -> Floats:
    """The non-decreasing, non-negative sequence nearest to `target` in weighted squares.

    SciPy's isotonic regression would add the import of `scipy.optimize`, a quarter of a second, to each run.
    """
    m = len(target)
    level, weight, stop = np.empty(m), np.empty(m), np.empty(m, np.int64)
    top = -1
    for k in range(m):
        mean, mass = target[k], weights[k]
        while top >= 0 and level[top] >= mean:
            mean = (level[top] * weight[top] + mean * mass) / (weight[top] + mass)
            mass += weight[top]
            top -= 1
        top += 1
        level[top], weight[top], stop[top] = mean, mass, k + 1
    pooled, pool = np.empty(m), 0
    for k in range(m):
        if k == stop[pool]:
            pool += 1
        pooled[k] = level[pool] if level[pool] > 0.0 else 0.0
    return pooled


@kernel
def laplacian_bands(block: Ints, a: Ints, b: Ints, edges: Floats, budget: float) -> tuple[Floats, bool]:
    """The rows' Laplacian over blocks 1, 2, ..., each row of the result running down from the diagonal.

    If factoring it would cost more than `budget`, only the tridiagonal part is kept, and the flag is False.
    """
    size, width = block[-1], 0
    for i in range(len(a)):
        if b[i] >= 0 and block[a[i]] > 0 and block[b[i]] - block[a[i]] > width:
            width = block[b[i]] - block[a[i]]
    whole = float(size) * width * width <= budget
    width = width if whole else 1
    bands = np.empty((size, width + 1))
    bands[:] = 0.0
    for i in range(len(a)):
        if b[i] >= 0:
            low, high = block[a[i]] - 1, block[b[i]] - 1
            bands[high, 0] += edges[i]
            if low >= 0:
                bands[low, 0] += edges[i]
                if high - low <= width:
                    bands[low, high - low] -= edges[i]
    return bands, whole


@kernel(fast=True)
def add_far_edges(low: Ints, high: Ints, edges: Floats, vectors: Floats, product: Floats) -> None:
    """Add to `product` the Laplacian's entries off the diagonal, times each row of `vectors`."""
    for j in range(vectors.shape[0]):
        for i in range(len(low)):
            product[j, low[i]] -= edges[i] * vectors[j, high[i]]
            product[j, high[i]] -= edges[i] * vectors[j, low[i]]


@kernel
def add_knot_edges(knot: Ints, share: Floats, a: Ints, b: Ints, edges: Floats, curvature: Floats) -> None:
    """Add the rows' Laplacian for a baseline whose node k is `share[k]` of the way past knot `knot[k]`."""
    place, part = np.empty(4, np.int64), np.empty(4)
    for i in range(len(a)):
        low, high = a[i], b[i]
        if high < 0:
            continue
        place[0], place[1], place[2], place[3] = knot[low], knot[low] + 1, knot[high], knot[high] + 1
        part[0], part[1], part[2], part[3] = share[low] - 1.0, -share[low], 1.0 - share[high], share[high]
        count = 4
        if place[0] == place[2]:  # subtract before squaring: a short edge is very stiff
            count, part[0], part[1] = 2, share[low] - share[high], share[high] - share[low]
        for s in range(count):
            for t in range(count):
                curvature[place[s], place[t]] += edges[i] * part[s] * part[t]

"""Starting values. Each start reads only its own random numbers."""

import math

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.profiles._layout import VARIANCE_FLOOR, Sample

# In this order, so that a search with very few starts has the likeliest kinds.
SPREAD_ROWS, SPLIT_CLASS, ADD_CLASS, RANDOM_ROWS, RANDOM_MEANS, ADD_NARROW_CLASS = range(6)
HUDDLE_ROWS = 7


@kernel(allocates=False, inner=True)
def _pick(chances: Floats, uniform: float) -> int:
    total = 0.0
    for chance in chances:
        total += chance
    remaining = uniform * total
    for i in range(len(chances)):
        remaining -= chances[i]
        if remaining < 0.0:
            return i
    return int(uniform * len(chances))


@kernel(fast=True, allocates=False, inner=True)
def _shrink_chances(
    columns: Floats, features: int, weights: Floats, row: int, scratch: Floats, first: bool
) -> None:
    """k-means++: a row's chance is its weight times its squared distance to the nearest centre."""
    for i in range(len(weights)):
        scratch[1, i] = 0.0
    for f in range(features):
        centre = columns[f, row]
        for i in range(len(weights)):
            scratch[1, i] += (columns[f, i] - centre) ** 2
    for i in range(len(weights)):
        chance = weights[i] * scratch[1, i]
        scratch[0, i] = chance if first else min(scratch[0, i], chance)


@kernel(allocates=False, inner=True)
def _move_class(sample: Sample, target: Floats, row: int, noise: Floats, scale: float) -> None:
    """Centre a class on a row (unless `row` is negative), then shake it by `scale` of its own spread."""
    continuous, spreads = sample.continuous, len(target) - len(sample.entries)
    for j in range(continuous):
        centre = target[1 + j] if row < 0 else sample.columns[j, row]
        target[1 + j] = centre + scale * noise[j] * math.sqrt(target[spreads + j])
    for item in range(len(sample.item_starts) - 1):
        first, stop = continuous + sample.item_starts[item], continuous + sample.item_starts[item + 1]
        total = 0.0
        for c in range(first, stop):
            target[1 + c] = (target[1 + c] + 0.02) * math.exp((scale if row < 0 else 0.5) * noise[c])
            target[1 + c] += 0.0 if row < 0 else sample.columns[c, row]
            total += target[1 + c]
        for c in range(first, stop):
            target[1 + c] /= total


@kernel(allocates=False, inner=True)
def _fresh_start(
    sample: Sample,
    single: Floats,
    kind: int,
    correlated: bool,
    uniforms: Floats,
    noise: Floats,
    scratch: Floats,
    theta: Floats,
) -> None:
    classes, width = theta.shape
    spreads = width - len(sample.entries)
    for k in range(classes):
        for c in range(width):
            kept = correlated or c < spreads + sample.continuous
            theta[k, c] = single[c] * (0.5 if c >= spreads and kind != RANDOM_MEANS else 1.0) if kept else 0.0
        theta[k, 0] = 1.0 / classes
        row = _pick(scratch[0] if k and kind == SPREAD_ROWS else sample.weights, uniforms[k])
        if kind == SPREAD_ROWS and k + 1 < classes:
            _shrink_chances(sample.columns, spreads - 1, sample.weights, row, scratch, k == 0)
        row, scale = (-1, 0.7) if kind == RANDOM_MEANS else (row, 0.05)
        _move_class(sample, theta[k], row, noise[k], scale)


@kernel(allocates=False, inner=True)
def _grown_start(
    sample: Sample, smaller: Floats, kind: int, uniforms: Floats, noise: Floats, theta: Floats
) -> None:
    last, parent = len(smaller), int(uniforms[0] * len(smaller))
    for k in range(last + 1):
        for c in range(theta.shape[1]):
            theta[k, c] = smaller[k if k < last else parent, c]
    if kind == SPLIT_CLASS:
        theta[parent, 0] = theta[last, 0] = 0.5 * smaller[parent, 0]
        for side in range(2):
            _move_class(sample, theta[last if side else parent], -1, noise[0], 0.7 if side else -0.7)
        return
    for k in range(last):
        theta[k, 0] *= 0.95
    theta[last, 0] = 0.05
    if (
        kind == ADD_NARROW_CLASS
        and not sample.equal_variances
        and not (sample.full and sample.equal_covariances)
    ):
        # Tight classes are often tight on only some indicators.
        for e in range(len(sample.entries)):
            shrink = 0.5 * (noise[1, sample.entries[e, 0]] + noise[1, sample.entries[e, 1]])
            theta[last, theta.shape[1] - len(sample.entries) + e] *= math.exp(1.5 * shrink - 2.5)
    _move_class(sample, theta[last], _pick(sample.weights, uniforms[1]), noise[0], 0.05)


@kernel(allocates=False)
def make_starts(
    sample: Sample,
    single: Floats,
    smaller: Floats,
    kinds: Ints,
    uniforms: Floats,
    noise: Floats,
    scratch: Floats,
    thetas: Floats,
) -> None:
    """`single` is the one-class fit; `smaller` holds mixtures with one class fewer, and may be empty."""
    for start in range(len(thetas)):
        kind = kinds[start]
        if len(smaller) and (kind == SPLIT_CLASS or kind == ADD_CLASS or kind == ADD_NARROW_CLASS):  # noqa: SIM109
            parent = smaller[int(uniforms[start, -1] * len(smaller))]
            _grown_start(sample, parent, kind, uniforms[start], noise[start], thetas[start])
        else:
            correlated = start // 5 % 2 == 1
            _fresh_start(
                sample, single, kind, correlated, uniforms[start], noise[start], scratch, thetas[start]
            )


@kernel(fast=True, allocates=False, inner=True)
def _nearest_rows(columns: Floats, draws: Floats, distances: Floats, nearest: Ints) -> None:
    """The rows closest to a random one, under a random metric that favours some indicators strongly."""
    row = int(draws[-1] * len(distances))
    for i in range(len(distances)):
        distances[i] = 0.0
    for j in range(len(draws) - 1):
        centre, weight = columns[j, row], math.exp(8.0 * draws[j])
        for i in range(len(distances)):
            distances[i] += weight * (columns[j, i] - centre) ** 2
    reach = math.inf
    for i in range(len(distances)):
        if distances[i] < reach:
            place = min(i, len(nearest) - 1)
            while place and distances[nearest[place - 1]] > distances[i]:
                nearest[place] = nearest[place - 1]
                place -= 1
            nearest[place] = i
            reach = distances[nearest[-1]] if i + 1 >= len(nearest) else math.inf


@kernel(allocates=False, inner=True)
def _describe_huddle(columns: Floats, rows: Ints, others: Floats, spreads: int, moments: Floats) -> float:
    """Write the rows' means and variances, and say how much denser they are than the `others` expect."""
    excess, continuous = 0.0, moments.shape[1]
    for j in range(continuous):
        total = squares = 0.0
        ties = 0
        for i in rows:
            gap = columns[j, i] - columns[j, rows[0]]
            total, squares, ties = total + gap, squares + gap * gap, ties + (gap == 0.0)
        mean = total / len(rows)
        moments[0, j], moments[1, j] = columns[j, rows[0]] + mean, squares / len(rows) - mean * mean
        if ties >= len(rows) - 1 or moments[1, j] < 10 * VARIANCE_FLOOR:
            return -math.inf  # it would only collapse
        excess -= math.log(moments[1, j])
    misfit = math.inf
    for other in others:
        term = -2 * math.log(other[0])
        for j in range(continuous):
            term += math.log(other[spreads + j]) + (moments[0, j] - other[1 + j]) ** 2 / other[spreads + j]
        misfit = min(misfit, term)
    return excess + misfit


@kernel(allocates=False)
def move_to_huddles(
    sample: Sample, draws: Floats, distances: Floats, nearest: Ints, moments: Floats, thetas: Floats
) -> None:
    """Put each start's last class on the densest of several random huddles of rows.

    With varying variances the highest maxima often have such a class, which other starts seldom find.
    """
    spreads = thetas.shape[2] - len(sample.entries)
    for start in range(len(thetas)):
        theta, best = thetas[start], -math.inf
        for trial in draws[start]:
            _nearest_rows(sample.columns, trial, distances, nearest)
            excess = _describe_huddle(sample.columns, nearest, theta[:-1], spreads, moments)
            if excess > best:
                best = excess
                for e in range(len(sample.entries)):
                    theta[-1, spreads + e] = moments[1, e] if e < sample.continuous else 0.0
                for j in range(sample.continuous):
                    theta[-1, 1 + j] = moments[0, j]

"""Starting values. Each start reads only its own random numbers."""

import math

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.profiles._layout import Sample

# In this order, so that a search with very few starts has the likeliest kinds.
SPREAD_ROWS, SPLIT_CLASS, ADD_CLASS, RANDOM_ROWS, RANDOM_MEANS, ADD_NARROW_CLASS = range(6)


@kernel(allocates=False)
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


@kernel(fast=True, allocates=False)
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


@kernel(allocates=False)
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


@kernel(allocates=False)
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


@kernel(allocates=False)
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
        for c in range(theta.shape[1] - len(sample.entries), theta.shape[1]):
            theta[last, c] *= 0.1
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

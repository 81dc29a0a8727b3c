"""Compiled loops over a block of probes (rows) by samples (columns)."""

import numpy as np

from cohortkit.clock._data import Block
from cohortkit.compute import Floats, Ints, kernel


@kernel(fast=True)
def describe_rows(block: Block, counts: Floats, means: Floats, squares: Floats) -> None:
    """Each row's number of observed cells, their mean, and their sum of squares about it."""
    for j in range(block.shape[0]):
        row = block[j]
        count, total = 0, 0.0
        for i in range(row.size):
            seen = row[i] == row[i]
            count += seen
            total += np.float64(row[i]) if seen else 0.0
        mean = total / max(count, 1)
        square = 0.0
        for i in range(row.size):
            gap = row[i] - mean if row[i] == row[i] else 0.0
            square += gap * gap
        counts[j], means[j], squares[j] = count, mean, square


@kernel(fast=True)
def standardise_rows(block: Block, fills: Floats, means: Floats, inverse_scales: Floats) -> None:
    """Fill the gaps of each row, then centre and scale it, in place."""
    for j in range(block.shape[0]):
        row = block[j]
        mean, factor = np.float32(means[j]), np.float32(inverse_scales[j])
        filled = np.float32((fills[j] - means[j]) * inverse_scales[j])
        for i in range(row.size):
            row[i] = (row[i] - mean) * factor if row[i] == row[i] else filled


@kernel(fast=True)
def rank_gradients(
    gradients: Block, inverse_scales: Block, first: int, count: int, urgency: Block, passed: np.ndarray
) -> None:
    """Reduce one fit's `count` rows of gradients, scaled so that 1 is the threshold for entering the model.

    For each probe, `urgency` gets the largest gradient, and `passed` the number of leading penalties at
    which it is right to leave the probe out.
    """
    for j in range(urgency.size):
        urgency[j], passed[j] = 0, 0
    for step in range(count):
        row = gradients[first + step]
        for j in range(urgency.size):
            urgency[j] = max(urgency[j], abs(row[j]) * inverse_scales[j])
            passed[j] += urgency[j] <= np.float32(1.0001)


@kernel(fast=True)
def fold_gram(whole: Block, slots: Ints, held: Block, means: Block, factors: Block, count: int) -> None:
    """Turn `held`, the cross-products of a fit's unused samples, into the correlations of its own."""
    share = np.float32(1 / count)
    for a in range(slots.size):
        source, row = whole[slots[a]], held[a]
        mean, factor = means[a], factors[a]
        for b in range(slots.size):
            row[b] = ((source[np.uint64(slots[b])] - row[b]) * share - mean * means[b]) * factor * factors[b]
        row[a] = 1


@kernel(fast=True)
def accumulate_rows(block: Block, means: Floats, slopes: Floats, marks: Floats, sums: Floats) -> None:
    """For each observed cell, add `slopes` x (value - mean), then `marks`, to the rows of `sums`."""
    for j in range(block.shape[0]):
        row, mean = block[j], means[j]
        for m in range(slopes.shape[0]):
            target, slope = sums[m], slopes[m, j]
            if slope != 0:
                for i in range(row.size):
                    target[i] += slope * (row[i] - mean) if row[i] == row[i] else 0.0
        for m in range(marks.shape[0]):
            target, mark = sums[slopes.shape[0] + m], marks[m, j]
            if mark != 0:
                for i in range(row.size):
                    target[i] += mark if row[i] == row[i] else 0.0

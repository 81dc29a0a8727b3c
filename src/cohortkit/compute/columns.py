"""Products with a tall matrix that is stored by column: `columns[j, i]` is variable j of row i.

With few variables and many rows this layout lets every loop run over rows, where it vectorises.
A vector shorter than the matrix refers to its last rows: in time order, those are a risk set.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints, kernel

_BLOCK = 512
_CACHED_ROWS = 2048
# A column counts as dependent when earlier ones leave less than this share of its variance.
_DEPENDENT = 1e-10


@kernel(fast=True, allocates=False)
def combine(columns: Floats, coefficients: Floats, out: Floats) -> None:
    """Write X b into `out`."""
    width, start = len(columns), columns.shape[1] - len(out)
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(0, width - 3, 4):
        x0, x1, x2, x3 = (
            columns[j, start:],
            columns[j + 1, start:],
            columns[j + 2, start:],
            columns[j + 3, start:],
        )
        b0, b1, b2, b3 = coefficients[j], coefficients[j + 1], coefficients[j + 2], coefficients[j + 3]
        for i in range(len(out)):
            out[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]
    for j in range(width - width % 4, width):
        x0, b0 = columns[j, start:], coefficients[j]
        for i in range(len(out)):
            out[i] += b0 * x0[i]


@kernel(fast=True, allocates=False)
def project(columns: Floats, values: Floats, out: Floats) -> None:
    """Write X' v into the first entries of `out`."""
    start = columns.shape[1] - len(values)
    for j in range(len(columns)):
        column, total = columns[j, start:], 0.0
        for i in range(len(values)):
            total += column[i] * values[i]
        out[j] = total


@kernel(fast=True)
def add_gram(columns: Floats, weights: Floats, out: Floats) -> None:
    """Add X' diag(weights) X to the leading block of the symmetric matrix `out`."""
    width, start = len(columns), columns.shape[1] - len(weights)
    scratch = np.empty(_BLOCK)
    for low in range(0, len(weights), _BLOCK):
        block, first = weights[low : low + _BLOCK], start + low
        for j in range(width):
            column = columns[j, first:]
            for i in range(len(block)):
                scratch[i] = column[i] * block[i]
            for k in range(0, j + 1, 4):
                # Four sums share each load; past the diagonal they repeat column j and are discarded.
                x0, x1 = columns[k, first:], columns[min(k + 1, j), first:]
                x2, x3 = columns[min(k + 2, j), first:], columns[min(k + 3, j), first:]
                s0 = s1 = s2 = s3 = 0.0
                for i in range(len(block)):
                    s0 += scratch[i] * x0[i]
                    s1 += scratch[i] * x1[i]
                    s2 += scratch[i] * x2[i]
                    s3 += scratch[i] * x3[i]
                sums = (s0, s1, s2, s3)
                for offset in range(min(4, j + 1 - k)):
                    out[j, k + offset] += sums[offset]
                    out[k + offset, j] = out[j, k + offset]


@kernel
def take_rows(columns: Floats, rows: Ints) -> Floats:
    """Copy the given rows into a new matrix."""
    taken = np.empty((len(columns), len(rows)))
    for j in range(len(columns)):
        for i in range(len(rows)):
            taken[j, i] = columns[j, np.uint64(rows[i])]
    return taken


@dataclass(frozen=True)
class Whitening:
    """The change of variables `transform @ (x - mean)`; `dependent` lists the columns that it left out."""

    mean: Floats
    transform: Floats
    dependent: list[int]


def find_whitening(parts: Sequence[Floats], weights: Floats) -> Whitening:
    """What gives the columns of `parts` weighted mean 0 and covariance I (divisor: the sum of weights)."""
    shares = weights / weights.sum()
    mean = np.concatenate([part @ shares for part in parts])
    covariance = np.zeros((len(mean), len(mean)))
    for low in range(0, len(shares), _CACHED_ROWS):
        block = np.concatenate([part[:, low : low + _CACHED_ROWS] for part in parts])
        block -= mean[:, None]
        add_gram(block, shares[low : low + _CACHED_ROWS], covariance)
    transform = _orthonormalise(covariance, mean)
    kept = transform.diagonal() > 0
    return Whitening(mean, transform[kept], np.flatnonzero(~kept).tolist())


def whiten(columns: Floats, weights: Floats) -> tuple[Floats, Whitening]:
    """Whiten the columns **in place**. Those that earlier ones determine are not in the returned view."""
    whitening = find_whitening([columns], weights)
    width = len(whitening.transform)
    for low in range(0, columns.shape[1], _CACHED_ROWS):
        block = columns[:, low : low + _CACHED_ROWS]
        block[:width] = whitening.transform @ (block - whitening.mean[:, None])
    return columns[:width], whitening


@kernel(fast=True)
def _orthonormalise(covariance: Floats, mean: Floats) -> Floats:
    """Gram-Schmidt in the covariance's inner product; the row of a dependent column is left at zero."""
    width = len(covariance)
    transform, overlap = np.zeros((width, width)), np.empty(width)
    for j in range(width):
        remaining = covariance[j, j]
        for k in range(j):
            total = 0.0
            for m in range(k + 1):
                total += transform[k, m] * covariance[j, m]
            overlap[k] = total
            remaining -= total * total
        transform[j, j], size = 1.0, 0.0
        for k in range(j):
            for m in range(k + 1):
                transform[j, m] -= overlap[k] * transform[k, m]
        for m in range(j + 1):
            size += abs(transform[j, m]) * np.sqrt(max(covariance[m, m], 0.0))
        # Rounding error grows with the size of the terms that cancel, and with a constant column's mean.
        is_new = remaining > _DEPENDENT * size**2 + (1e-12 * mean[j]) ** 2
        scale = 1 / np.sqrt(remaining) if is_new else 0.0
        for m in range(j + 1):
            transform[j, m] *= scale
    return transform

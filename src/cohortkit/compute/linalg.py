"""Dense matrix work. The factorisations are plain loops, since ``np.linalg`` takes seconds to compile."""

import numpy as np

from cohortkit.compute._arrays import Floats
from cohortkit.compute._kernel import kernel

_GRAM_ROWS = 4096


@kernel(fast=True)
def cholesky(matrix: Floats) -> bool:
    """Overwrite the lower triangle with its Cholesky factor. False if it is not positive definite."""
    for i in range(matrix.shape[0]):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest / matrix[j, j]
            elif rest > 0.0:
                matrix[i, i] = np.sqrt(rest)
            else:
                return False
    return True


@kernel(fast=True)
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with L^-1 vector, L being the lower triangle of `factor`."""
    for i in range(factor.shape[0]):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest / factor[i, i]


@kernel(fast=True)
def solve_cholesky(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with (L L')^-1 vector."""
    solve_lower(factor, vector)
    for i in range(factor.shape[0] - 1, -1, -1):
        solved = vector[i] / factor[i, i]
        vector[i] = solved
        for k in range(i):
            vector[k] -= factor[i, k] * solved


def weighted_gram(z: Floats, weights: Floats) -> Floats:
    """z' diag(weights) z, in pieces that stay in the cache."""
    gram = np.zeros((z.shape[1], z.shape[1]))
    for first in range(0, len(z), _GRAM_ROWS):
        piece = z[first : first + _GRAM_ROWS]
        gram += (piece.T * weights[first : first + _GRAM_ROWS]) @ piece
    return gram

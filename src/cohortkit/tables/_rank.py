"""Finds the columns of a design that add nothing to the others."""

from collections.abc import Sequence

import numpy as np

from cohortkit.compute import Floats
from cohortkit.errors import InputError
from cohortkit.tables._source import listed, quoted

# The share of a column's variance that the earlier columns must leave unexplained.
_TOLERANCE = 1e-11


def check_independent(matrix: Floats, names: Sequence[str]) -> None:
    """Refuse, by name, a column that is constant or that a constant and the earlier columns determine."""
    n, width = matrix.shape
    if width == 0:
        return
    # Columns that are independent in some rows are independent in all, so a sample nearly always settles it.
    step = n // (100 + 4 * width)
    if step > 1 and _problem(matrix[::step], names) is None:
        return
    if problem := _problem(matrix, names):
        raise InputError(problem)


def _problem(matrix: Floats, names: Sequence[str]) -> str | None:
    centred = matrix - matrix[0]
    centred -= centred.mean(axis=0)
    gram = centred.T @ centred
    norms = np.sqrt(gram.diagonal())
    if (constant := norms <= 1e-14 * np.sqrt(len(matrix)) * np.abs(matrix[0])).any():
        name = names[int(constant.argmax())]
        return f"{quoted(name)} is constant in the rows used, so it has no effect to estimate. Leave it out."
    correlation = gram / np.outer(norms, norms)
    if _is_independent(correlation):
        return None
    if len(matrix) <= len(names):
        return f"The formula gives {len(names)} columns, but only {len(matrix)} rows can be used."
    last = next(j for j in range(1, len(names)) if not _is_independent(correlation[: j + 1, : j + 1]))
    slopes = np.linalg.solve(correlation[:last, :last], correlation[:last, last])
    partners = [name for name, slope in zip(names, slopes, strict=False) if abs(slope) > 1e-4]
    return (
        f"{quoted(names[last])} is collinear with {listed(partners)} in the rows used: it is a linear "
        "combination of them, so their effects cannot be told apart. Leave one out."
    )


def _is_independent(correlation: Floats) -> bool:
    try:
        return bool(np.linalg.cholesky(correlation).diagonal().min() ** 2 > _TOLERANCE)
    except np.linalg.LinAlgError:
        return False

"""Newton's method for the models of covariates and outcomes."""

from collections.abc import Callable

import numpy as np

from cohortkit.compute import Floats
from cohortkit.errors import FitError
from cohortkit.profiles._derivatives import Point
from cohortkit.profiles._inference import Sums, invert

LARGEST_LOGIT = 15.0


def maximise(evaluate: Callable[[Point], Sums], point: Point) -> tuple[Point, Sums, bool]:
    """Newton's method, made to climb by taking each curvature's absolute value and halving the step."""
    sums = evaluate(point)
    for _ in range(200):
        values, vectors = np.linalg.eigh(sums.information[0])
        step = vectors @ (
            vectors.T @ sums.gradient / np.maximum(np.abs(values), 1e-11 * np.abs(values).max())
        )
        if step @ sums.gradient < max(1e-10, 1e-14 * abs(sums.log_likelihoods[0])):
            return point, sums, True
        step *= min(1.0, 2.0 / np.abs(step).max())
        for halvings in range(30):
            trial = point.moved(step * 0.5**halvings)
            try:
                reached = evaluate(trial)
            except np.linalg.LinAlgError:
                continue
            if reached.log_likelihoods[0] > sums.log_likelihoods[0]:
                point, sums = trial, reached
                break
        else:
            return point, sums, bool(step @ sums.gradient < 1e-6)
    return point, sums, False


def sandwich(sums: Sums) -> Floats:
    inverse = invert(sums.information[0])
    return np.full_like(sums.outer, np.nan) if inverse is None else inverse @ sums.outer @ inverse


def standardised_design(x: Floats) -> tuple[Floats, Floats]:
    """A well-conditioned design with its constant, and the map from its coefficients to raw units."""
    centre, scale = x.mean(axis=0), x.std(axis=0)
    design = np.column_stack([np.ones(len(x)), (x - centre) / np.where(scale > 0, scale, 1.0)])
    if np.linalg.matrix_rank(design.T @ design, hermitian=True) < design.shape[1]:
        raise FitError(
            "The covariates are constant or collinear among the rows that have them all. Remove one."
        )
    back = np.diag(np.append(1.0, 1 / scale))
    back[0, 1:] = -centre / scale
    return design, back

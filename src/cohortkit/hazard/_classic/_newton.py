"""Newton's method and the uncertainty that its curvature gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError, warn
from cohortkit.text import Text

_MAX_ITERATIONS = 200
_MAX_HALVINGS = 40
_LONGEST_STEP = 10.0
_GRAM_ROWS = 4096
_STILL_MOVING = 0.01


@dataclass(frozen=True)
class Expansion:
    """A log-likelihood, its gradient, and minus its Hessian."""

    value: float
    gradient: Floats
    information: Floats


@dataclass(frozen=True)
class Maximum:
    """Where Newton's method stopped, and the step that it would take next."""

    theta: Floats
    expansion: Expansion
    step: Floats
    converged: bool


@dataclass(frozen=True)
class Standardised:
    """Covariates as z = (x - centre) / scale, so that no result depends on their units."""

    z: Floats
    centre: Floats
    scale: Floats

    def diverging(self, step: Floats) -> Bools:
        """The columns whose coefficient would still move the predictor, although the likelihood is flat."""
        moving = np.abs(step) > 1e-6
        if moving.any():
            moving &= np.abs(step) * np.ptp(self.z, axis=0) > _STILL_MOVING
        return moving


def standardise(x: Floats, weights: Floats) -> Standardised:
    share = weights / weights.sum()
    centre = share @ x
    z = np.subtract(x, centre, order="C")
    scale = np.sqrt(share @ np.square(z))
    scale[scale == 0] = 1.0
    z /= scale
    return Standardised(z, centre, scale)


def maximise(expand: Callable[[Floats], Expansion], theta: Floats, tolerance: float) -> Maximum:
    """Take Newton steps, halved as needed, until the next promises less than `tolerance`."""
    here, flat_steps = expand(theta), 0
    for _ in range(_MAX_ITERATIONS):
        step = ascent_step(here.information, here.gradient)
        length = float(np.abs(step).max())
        if here.gradient @ step < tolerance:
            # A long step over flat ground is a coefficient on its way to infinity, if it keeps happening.
            flat_steps += 1
            if length < 1e-5 or flat_steps == 3:
                return Maximum(theta, here, step, converged=True)
        longest = _LONGEST_STEP + float(np.abs(theta).max())
        for halvings in range(_MAX_HALVINGS):
            moved = theta + step * (min(1.0, longest / length) * 0.5**halvings)
            trial = expand(moved)
            if trial.value >= here.value - 1e-13 * abs(here.value) and np.isfinite(trial.information).all():
                theta, here = moved, trial
                break
        else:
            break
    return Maximum(theta, here, step, converged=False)


def ascent_step(information: Floats, gradient: Floats) -> Floats:
    """The Newton step, turned uphill wherever the likelihood is not concave."""
    root = inverse_root(information)
    return root @ (gradient @ root)


def inverse_root(information: Floats) -> Floats:
    """R such that R R' is the inverse of the information, its eigenvalues first made positive."""
    scale = np.sqrt(np.abs(np.diag(information)))
    scale[scale == 0] = 1.0
    scaled = information / np.outer(scale, scale)
    try:
        root = np.linalg.inv(np.linalg.cholesky(scaled)).T
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(np.nan_to_num(scaled))
        root = vectors / np.sqrt(np.maximum(np.abs(values), 1e-14))
    unscaled: Floats = root / scale[:, None]
    return unscaled


def square_root(covariance: Floats) -> Floats:
    """R such that R R' is `covariance`, which may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    root: Floats = vectors * np.sqrt(np.maximum(values, 0.0))
    return root


def weighted_gram(z: Floats, weights: Floats) -> Floats:
    """z' diag(weights) z, in pieces that stay in the cache."""
    gram = np.zeros((z.shape[1], z.shape[1]))
    for first in range(0, len(z), _GRAM_ROWS):
        piece = z[first : first + _GRAM_ROWS]
        gram += (piece.T * weights[first : first + _GRAM_ROWS]) @ piece
    return gram


def cluster_root(root: Floats, scores: Floats, clusters: Ints) -> Floats:
    """The root of the sandwich covariance, from the model's own and each row's score (dense or sparse)."""
    from scipy import sparse

    labels, codes = np.unique(clusters, return_inverse=True)
    count = len(labels)
    if count < 2:
        raise InputError("All rows are in one cluster, so their uncertainty cannot be estimated.")
    totals = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ scores
    spread = totals.T @ totals
    spread = spread.toarray() if sparse.issparse(spread) else spread
    return root @ square_root(root.T @ spread @ root * (count / (count - 1)))


def name_diverging(names: list[str], diverging: Bools) -> tuple[Text, ...]:
    """Warn of infinite coefficients, and return the warning for the report."""
    if not diverging.any():
        return ()
    note = Text(
        "The likelihood keeps rising as the coefficient of {terms} goes to infinity, as happens when a group "
        "has no events, or has them all before anybody else. It has no finite estimate or standard error: "
        "use its likelihood-ratio test, or merge the group with another.",
        terms=[name for name, infinite in zip(names, diverging, strict=True) if infinite],
    )
    warn(note)
    return (note,)

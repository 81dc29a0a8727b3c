"""Matrix work that the networks and the classical fits share."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError
from cohortkit.results.clusters import sandwich_factor

_GRAM_ROWS = 4096
_STILL_MOVING = 0.01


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
    # A column can be constant within a fold or a resample, and is then left with rounding error alone.
    scale[scale <= 1e-13 * np.abs(centre)] = 1.0
    z /= scale
    return Standardised(z, centre, scale)


def inverse_root(information: Floats) -> Floats:
    """R such that R R' is the inverse of the information, its eigenvalues first made positive."""
    scale = np.sqrt(np.abs(np.diag(information)))
    scale[scale == 0] = 1.0
    scaled = information / np.outer(scale, scale)
    try:
        root = dtrtri(np.linalg.cholesky(scaled).T)[0]
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(np.nan_to_num(scaled))
        root = vectors / np.sqrt(np.maximum(np.abs(values), 1e-14))
    unscaled: Floats = root / scale[:, None]
    return unscaled


def inverse(information: Floats) -> Floats:
    root = inverse_root(information)
    return root @ root.T


def square_root(covariance: Floats) -> Floats:
    """R such that R R' is `covariance`, which may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    root: Floats = vectors * np.sqrt(np.maximum(values, 0.0))
    return root


def few_clusters_factor(z: Floats, weights: Floats, clusters: Ints) -> float:
    """`sandwich_factor`, where a centred column of `z` uses up a cluster if it is constant in them."""
    sizes = np.bincount(clusters, weights)
    sums = np.array([np.bincount(clusters, weights * column) for column in z.T]).reshape(-1, len(sizes))
    between = (sums / np.maximum(sizes, 1e-300)) @ sums.T
    used = np.trace(np.linalg.lstsq(weighted_gram(z, weights), between, rcond=None)[0])
    if (present := np.count_nonzero(sizes)) - 1 - used < 0.5:
        raise InputError(
            f"The covariates tell the {present} clusters apart, so their uncertainty cannot be estimated. "
            "Leave out cluster, or the terms that are constant within a cluster."
        )
    return sandwich_factor(clusters, weights, used)


def weighted_gram(z: Floats, weights: Floats) -> Floats:
    """z' diag(weights) z, in pieces that stay in the cache."""
    gram = np.zeros((z.shape[1], z.shape[1]))
    for first in range(0, len(z), _GRAM_ROWS):
        piece = z[first : first + _GRAM_ROWS]
        gram += (piece.T * weights[first : first + _GRAM_ROWS]) @ piece
    return gram

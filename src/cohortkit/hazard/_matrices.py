"""Matrix work that the networks and the classical fits share."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from cohortkit.compute import Bools, Floats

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

"""Horvath's log-linear age: logarithmic in childhood, when methylation changes fastest, and linear after."""

import numpy as np

from cohortkit.compute import Floats

ADULT_AGE = 20
YEARS_PER_UNIT = ADULT_AGE + 1


def to_log_linear(years: Floats) -> Floats:
    """Transform ages above -1."""
    ratio = (years + 1) / YEARS_PER_UNIT
    return np.where(ratio < 1, np.log(ratio), ratio - 1)


def to_years(transformed: Floats) -> Floats:
    """Invert `to_log_linear`."""
    return np.asarray(YEARS_PER_UNIT * (np.exp(np.minimum(transformed, 0)) + np.maximum(transformed, 0)) - 1)

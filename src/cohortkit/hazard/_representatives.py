"""A few weighted rows that stand for a large population, whose curves would be slow to average."""

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.compute.linalg import weighted_gram
from cohortkit.hazard._curves import Fit
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import standardise

POPULATION_ROWS = 2_000
# What they miss must stay well below the standard error, so a very large population keeps this share.
_LEAST_SHARE = 0.02
_FOLLOW_UP_SHARES = (0.02, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0)


def representatives(fit: Fit, x: Floats, rows: Intervals) -> tuple[Ints, Floats]:
    """Rows and their shares: all of a small population, and else some that are evenly spaced in risk.

    Their shares are tilted to give the population's mean covariates, and its mean survival at several times.
    Untilted, they would miss its curves by more than a large cohort's standard error.
    """
    shares = rows.weights / rows.weights.sum()
    if len(x) <= POPULATION_ROWS:
        return np.arange(len(x)), shares
    survival = np.exp(-fit.curve("cumulative", x, np.quantile(rows.last_seen, _FOLLOW_UP_SHARES)))
    overall, size = survival.mean(axis=1), max(POPULATION_ROWS, int(_LEAST_SHARE * len(x)))
    order = np.argsort(overall, kind="stable")
    places = np.searchsorted(np.cumsum(shares[order]), (np.arange(size) + 0.5) / size)
    chosen, counts = np.unique(order[places], return_counts=True)
    # The products serve standardised curves, in which a covariate's shift depends on the risk.
    products = (x - shares @ x) * overall[:, None]
    features, even = (
        np.nan_to_num(np.hstack([survival, x, products, products * overall[:, None]])),
        counts / size,
    )
    sample = standardise(features[chosen], even)
    gap = (shares @ features - sample.centre) / sample.scale
    tilt = sample.z @ np.linalg.lstsq(weighted_gram(sample.z, even), gap, rcond=1e-6)[0]
    tilted = even * np.maximum(1 + tilt, 0.01)
    return chosen, tilted / tilted.sum()

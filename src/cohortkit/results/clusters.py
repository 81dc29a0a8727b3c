"""Uncertainty from few clusters, where a sandwich or a bootstrap is too narrow, and noisy."""

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.results._frames import normal_multiplier
from cohortkit.results._record import Notes
from cohortkit.text import Text

FEW_CLUSTERS = 30


def effective_count(clusters: Ints, weights: Floats) -> float:
    """How many clusters of equal weight these are worth."""
    sizes = np.bincount(clusters, weights)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def sandwich_factor(clusters: Ints, weights: Floats, used: float = 0.0) -> float:
    """What a clustered variance is multiplied by, so that its normal 95% interval is Student's.

    Covariates have `used` some of the clusters up.
    """
    from scipy.special import stdtrit

    count = max(effective_count(clusters, weights), 2.0)
    freedom = max(count - 1 - used, 1.0)
    return count / freedom * (float(stdtrit(freedom, 0.975)) / normal_multiplier(0.95)) ** 2


def warn_of_few_clusters(clusters: Ints | None, notes: Notes) -> None:
    if clusters is not None and (count := int(np.count_nonzero(np.bincount(clusters)))) < FEW_CLUSTERS:
        notes.warn(Text("With only {count} clusters, intervals are wide and rough.", count=count))

"""Uncertainty from few clusters, where a sandwich or a bootstrap is too narrow, and noisy."""

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.results._frames import normal_multiplier
from cohortkit.results._record import Notes
from cohortkit.text import Text

FEW_CLUSTERS = 30


def student_ratio(freedom: float) -> float:
    """How much wider Student's 95% interval is than the normal one."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975)) / normal_multiplier(0.95)


def sandwich_factor(clusters: Ints, weights: Floats, used: float = 0.0) -> float:
    """What a clustered variance is multiplied by, so that its normal 95% interval is Student's.

    Clusters of unequal weight count as fewer, and covariates have `used` some up.
    """
    sizes = np.bincount(clusters, weights)
    count = max(float(sizes.sum() ** 2 / (sizes @ sizes)), 2.0)
    freedom = max(count - 1 - used, 1.0)
    return count / freedom * student_ratio(freedom) ** 2


def warn_of_few_clusters(clusters: Ints | None, notes: Notes) -> None:
    if clusters is not None and (count := int(np.count_nonzero(np.bincount(clusters)))) < FEW_CLUSTERS:
        notes.warn(Text("With only {count} clusters, intervals are wide and rough.", count=count))

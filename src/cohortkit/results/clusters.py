"""Uncertainty from few clusters, where a sandwich or a bootstrap is too narrow, and noisy."""

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.compute.linalg import weighted_gram
from cohortkit.errors import InputError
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


def clusters_used_up(z: Floats, weights: Floats, clusters: Ints) -> float:
    """A centred column of `z` uses up a cluster as far as it is constant in them. Some must be left."""
    sizes = np.bincount(clusters, weights)
    sums = np.array([np.bincount(clusters, weights * column) for column in z.T]).reshape(-1, len(sizes))
    between = (sums / np.maximum(sizes, 1e-300)) @ sums.T
    used = float(np.trace(np.linalg.lstsq(weighted_gram(z, weights), between, rcond=None)[0]))
    if (present := np.count_nonzero(sizes)) < 2:
        raise InputError("All rows are in one cluster, so their uncertainty cannot be estimated.")
    if present - 1 - used < 0.5:
        raise InputError(
            f"The covariates tell the {present} clusters apart, so their uncertainty cannot be estimated. "
            "Leave out cluster, or the terms that are constant within a cluster."
        )
    return used


def few_clusters_factor(z: Floats, weights: Floats, clusters: Ints) -> float:
    """`sandwich_factor` for a regression on `z`."""
    return sandwich_factor(clusters, weights, clusters_used_up(z, weights, clusters))


def warn_of_few_clusters(clusters: Ints | None, notes: Notes) -> None:
    if clusters is not None and (count := int(np.count_nonzero(np.bincount(clusters)))) < FEW_CLUSTERS:
        notes.warn(Text("With only {count} clusters, intervals are wide and rough.", count=count))

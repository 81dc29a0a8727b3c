"""A fitted mixture applied to rows: its likelihood, posterior and classification tables."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats
from cohortkit.errors import FitError
from cohortkit.profiles._kernels_em import expect
from cohortkit.profiles._layout import Indicators, Sample, arrange, workspace
from cohortkit.profiles._structure import Mixture, Structure


@dataclass(frozen=True)
class Estimate:
    """A maximum, and how well it tells its classes apart."""

    mixture: Mixture
    log_likelihood: float  # a `Fit` has it in the indicators' own units
    entropy_sum: float
    table: Floats  # weighted posterior of each true class (rows) among those assigned to each class (columns)
    assigned: Floats

    @property
    def errors(self) -> Floats:
        """P(assigned class | true class), with the true class in rows."""
        return np.asarray(self.table / self.table.sum(axis=1, keepdims=True))

    def bch_weights(self) -> Floats:
        """The weight in each true class of those assigned to each (rows). Some are negative, and must be."""
        if np.linalg.cond(self.errors) > 1e3:
            raise FitError(
                "The profiles are too alike to correct for wrong assignments: their error matrix is nearly "
                "singular. Choose fewer classes."
            )
        return np.asarray(np.linalg.inv(self.errors), dtype=float)

    @property
    def average_posteriors(self) -> Floats:
        """The mean posterior of those assigned to each class (rows); NaN if nobody is."""
        return np.asarray(self.table.T / np.where(self.assigned > 0, self.assigned, np.nan)[:, None])

    @property
    def entropy(self) -> float:
        classes = self.mixture.classes
        return (
            float(1 - self.entropy_sum / (self.assigned.sum() * np.log(classes))) if classes > 1 else np.nan
        )


def evaluate(sample: Sample, mixture: Mixture) -> Estimate:
    classes = mixture.classes
    table = np.zeros((classes + 2, classes))
    log_likelihood = expect(sample, workspace(sample, classes), mixture.packed(), table, np.zeros((0, 0)))
    return Estimate(mixture, log_likelihood, max(table[-1, 0], 0.0), table[:classes], table[classes])


def posterior(data: Indicators, structure: Structure, mixture: Mixture) -> Floats:
    """P(class | indicators), with a subject on each row."""
    sample, order = arrange(replace(data, weights=np.ones(data.rows)), structure)
    shares = np.empty((mixture.classes, data.rows))
    expect(sample, workspace(sample, mixture.classes), mixture.packed(), np.zeros((0, 0)), shares)
    return shares.T if order is None else shares.T[np.argsort(order)]

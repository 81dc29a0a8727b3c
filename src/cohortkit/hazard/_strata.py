"""Turnbull's estimate in each of a few groups, answering as one model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError
from cohortkit.hazard._classic import Kind, StepFit, fit_classic
from cohortkit.hazard._intervals import Intervals
from cohortkit.text import Text

MAX_STRATA = 20


@dataclass(frozen=True)
class Strata:
    """A fit for each distinct row of covariates. Any other row has curves of NaN."""

    patterns: Floats
    fits: tuple[StepFit, ...]

    @property
    def log_likelihood(self) -> float:
        return sum(fit.log_likelihood for fit in self.fits)

    @property
    def n_parameters(self) -> int:
        return sum(fit.n_parameters for fit in self.fits)

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.fits)

    @property
    def cautions(self) -> tuple[Text, ...]:
        return tuple(caution for fit in self.fits for caution in fit.cautions)

    def smoothed(self) -> Self:
        return replace(self, fits=tuple(fit.smoothed() for fit in self.fits))

    def curve(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        values = np.full((len(x), times.shape[-1]), np.nan)
        for fit, own in self._members(x):
            values[own] = fit.curve(kind, x[own, :0], times[own] if times.ndim == 2 else times)
        return values

    def log_variance(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        values = np.full((len(x), len(times)), np.nan)
        for fit, own in self._members(x):
            values[own] = fit.log_variance(kind, x[own, :0], times)
        return values

    def loadings(self, kind: Kind, x: Floats, times: Floats, weights: Floats) -> Floats:
        return np.hstack(
            [fit.loadings(kind, x[own, :0], times, weights[own]) for fit, own in self._members(x)]
        )

    def _members(self, x: Floats) -> Iterator[tuple[StepFit, Bools]]:
        for fit, pattern in zip(self.fits, self.patterns, strict=True):
            yield fit, np.isclose(x, pattern, rtol=1e-12, atol=0).all(axis=1)


def fit_strata(rows: Intervals, x: Floats, clusters: Ints | None, start: float) -> Strata:
    """Fit each combination of the covariates' values on its own rows."""
    groups = pd.DataFrame(x).groupby(list(range(x.shape[1])))
    if groups.ngroups > MAX_STRATA:
        raise InputError(
            f"Turnbull's estimate is made for each combination of the covariates, and there are "
            f"{groups.ngroups:,}; the limit is {MAX_STRATA}. Write ~ 1 or ~ group, or use the cox model."
        )
    members, fits = list(groups.indices.values()), []
    for own in members:
        own_clusters = None if clusters is None else clusters[own]
        fit = fit_classic("turnbull", rows.take(own), x[own, :0], [], own_clusters, start=start)
        assert isinstance(fit, StepFit)
        fits.append(fit)
    return Strata(x[[own[0] for own in members]], tuple(fits))

"""A fitted exponential, Weibull, log-normal or log-logistic model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortkit.compute import Floats
from cohortkit.hazard._classic._curves import DeltaCurves, Kind, Linearised, coefficient_table
from cohortkit.hazard._classic._parametric_kernels import GUMBEL, LOGISTIC, NORMAL, tails
from cohortkit.text import Text

FAMILIES = {"exponential": GUMBEL, "weibull": GUMBEL, "lognormal": NORMAL, "loglogistic": LOGISTIC}


@dataclass(frozen=True)
class ParametricFit(DeltaCurves):
    """log T = mu + x gamma + sigma W.

    Attributes
    ----------
    estimate, root
        mu, gamma and, but for the exponential model, log sigma; `root @ root.T` is their covariance.
    runaway
        The sign of each of those that is infinite at the maximum, and else 0.
    """

    model: str
    estimate: Floats
    root: Floats
    runaway: Floats
    log_likelihood: float
    n_parameters: int
    converged: bool
    cautions: tuple[Text, ...]

    @property
    def sigma(self) -> float:
        return float(np.exp(self.estimate[-1])) if self._has_sigma else 1.0

    def coefficients(self, names: Sequence[str]) -> pd.DataFrame:
        """The intercept, the log time ratios and log sigma."""
        terms = ["(Intercept)", *names, "log(sigma)"][: len(self.estimate)]
        return coefficient_table(terms, self.estimate, self.root, self.runaway)

    def hazard_ratios(self, names: Sequence[str]) -> pd.DataFrame | None:
        """Log hazard ratios, if the model has constant ones."""
        if FAMILIES[self.model] != GUMBEL:
            return None
        gamma = self.estimate[self._slopes]
        root = (np.outer(gamma, self._sigma_root) - self.root[self._slopes]) / self.sigma
        return coefficient_table(names, -gamma / self.sigma, root, -self.runaway[self._slopes])

    def curve(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self._evaluate(kind, x, times)[0]

    def _linearise(self, kind: Kind, x: Floats, times: Floats) -> Linearised:
        value, by_z, z = self._evaluate(kind, x, times)
        by_log_sigma = -by_z * z - (value if kind == "hazard" else 0.0)
        by_location = -by_z / self.sigma
        by_time = [(by_location, self.root[:1]), (by_log_sigma, self._sigma_root[None])]
        return Linearised(value, x, by_location, self.root[self._slopes], by_time)

    @property
    def _has_sigma(self) -> bool:
        return self.model != "exponential"

    @property
    def _slopes(self) -> slice:
        return slice(1, len(self.estimate) - self._has_sigma)

    @property
    def _sigma_root(self) -> Floats:
        return np.asarray(self.root[-1] * self._has_sigma)

    def _evaluate(self, kind: Kind, x: Floats, times: Floats) -> tuple[Floats, Floats, Floats]:
        """The curve, its derivative in z, and z."""
        if kind == "hazard" and not self._has_sigma:
            times = np.ones_like(times)  # constant, and so also defined at time 0
        z = (np.log(times) - (self.estimate[0] + x @ self.estimate[self._slopes])[:, None]) / self.sigma
        cumulative, hazard, slope = tails(FAMILIES[self.model], z.ravel()).reshape(3, *z.shape)
        if kind == "cumulative":
            return cumulative, hazard, z
        at_zero = np.inf if self.sigma > 1 and self.model != "lognormal" else 0.0
        rate = np.where(times > 0, hazard / (self.sigma * times), at_zero)
        return rate, rate * slope, z

"""Curves and their delta-method uncertainty, for models in which covariates act through one predictor."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats

Kind: TypeAlias = Literal["cumulative", "hazard"]


@dataclass(frozen=True)
class Linearised:
    """A curve of rows x times whose error is linear in independent standard normal variables.

    At row i and time t, the error's loadings are ``by_predictor[i, t] * (x[i] @ coefficient_root)`` plus,
    for each pair (slope, root) in `by_time`, ``slope[i, t] * root[t]``.
    """

    value: Floats
    x: Floats
    by_predictor: Floats
    coefficient_root: Floats
    by_time: Sequence[tuple[Floats, Floats]]


class DeltaCurves(ABC):
    """What every classical fit answers about its cumulative hazard and its hazard."""

    @abstractmethod
    def curve(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        """The curve for each row of `x`, at shared times or at each row's own."""

    @abstractmethod
    def _linearise(self, kind: Kind, x: Floats, times: Floats) -> Linearised: ...

    def log_variance(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        """The variance of the curve's logarithm; NaN where the curve is zero or infinite."""
        with np.errstate(all="ignore"):
            line = self._linearise(kind, x, times)
            root = line.coefficient_root
            by_predictor = line.by_predictor / line.value
            by_time = [(slope / line.value, time_root) for slope, time_root in line.by_time]
            variance = by_predictor**2 * np.vecdot(line.x @ (root @ root.T), line.x)[:, None]
            for slope, time_root in by_time:
                variance += 2 * slope * by_predictor * (line.x @ (root @ time_root.T))
                for other_slope, other_root in by_time:
                    variance += slope * other_slope * np.vecdot(time_root, other_root)
        return np.where(_is_regular(line.value), np.maximum(variance, 0.0), np.nan)

    def loadings(self, kind: Kind, x: Floats, times: Floats, weights: Floats) -> Floats:
        """The error of the weighted sum over rows, as times x independent standard normal variables."""
        with np.errstate(all="ignore"):
            line = self._linearise(kind, x, times)
            regular = _is_regular(line.value)
            total: Floats = (
                np.where(regular, weights * line.by_predictor, 0.0).T @ line.x @ line.coefficient_root
            )
            for slope, time_root in line.by_time:
                total += np.where(regular, weights * slope, 0.0).sum(axis=0)[:, None] * time_root
        return total


def _is_regular(value: Floats) -> Bools:
    return (value > 0) & (value < np.inf)


def coefficient_table(terms: Sequence[str], estimate: Floats, root: Floats, runaway: Floats) -> pd.DataFrame:
    """Estimates and standard errors. `runaway` is the sign of each infinite coefficient, and else 0."""
    infinite = runaway != 0
    return pd.DataFrame(
        {
            "term": list(terms),
            "estimate": np.where(infinite, np.copysign(np.inf, runaway), estimate),
            "std_error": np.where(infinite, np.nan, np.linalg.norm(root, axis=1)),
        }
    )

"""What a learner hands back: predictors, which are saved, and out-of-fold predictions, which are not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortkit.clock._engine.age_scale import YEARS_PER_UNIT, to_years
from cohortkit.compute import Floats, Ints


@dataclass(frozen=True)
class Linear:
    """`intercept + coefficients @ z`, where z holds the standardised probes at positions `probes`."""

    probes: Ints
    coefficients: Floats
    intercept: float
    log_linear: bool = False

    def years(self, score: Floats) -> Floats:
        return to_years(score) if self.log_linear else score

    @property
    def importance(self) -> Floats:
        """Adult years per standard deviation of each probe."""
        return self.coefficients * (YEARS_PER_UNIT if self.log_linear else 1)


@dataclass(frozen=True)
class Nonlinear:
    """Any other predictor, as plain arrays that `_stages.learners.predict` reads according to `kind`."""

    kind: str
    probes: Ints
    importance: Floats
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class Tuning:
    """The inner-fold error along a grid of penalties, and the position chosen."""

    penalties: Floats
    errors: Floats
    best: int
    converged: bool = True
    out_of_memory: bool = False


@dataclass(frozen=True)
class Member:
    """One learner, refitted on a whole training set, with each sample's prediction from the other folds."""

    name: str
    out_of_fold: Floats
    linear: Linear | None = None
    nonlinear: Nonlinear | None = None
    tuning: Tuning | None = None
    fold_linears: tuple[Linear, ...] = ()

    @property
    def predictor(self) -> Linear | Nonlinear:
        predictor = self.linear or self.nonlinear
        assert predictor is not None
        return predictor


@dataclass(frozen=True)
class Blend:
    """How members are combined: by `weights`, or by a second-level learner of their predictions in years."""

    weights: Floats
    out_of_fold: Floats
    second_level: Nonlinear | None = None


def mean_linear(models: Sequence[Linear]) -> Linear:
    """The model whose score is the mean of theirs."""
    probes, places = np.unique(np.concatenate([model.probes for model in models]), return_inverse=True)
    totals = np.bincount(places, np.concatenate([model.coefficients for model in models]), len(probes))
    intercept = float(np.mean([model.intercept for model in models]))
    return Linear(probes, totals / len(models), intercept, models[0].log_linear)

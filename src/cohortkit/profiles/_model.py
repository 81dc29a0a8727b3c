"""What a saved profile model holds. Field names, here and in the classes used, are the file format."""

from dataclasses import dataclass
from math import prod

import numpy as np

from cohortkit.compute import Floats
from cohortkit.profiles._bootstrap import BootstrapTest
from cohortkit.profiles._covariates import Logit
from cohortkit.profiles._estimate import Estimate
from cohortkit.profiles._inference import Uncertainty
from cohortkit.profiles._outcomes import ClassMeans
from cohortkit.profiles._sequence import Tally
from cohortkit.profiles._structure import Mixture, Structure
from cohortkit.profiles._vlmr import Vlmr
from cohortkit.results.classification import Classification


@dataclass(frozen=True)
class Measurement:
    """The indicators, and how their columns become numbers."""

    continuous: tuple[str, ...]
    centres: Floats
    scales: Floats
    distinct: tuple[int, ...]  # how many values each takes, counted only as far as matters
    categorical: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    bounds: Floats | None = None  # on the standardised variances

    @property
    def names(self) -> tuple[str, ...]:
        return self.continuous + self.categorical

    @property
    def level_counts(self) -> list[int]:
        return [len(levels) for levels in self.levels]

    def can_identify(self, parameters: int) -> bool:
        """Categorical items alone support fewer parameters than their table has cells."""
        return bool(self.continuous) or parameters < prod(self.level_counts)

    @property
    def telling_categories(self) -> list[bool]:
        """Which of `categories` to show: the first of two levels only mirrors the second."""
        return [len(levels) > 2 or level == 1 for levels in self.levels for level in range(len(levels))]

    @property
    def categories(self) -> list[tuple[str, str]]:
        return [
            (name, level)
            for name, levels in zip(self.categorical, self.levels, strict=True)
            for level in levels
        ]


@dataclass(frozen=True)
class Inference:
    """Either is None where a model is not identified at its solution, or there is no smaller one."""

    uncertainty: Uncertainty | None = None
    vlmr: Vlmr | None = None


@dataclass(frozen=True)
class Fit:
    """A row of the comparison table."""

    structure: Structure
    classes: int
    parameters: int
    tally: Tally
    estimate: Estimate | None
    bootstrap: BootstrapTest | None = None
    inference: Inference | None = None  # computed on first use


@dataclass(frozen=True)
class CovariateFit:
    method: str
    terms: tuple[str, ...]
    sources: tuple[str, ...]  # the covariate that each term belongs to
    logit: Logit
    mixture: Mixture | None = None  # the profiles as the one-step model refits them


@dataclass(frozen=True)
class OutcomeFit:
    method: str
    name: str
    levels: tuple[str, ...]  # empty for a number
    means: ClassMeans


@dataclass(frozen=True)
class ProfilesModel:
    """Every fitted model, and the analyses that rest on the chosen one."""

    measurement: Measurement
    n: float
    fits: tuple[Fit, ...]
    chosen: int
    classification: Classification
    covariates: CovariateFit | None = None
    outcomes: tuple[OutcomeFit, ...] = ()

    @property
    def fit(self) -> Fit:
        return self.fits[self.chosen]

    @property
    def estimate(self) -> Estimate:
        assert self.fit.estimate is not None  # only an admissible fit can be chosen
        return self.fit.estimate

    @property
    def labels(self) -> list[int] | list[str]:
        """The values of the `profile` column: numbers from 1, until the profiles are named."""
        numbers = list(range(1, self.fit.classes + 1))
        names = list(self.classification.names)
        return numbers if names == [str(number) for number in numbers] else names


def criteria(fit: Fit, n: float) -> dict[str, float]:
    """Information criteria; smaller is better for each."""
    deviance, fuzziness = (
        (-2 * fit.estimate.log_likelihood, 2 * fit.estimate.entropy_sum) if fit.estimate else (np.nan,) * 2
    )
    count = fit.parameters
    bic = deviance + count * np.log(n)
    return {
        "aic": deviance + 2 * count,
        "bic": bic,
        "sabic": deviance + count * np.log((n + 2) / 24),
        "caic": bic + count,
        "icl": bic + fuzziness,
        "awe": deviance + fuzziness + 2 * count * (1.5 + np.log(n)),
    }


def lowest_bic(fits: tuple[Fit, ...], n: float, among: list[int]) -> int | None:
    """The position of the admissible fit with the lowest BIC; of equals, the first."""
    bics = {index: criteria(fits[index], n)["bic"] for index in among if fits[index].estimate}
    return next((index for index, bic in bics.items() if bic < min(bics.values()) + 1e-4), None)

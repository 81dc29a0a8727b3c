"""The checked arrays that training and validation work on, and the choices that they share."""

from dataclasses import dataclass, field

import numpy as np

from cohortkit.clock._clocks.age import prepare
from cohortkit.clock._data import Matrix
from cohortkit.clock._engine.folds import codes, make_folds
from cohortkit.clock._engine.training import DEFAULT_MEMORY, Training, usual_folds
from cohortkit.clock._resume import Checkpoints
from cohortkit.clock._stages.recipe import Recipe
from cohortkit.compute import Bools, Floats, Ints, stream
from cohortkit.errors import InputError


@dataclass(frozen=True, eq=False)
class Cohort:
    """A value for each column of `matrix`.

    Attributes
    ----------
    trainable
        The samples that the age model may learn from.
    donors, strata
        Codes that keep samples in one fold, and that folds are balanced on.
    inner_labels
        The user's own inner folds, if any.
    outcomes
        By disease: 1 for a case, 0 for a control and NaN for neither.
    covariates
        The rows that enter disease models unpenalised.
    """

    matrix: Matrix
    ages: Floats
    trainable: Bools
    donors: Ints
    strata: Ints | None = None
    inner_labels: Ints | None = None
    outcomes: dict[str, Floats] = field(default_factory=dict)
    covariates: Floats | None = None

    def outside(self, held: Bools) -> Bools:
        """The samples whose donors have none among `held`. Given folds, or studies, may split a donor."""
        return ~np.isin(self.donors, self.donors[held])

    def folds(self, chosen: Ints, count: int, rng: np.random.Generator) -> Ints:
        """Balanced folds of the chosen samples."""
        strata = None if self.strata is None else self.strata[chosen]
        ages = np.nan_to_num(self.ages[chosen])
        return make_folds(ages, count, rng, groups=self.donors[chosen], strata=strata)


@dataclass(frozen=True)
class Plan:
    """How each clock of a run is trained. `memory` is the bytes left for one clock's work."""

    recipe: Recipe = field(default_factory=Recipe)
    confidence: float = 0.9
    scaled: bool = False
    inner_folds: int | None = None
    memory: int = DEFAULT_MEMORY
    seed: int = 0
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def training(self, cohort: Cohort, allowed: Bools, key: int) -> Training:
        """The training set of the allowed samples. `key` picks its random stream."""
        chosen, rng = np.flatnonzero(allowed), stream(self.seed, 1, key)
        donors = len(np.unique(cohort.donors[chosen]))
        if donors < 4:
            raise InputError(f"A training set has only {donors} donors; use more folds or more samples.")
        if cohort.inner_labels is None:
            count = self.inner_folds or usual_folds(len(chosen))
            folds = cohort.folds(chosen, min(count, donors), rng)
        elif not (folds := codes(cohort.inner_labels[chosen], len(chosen))).any():
            raise InputError("The inner_folds column must have at least two values within each training set.")
        matrix, seed = cohort.matrix.select(samples=chosen), int(rng.integers(2**31))
        return prepare(matrix, cohort.ages[chosen], folds, self.recipe, memory=self.memory, seed=seed)

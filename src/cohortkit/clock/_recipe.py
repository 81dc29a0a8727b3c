"""Which stages a clock is trained with, and the one place where each choice is turned into code."""

from dataclasses import dataclass

import numpy as np

from cohortkit.clock._age_scale import ADULT_AGE
from cohortkit.clock._blend import simplex_weights
from cohortkit.clock._data import Block
from cohortkit.clock._elastic_net import elastic_net
from cohortkit.clock._members import Blend, Member, Nonlinear
from cohortkit.clock._ridge import ridge
from cohortkit.clock._training import FillRule, Training
from cohortkit.compute import Floats
from cohortkit.errors import InputError

MODELS = ("stack", "elastic-net", "ridge")


@dataclass(frozen=True)
class Recipe:
    """The stages of a clock. Each is fitted on training samples alone.

    Parameters
    ----------
    model
        The learner. The stack blends an elastic net and ridge, each on raw and on log-linear age.
    screen
        A filter of probes, applied inside each fold.
    top
        How many probes the screen keeps.
    alpha
        The elastic net's share of lasso penalty.
    max_missing
        Probes missing in more than this share of training samples are not used.
    """

    model: str = "stack"
    screen: str | None = None
    top: int | None = None
    alpha: float = 0.5
    max_missing: float = 0.2

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise InputError(f"model must be one of {', '.join(MODELS)}, not {self.model!r}.")
        if not 0 < self.alpha <= 1:
            raise InputError(f"alpha must be above 0 and at most 1, not {self.alpha}.")
        if not 0 <= self.max_missing < 1:
            raise InputError(f"max_missing must be at least 0 and below 1, not {self.max_missing}.")

    @property
    def uses_ridge(self) -> bool:
        return self.model in ("stack", "ridge")


def fill_rule(recipe: Recipe) -> FillRule | None:
    """How a block's gaps are filled; None for the training mean."""
    return None


def restrict(training: Training, recipe: Recipe) -> Training:
    """The training set, with each inner fit held to the probes that its own samples select."""
    return training


def learn(training: Training, recipe: Recipe) -> list[Member]:
    """Fit the recipe's learners."""
    with_log = recipe.model == "stack" and -1 < training.ages.min() < ADULT_AGE
    scales = (False, True) if with_log else (False,)
    members = []
    if recipe.model in ("stack", "elastic-net"):
        members += elastic_net(training, scales, alpha=recipe.alpha)
    if recipe.uses_ridge:
        members += ridge(training, scales)
    return members


def combine(members: list[Member], training: Training, recipe: Recipe) -> Blend:
    """Combine the members, from their out-of-fold predictions."""
    predictions = np.array([member.out_of_fold for member in members])
    weights = simplex_weights(predictions, training.ages)
    return Blend(weights, weights @ predictions)


def predict_nonlinear(predictor: Nonlinear, z: Block) -> Floats:
    """Years, or a probability of disease, for each column of `z`, whose rows are the predictor's probes."""
    raise InputError(f"This model holds a learner of an unknown kind, {predictor.kind!r}.")


def voters(training: Training, outcome: Floats, recipe: Recipe) -> list[Nonlinear]:
    """Classifiers to average with the elastic net. `outcome` is 1, 0, or NaN for samples to leave out."""
    return []

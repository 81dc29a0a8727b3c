"""Which stages a clock is trained with, and the one place where each choice is turned into code."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np

from cohortkit.clock._data.ids import MAX_PROBES
from cohortkit.clock._engine.elastic_net import elastic_net
from cohortkit.clock._engine.members import Blend, Member, Nonlinear
from cohortkit.clock._engine.ridge import ridge
from cohortkit.clock._engine.training import FillRule, Training
from cohortkit.clock._stages.components import Shrinkage, component_members
from cohortkit.clock._stages.fills import medians
from cohortkit.clock._stages.learners import Learner, member, voter
from cohortkit.clock._stages.screens import Screen, screened
from cohortkit.clock._stages.selection import Selector, selected
from cohortkit.clock._stages.stacking import simplex_weights, stacked
from cohortkit.compute import Floats
from cohortkit.errors import InputError, as_list, check_choice, check_count, check_share, require_extra

LearnerName = Literal["elastic-net", "ridge", "catboost", "mlp", "mlp-ridge", "autoencoder"]
Model = Literal["stack", "average", LearnerName]
SecondLevel = Literal["simplex", LearnerName]
Voter = Literal["catboost", "mlp"]

_LINEAR: tuple[Shrinkage, ...] = get_args(Shrinkage)
_EXTRAS = {"catboost": ("catboost", "boost")} | dict.fromkeys(
    ("mlp", "mlp-ridge", "autoencoder"), ("optax", "neural")
)
_COMPONENTS = 50
# From this age on, the log-linear scale is within a tenth of a year of a straight line.
_CHILDHOOD_ENDS = 18


@dataclass(frozen=True)
class Recipe:
    """The stages of a clock. Each is fitted on training samples alone.

    Parameters
    ----------
    model
        One learner, or a stack or plain average of several. mlp-ridge is ridge on the network's last
        hidden layer. Trees and networks get the 1,000 probes most correlated with age, unless screened.
    screen
        A filter of probes, applied inside each fold. mutual-information uses 8 x 8 bins, and the far slower
        neighbour-information three nearest neighbours.
    top
        How many probes the screen keeps; 10,000 unless a threshold is given.
    threshold
        The score that a probe must exceed: variance, absolute r or nats. For the F-test, the p-value
        that it must stay below.
    fdr
        Take the F-test's threshold as a false discovery rate (Benjamini-Hochberg).
    select
        A second selection, of the probes that this model relies on.
    keep
        At most how many probes the second selection keeps.
    pca
        Learn from principal components of the probes.
    components
        How many; by default all for the elastic net and ridge, and up to 50 for other learners.
    fill
        The training value that gaps are given.
    learners
        The members of a stack or average. In a stack, the linear ones also enter on log-linear age.
    second_level
        What combines a stack. simplex means non-negative weights that sum to 1.
    bagging
        Use the mean of the inner folds' models rather than a refit to all samples.
    voting
        Classifiers whose probabilities of disease are averaged with the elastic net's.
    alpha
        The elastic net's share of lasso penalty.
    trees
        The number of boosted trees.
    hidden
        The widths of a network's hidden layers.
    epochs
        The most passes over the samples that a network may take.
    max_missing
        Probes missing in more than this share of training samples are not used.
    """

    model: Model = "stack"
    screen: Screen | None = None
    top: int | None = None
    threshold: float | None = None
    fdr: bool = False
    select: Selector | None = None
    keep: int | None = None
    pca: bool = False
    components: int | None = None
    fill: Literal["mean", "median"] = "mean"
    learners: tuple[LearnerName, ...] = _LINEAR
    second_level: SecondLevel = "simplex"
    bagging: bool = False
    voting: tuple[Voter, ...] = ()
    alpha: float = 0.5
    trees: int = 300
    hidden: tuple[int, ...] = (500, 100)
    epochs: int = 200
    max_missing: float = 0.2

    def __post_init__(self) -> None:
        for name in ("learners", "voting", "hidden"):
            object.__setattr__(self, name, tuple(as_list(getattr(self, name))))
        self._check_values()
        self._check_combinations()
        for stage in {*self.members, *self.voting, self.second_level, self.select} & _EXTRAS.keys():
            require_extra(*_EXTRAS[str(stage)])

    @property
    def members(self) -> tuple[LearnerName, ...]:
        if self.model == "stack" or self.model == "average":
            return tuple(dict.fromkeys(self.learners))
        return (self.model,)

    @property
    def uses_ridge(self) -> bool:
        """Whether the samples' Gram matrix is needed."""
        return "ridge" in self.members or (self.pca and "elastic-net" in self.members)

    def learner(self, name: str, samples: int) -> Learner:
        """A tree or network learner with this recipe's settings."""
        components = (self.components or min(_COMPONENTS, samples // 5 + 1)) if self.pca else None
        return Learner(name, self.trees, self.hidden, self.epochs, components)

    def _check_values(self) -> None:
        check_choice("model", self.model, get_args(Model))
        check_choice("screen", self.screen, (None, *get_args(Screen)))
        check_choice("select", self.select, (None, *get_args(Selector)))
        check_choice("fill", self.fill, ("mean", "median"))
        check_choice("second_level", self.second_level, get_args(SecondLevel))
        for learner in self.learners or (None,):
            check_choice("Each of learners", learner, get_args(LearnerName))
        for classifier in self.voting:
            check_choice("Each of voting", classifier, get_args(Voter))
        for name in ("top", "keep", "components"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1, MAX_PROBES)
        check_count("trees", self.trees, 1, 20_000)
        check_count("epochs", self.epochs, 1, 100_000)
        check_count("The number of hidden layers", len(self.hidden), 1, 10)
        for width in self.hidden:
            check_count("Each of hidden", width, 1, 5000)
        if self.threshold is not None and self.screen in ("pearson", "f-test"):
            check_share("threshold", self.threshold)
        if self.threshold is not None and not (isinstance(self.threshold, Real) and self.threshold >= 0):
            raise InputError(f"threshold must be a number of at least 0, not {self.threshold!r}.")
        if not 0 < self.alpha <= 1:
            raise InputError(f"alpha must be above 0 and at most 1, not {self.alpha}.")
        if not 0 <= self.max_missing < 1:
            raise InputError(f"max_missing must be at least 0 and below 1, not {self.max_missing}.")

    def _check_combinations(self) -> None:
        needs = {
            "top": (self.top, self.screen, "a screen"),
            "threshold": (self.threshold is not None, self.screen, "a screen"),
            "fdr": (
                self.fdr,
                self.screen == "f-test" and self.threshold,
                "the screen f-test and a threshold",
            ),
            "keep": (self.keep, self.select, "select"),
            "components": (self.components, self.pca, "pca"),
            "learners": (
                self.learners != _LINEAR,
                self.model in ("stack", "average"),
                "the model stack or average",
            ),
            "second_level": (self.second_level != "simplex", self.model == "stack", "the model stack"),
        }
        for option, (given, met, needed) in needs.items():
            if given and not met:
                raise InputError(f"The option {option} needs {needed}.")


def fill_rule(recipe: Recipe) -> FillRule | None:
    """How a block's gaps are filled; None for the training mean."""
    return medians if recipe.fill == "median" else None


def restrict(training: Training, recipe: Recipe) -> Training:
    """The training set, with each inner fit held to the probes that its own samples select."""
    if recipe.screen:
        training = training.with_eligible(
            screened(training, recipe.screen, recipe.top, recipe.threshold, recipe.fdr)
        )
    if recipe.select:
        training = training.with_eligible(
            selected(training, recipe.select, recipe.keep, recipe.alpha, recipe.trees)
        )
    return training


def learn(training: Training, recipe: Recipe) -> list[Member]:
    """Fit the recipe's learners. The linear ones come first, as they do in an ensemble."""
    with_log = recipe.model == "stack" and -1 < training.ages.min() < _CHILDHOOD_ENDS
    scales = (False, True) if with_log else (False,)
    linear = [name for name in _LINEAR if name in recipe.members]
    members = []
    if linear and recipe.pca:
        members += component_members(
            training, linear, scales, recipe.components, recipe.alpha, recipe.bagging
        )
    if "elastic-net" in linear and not recipe.pca:
        members += elastic_net(training, scales, alpha=recipe.alpha, bagged=recipe.bagging)
    if "ridge" in linear and not recipe.pca:
        members += ridge(training, scales, bagged=recipe.bagging)
    others = [recipe.learner(name, len(training.ages)) for name in recipe.members if name not in _LINEAR]
    return members + [member(training, learner, recipe.bagging) for learner in others]


def combine(members: list[Member], training: Training, recipe: Recipe) -> Blend:
    """Combine the members, from their out-of-fold predictions."""
    predictions = np.array([each.out_of_fold for each in members])
    if recipe.second_level != "simplex":
        return stacked(
            predictions, training, Learner(recipe.second_level, recipe.trees, (32,), recipe.epochs)
        )
    weights = np.full(len(members), 1 / len(members))
    if recipe.model == "stack":
        weights = simplex_weights(predictions, training.ages)
    return Blend(weights, weights @ predictions)


def voters(training: Training, outcome: Floats, recipe: Recipe) -> list[Nonlinear]:
    """Classifiers to average with the elastic net. `outcome` is 1, 0, or NaN for samples to leave out."""
    return [voter(training, outcome, recipe.learner(name, len(outcome))) for name in recipe.voting]

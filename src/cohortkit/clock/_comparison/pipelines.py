"""Ways to get from a training set to ages, each scored on the same outer folds."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.clock._clocks.age import apply_clock, train_clock
from cohortkit.clock._clocks.cohort import Cohort, Plan
from cohortkit.clock._data import Matrix
from cohortkit.clock._engine.training import Training
from cohortkit.clock._memory import folds_at_once
from cohortkit.clock._reporting.labels import stage
from cohortkit.clock._stages.components import Kernel, kernel_ages
from cohortkit.clock._stages.fills import Baseline, Masked, Prefilled
from cohortkit.clock._stages.learners import fit_each_fold, predict
from cohortkit.clock._stages.recipe import Recipe, restrict
from cohortkit.compute import Floats, Ints, parallel_map, stream
from cohortkit.text import Text


@dataclass(frozen=True)
class Pipeline:
    """A recipe, with the variations that only a comparison offers.

    Attributes
    ----------
    hidden_share
        The share of cells hidden at random, to give the fills something to do.
    donor_share
        The share of each training set's donors that is used.
    """

    recipe: Recipe
    kernel: Kernel | None = None
    baseline: Baseline | None = None
    hidden_share: float = 0.0
    donor_share: float = 1.0

    @property
    def label(self) -> Text:
        recipe = self.recipe
        stages: list[Text | str] = []
        if recipe.fill != "mean":
            stages.append(Text("gaps filled by {fill}", fill=stage(recipe.fill)))
        if recipe.screen:
            stages.append(_screen_label(recipe))
        if recipe.select:
            stages.append(Text("selected by {learner}", learner=stage(recipe.select)))
        if self.kernel or recipe.pca:
            stages.append(stage(self.kernel) if self.kernel else Text("PCA"))
        learner = stage(recipe.model)
        if recipe.learners != Recipe.learners:
            learner = Text(
                "{model} of {members}", model=learner, members=[stage(each) for each in recipe.members]
            )
        if recipe.second_level != "simplex":
            learner = Text("{model} under {learner}", model=learner, learner=stage(recipe.second_level))
        return Text(
            "{stages}", stages=[*stages, Text("bagged {model}", model=learner) if recipe.bagging else learner]
        )

    def ages(self, training: Training, new: Matrix) -> Floats:
        """Train, and predict the samples of `new`, which has the same probes."""
        recipe = self.recipe
        if self.kernel:
            return kernel_ages(
                restrict(training, recipe), new, self.kernel, "ridge", recipe.components, recipe.alpha
            )
        if recipe.model in ("stack", "average", "elastic-net", "ridge") or recipe.bagging:
            return apply_clock(train_clock(training, recipe).clock, new).predicted
        # A lone tree or network needs its inner fits only for the interval, which is not compared.
        eligible = restrict(training, recipe).eligible
        whole = replace(
            training,
            folds=np.full(len(training.ages), -1),
            eligible=None if eligible is None else eligible[-1:],
        )
        (model,) = fit_each_fold(whole, recipe.learner(recipe.model, len(whole.ages)), "")
        return predict(model, training.on(new).take(model.probes))


def _screen_label(recipe: Recipe) -> Text:
    score = stage(str(recipe.screen))
    if recipe.threshold is not None:
        return Text("screened by {score} at {threshold:g}", score=score, threshold=recipe.threshold)
    if recipe.top:
        return Text("top {count:,} by {score}", count=recipe.top, score=score)
    return Text("screened by {score}", score=score)


def held_out_ages(
    cohort: Cohort, plan: Plan, folds: Ints, pipelines: list[Pipeline]
) -> dict[Pipeline, Floats]:
    """Each sample's age by each pipeline, trained without the sample's fold."""
    ages = {pipeline: np.full(len(folds), np.nan) for pipeline in pipelines}
    tasks = [(pipeline, fold) for pipeline in ages for fold in range(folds.max() + 1)]
    at_once = folds_at_once(cohort, plan.memory)
    shared = cohort, replace(plan, memory=plan.memory // at_once), folds
    answers = parallel_map(_hold_out, tasks, shared, label="Comparing", at_once=at_once)
    for (pipeline, fold), predicted in zip(tasks, answers, strict=True):
        ages[pipeline][folds == fold] = predicted
    return ages


def training_samples(
    cohort: Cohort, folds: Ints, fold: int, donor_share: float = 1.0, seed: int = 0
) -> np.ndarray:
    """The mask of the samples trained on. A smaller share of donors is part of every larger one."""
    allowed = cohort.trainable & cohort.outside(folds == fold)
    donors = stream(seed, 2, fold).permutation(np.unique(cohort.donors[allowed]))
    return allowed & np.isin(cohort.donors, donors[: max(4, round(donor_share * len(donors)))])


def _hold_out(shared: tuple[Cohort, Plan, Ints], task: tuple[Pipeline, int]) -> Floats:
    (cohort, plan, folds), (pipeline, fold) = shared, task
    matrix = (
        Masked(cohort.matrix, pipeline.hidden_share, plan.seed) if pipeline.hidden_share else cohort.matrix
    )
    if pipeline.baseline:
        matrix = Prefilled(matrix, pipeline.baseline)
    allowed = training_samples(cohort, folds, fold, pipeline.donor_share, plan.seed)
    training = replace(plan, recipe=pipeline.recipe).training(
        replace(cohort, matrix=matrix), allowed, fold + 1
    )
    return pipeline.ages(training, matrix.select(samples=np.flatnonzero(folds == fold)))

"""Models of present disease: one binomial elastic net per disease against controls."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from cohortkit.clock._clocks.cohort import Cohort, Plan
from cohortkit.clock._clocks.ensemble import Ensemble, assemble, read, with_core
from cohortkit.clock._data import Matrix
from cohortkit.clock._engine.binomial import binomial_paths
from cohortkit.clock._engine.members import Linear, Nonlinear
from cohortkit.clock._engine.path import Search
from cohortkit.clock._stages.recipe import fill_rule, voters
from cohortkit.compute import Bools, Floats
from cohortkit.errors import InputError

ANY_DISEASE = "any disease"
FEWEST_IN_CLASS = 10
# Below this share of the largest penalty the classes separate, and the probabilities become overconfident.
RISK_FLOOR = 0.01


@dataclass(frozen=True)
class RiskModel:
    """The ensemble's first predictor gives log odds, and any others probabilities, which are averaged.

    `adjustment` holds the coefficients of `risk_covariates`, if they entered; `prevalence` is the share of
    cases in training.
    """

    disease: str
    ensemble: Ensemble
    adjustment: Floats
    prevalence: float
    converged: bool = True


@dataclass(frozen=True)
class TrainedRisks:
    """The models, with each one's inner out-of-fold probability for every sample of the cohort it saw."""

    models: tuple[RiskModel, ...]
    out_of_fold: Floats


def risk_covariates(ages: Floats, sex: np.ndarray | None, sexes: tuple[str, ...]) -> Floats:
    """Rows for age and for each sex but the first, near unit scale; NaN for a blank or unknown value."""
    known = np.array([each in sexes for each in sex]) if sex is not None else np.zeros(len(ages), bool)
    return np.vstack(
        [(ages - 50) / 20, *(np.where(known, (sex == each) - 0.5, np.nan) for each in sexes[1:])]
    )


def train_risks(cohort: Cohort, plan: Plan, allowed: Bools, key: int) -> TrainedRisks:
    """Fit every disease of the cohort on the allowed samples."""
    outcomes = np.array(list(cohort.outcomes.values()))
    labelled = allowed & ~np.isnan(outcomes).all(axis=0)
    training = plan.training(cohort, labelled, key)
    outcomes = outcomes[:, labelled]
    for disease, outcome in zip(cohort.outcomes, outcomes, strict=True):
        if min(len(np.unique(training.folds[outcome == label])) for label in (0, 1)) < 2:
            raise InputError(
                f"The folds leave a training set too few cases or controls for {disease!r}; "
                'use other folds, or risk="none".'
            )
    covariates = None if cohort.covariates is None else cohort.covariates[:, labelled]
    search = Search(plan.recipe.alpha, floor=RISK_FLOOR, patience=15).thinned_for(training, step=0.7)
    paths = binomial_paths(training, outcomes, search, covariates)

    models, out_of_fold = [], np.full((len(paths), len(allowed)), np.nan)
    plain = fill_rule(plan.recipe) is not None
    for disease, outcome, path, row in zip(cohort.outcomes, outcomes, paths, out_of_fold, strict=True):
        best = path.solution
        predictors: list[Linear | Nonlinear] = [Linear(best.probes, best.coefficients, best.intercept)]
        predictors += voters(training, outcome, plan.recipe)
        weights = np.full(len(predictors), 1 / len(predictors))
        ensemble, probes = assemble(training, predictors, weights, plain_fill=plain)
        ensemble = with_core(ensemble, training, probes, sparse=len(predictors) == 1 and not plain)
        models.append(
            RiskModel(disease, ensemble, best.free, float(np.nanmean(outcome)), path.tuning.converged)
        )
        row[labelled] = expit(path.out_of_fold(path.best))
    return TrainedRisks(tuple(models), out_of_fold)


def apply_risk(
    model: RiskModel, matrix: Matrix, covariates: Floats | None, prevalence: float | None = None
) -> tuple[Floats, Floats]:
    """Each sample's probability of disease, and the lesser of its shares of probes and weight observed."""
    reading = read(model.ensemble, matrix)
    score = reading.outputs[0]
    if len(model.adjustment):
        score = score + (np.nan if covariates is None else model.adjustment @ covariates)
    chances = model.ensemble.weights @ np.vstack([expit(score), reading.outputs[1:]])
    if prevalence is not None:
        chances = expit(logit(chances) + logit(prevalence) - logit(model.prevalence))
    return chances, np.minimum(reading.probes_observed, reading.weight_observed)

"""Models of present disease: one binomial elastic net per disease against controls."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from cohortkit.clock._clocks.cohort import Cohort, Plan
from cohortkit.clock._clocks.ensemble import Ensemble, assemble, read, with_core
from cohortkit.clock._clocks.familiarity import SUMMARY_PROBES
from cohortkit.clock._data import Matrix
from cohortkit.clock._engine.binomial import FLOOR, binomial_paths, calibrated, deviance
from cohortkit.clock._engine.members import Linear
from cohortkit.clock._engine.path import Search, Solution
from cohortkit.clock._engine.training import Training
from cohortkit.clock._stages.recipe import Recipe, fill_rule, voters
from cohortkit.compute import Bools, Floats
from cohortkit.errors import InputError

ANY_DISEASE = "any disease"
FEWEST_IN_CLASS = 10


@dataclass(frozen=True)
class RiskModel:
    """The odds of the ensemble's linear predictors add up; that probability is averaged with any others'.

    `adjustment` holds each linear predictor's coefficients of `risk_covariates`, if they entered.
    `prevalence` is the share of cases in training.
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
    search = Search(plan.recipe.alpha, floor=FLOOR, patience=15).thinned_for(training, step=0.7)
    paths = binomial_paths(training, outcomes, search, covariates)

    singles = [calibrated(path, outcome, covariates) for path, outcome in zip(paths, outcomes, strict=True)]
    sums = [[solution] for solution in singles]
    if len(singles) > 1:
        sums[-1] = min(
            sums[-1],
            _each_disease(singles[:-1], outcomes),
            key=lambda each: deviance(outcomes[-1], _log_odds(each)),
        )
    models, out_of_fold = [], np.full((len(paths), len(allowed)), np.nan)
    for disease, outcome, parts, row in zip(cohort.outcomes, outcomes, sums, out_of_fold, strict=True):
        ensemble, free = (
            _ensemble(training, outcome, parts, plan.recipe),
            np.array([each.free for each in parts]),
        )
        converged = all(each.converged for each in parts)
        models.append(RiskModel(disease, ensemble, free, float(np.nanmean(outcome)), converged))
        row[labelled] = expit(_log_odds(parts))
    return TrainedRisks(tuple(models), out_of_fold)


def _each_disease(solutions: list[Solution], outcomes: Floats) -> list[Solution]:
    """The odds of any disease are the sum of each one's. Diseases too rare for a model add a constant.

    That beats one model of all cases where the diseases mark different probes. The last outcome is theirs.
    """
    rare = (outcomes[-1] == 1).sum() - (outcomes[:-1] == 1).sum()
    if not rare:
        return solutions
    first, constant = solutions[0], float(np.log(rare / (outcomes[-1] == 0).sum()))
    scores = np.full(len(first.scores), constant)
    return [*solutions, Solution(first.probes[:0], np.empty(0), constant, scores, 0 * first.free)]


def _log_odds(parts: list[Solution]) -> Floats:
    return np.asarray(logsumexp([part.scores for part in parts], axis=0))


def _ensemble(training: Training, outcome: Floats, parts: list[Solution], recipe: Recipe) -> Ensemble:
    linear = [Linear(part.probes, part.coefficients, part.intercept) for part in parts]
    others, plain = voters(training, outcome, recipe), fill_rule(recipe) is not None
    weights = np.full(len(linear) + len(others), 1 / (1 + len(others)))
    ensemble, probes = assemble(training, [*linear, *others], weights, plain_fill=plain)
    # With too many probes for their correlations to be kept, the observed terms stand in for the gaps.
    return (
        ensemble
        if plain or len(probes) > SUMMARY_PROBES
        else with_core(ensemble, training, probes, sparse=True)
    )


def apply_risk(
    model: RiskModel, matrix: Matrix, covariates: Floats | None, prevalence: float | None = None
) -> tuple[Floats, Bools]:
    """Each sample's probability of disease, and whether it has enough of the model's probes."""
    reading = read(model.ensemble, matrix)
    scores, others = np.split(reading.outputs, [len(model.ensemble.linear)])
    if model.adjustment.size:
        scores = scores + (np.nan if covariates is None else model.adjustment @ covariates)
    chances = np.mean([expit(logsumexp(scores, axis=0)), *others], axis=0)
    if prevalence is not None:
        chances = expit(logit(chances) + logit(prevalence) - logit(model.prevalence))
    return chances, reading.enough

"""Nested validation: the whole recipe is repeated without each fold, then applied to it like new data."""

from dataclasses import dataclass, fields, replace

import numpy as np

from cohortkit.clock._clocks.age import Ages, Trained, apply_clock, member_ages, train_clock
from cohortkit.clock._clocks.cohort import Cohort, Plan
from cohortkit.clock._clocks.ensemble import assemble, read
from cohortkit.clock._clocks.risk import apply_risk, train_risks
from cohortkit.clock._data import Matrix
from cohortkit.clock._engine.members import Nonlinear
from cohortkit.clock._engine.training import Training
from cohortkit.clock._memory import folds_at_once
from cohortkit.clock._stages.recipe import fill_rule
from cohortkit.compute import Floats, Ints, parallel_iterate

MEDIAN_AGE = "median age"


@dataclass(frozen=True)
class HeldOut:
    """Predictions from models that never saw the sample: the clock's, each member's, and each disease's."""

    ages: Ages
    members: dict[str, np.ndarray]
    risks: dict[str, np.ndarray]

    def member(self, name: str | None) -> Floats:
        """One member's ages, or for None the clock's."""
        if name is None:
            return self.ages.predicted
        # Where a training set has no child, a log-linear member equals the plain one and is not fitted.
        return self.members[name if name in self.members else name.removesuffix("-log")]


def cross_validate(cohort: Cohort, plan: Plan, folds: Ints, name: str = "folds") -> HeldOut:
    """Predict each sample from the other folds. One in fold -1 is left blank.

    `name` labels the progress bar and the checkpoints.
    """
    count, checkpoints = int(folds.max()) + 1, plan.checkpoints.of(folds)
    parts = [checkpoints.load(f"{name}-{fold}", HeldOut) for fold in range(count)]
    pending = [fold for fold, part in enumerate(parts) if part is None]
    at_once = folds_at_once(cohort, plan.memory)
    shared = cohort, replace(plan, memory=plan.memory // at_once), folds
    results = parallel_iterate(_hold_out, pending, shared, label=f"Holding out {name}", at_once=at_once)
    for fold, part in zip(pending, results, strict=True):
        checkpoints.keep(f"{name}-{fold}", part)
        parts[fold] = part
    return _joined([part for part in parts if part], folds)


def _hold_out(shared: tuple[Cohort, Plan, Ints], fold: int) -> HeldOut:
    cohort, plan, folds = shared
    held = np.flatnonzero(folds == fold)
    allowed = cohort.outside(folds == fold)
    matrix = cohort.matrix.select(samples=held)

    training = plan.training(cohort, allowed & cohort.trainable, fold + 1)
    trained = train_clock(training, plan.recipe, plan.confidence, plan.scaled)
    ages = apply_clock(trained.clock, matrix, plan.confidence)
    members = _by_member(trained, training, matrix, plan) if len(trained.members) > 1 else {}
    members[MEDIAN_AGE] = np.full(len(held), np.median(training.ages))
    del training, trained

    models = train_risks(cohort, plan, allowed, fold + 1).models if cohort.outcomes else ()
    covariates = None if cohort.covariates is None else cohort.covariates[:, held]
    return HeldOut(ages, members, {each.disease: apply_risk(each, matrix, covariates)[0] for each in models})


def _by_member(trained: Trained, training: Training, matrix: Matrix, plan: Plan) -> dict[str, Floats]:
    members = sorted(trained.members, key=lambda member: isinstance(member.predictor, Nonlinear))
    predictors, plain = [member.predictor for member in members], fill_rule(plan.recipe) is not None
    ensemble, _ = assemble(training, predictors, np.ones(len(members)), plain_fill=plain)
    years = member_ages(ensemble, read(ensemble, matrix).outputs)
    return {member.name: row for member, row in zip(members, years, strict=True)}


def _joined(parts: list[HeldOut], folds: Ints) -> HeldOut:
    order = np.argsort(folds, kind="stable")[(folds < 0).sum() :]

    def spread(pieces: list[np.ndarray]) -> np.ndarray:
        values = np.concatenate(pieces)
        whole = np.full(len(folds), "" if values.dtype.kind == "U" else np.nan, dtype=values.dtype)
        whole[order] = values
        return whole

    ages = Ages(*(spread([getattr(part.ages, each.name) for part in parts]) for each in fields(Ages)))
    # A fold without children has fewer members, so the fullest gives the order, with the baseline last.
    fullest_first = sorted(parts, key=lambda part: -len(part.members))
    members = {
        name: spread([part.member(name) for part in parts])
        for name in dict.fromkeys(name for part in fullest_first for name in part.members)
    }
    risks = {name: spread([part.risks[name] for part in parts]) for name in parts[0].risks}
    return HeldOut(ages, members, risks)

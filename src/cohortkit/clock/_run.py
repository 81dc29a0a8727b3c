"""The stages of a fit, in order: validate, train the final clock, and attach what validation learnt."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cohortkit.clock._clocks.age import Ages, Clock, Trained, apply_clock, finish_clock, train_clock
from cohortkit.clock._clocks.cohort import Cohort, Plan
from cohortkit.clock._clocks.intervals import Interval, Line
from cohortkit.clock._clocks.risk import TrainedRisks, train_risks
from cohortkit.clock._design import study_folds
from cohortkit.clock._engine.members import Blend
from cohortkit.clock._model import ClockModel, People, Subjects
from cohortkit.clock._reporting.verdicts import shown_ages
from cohortkit.clock._validation.acceleration import residual_from_controls
from cohortkit.clock._validation.evaluation import by_level, evaluate, member_table, risk_tables
from cohortkit.clock._validation.metrics import accuracy
from cohortkit.clock._validation.nested import MEDIAN_AGE, HeldOut, cross_validate
from cohortkit.clock._validation.replicates import probable_replicates
from cohortkit.compute import Bools, Floats, Ints, stream

_STUDIES_FOR_INTERVAL = 4


@dataclass(frozen=True)
class Final:
    """The clock of all training samples, and its best elastic net alone."""

    trained: Trained
    folds: Ints
    usable_probes: int
    sparse: Clock | None = None
    sparse_name: str | None = None


def run(
    cohort: Cohort, people: People, plan: Plan, folds: Ints | None, adjustment: Floats, *, force: bool
) -> tuple[ClockModel, Subjects]:
    """Fit everything. Without outer `folds`, samples are predicted from the inner ones."""
    replicates = probable_replicates(cohort.matrix, cohort.donors)
    final = plan.checkpoints.stage("clock", Final, lambda: _train_final(cohort, plan))
    risks = TrainedRisks((), np.empty(0))
    if cohort.outcomes:
        everyone = np.ones(len(cohort.ages), bool)
        risks = plan.checkpoints.stage("risks", TrainedRisks, lambda: train_risks(cohort, plan, everyone, 0))
    held = _inner_view(cohort, plan, final, risks) if folds is None else cross_validate(cohort, plan, folds)
    studies = None if folds is None else study_folds(people, cohort)
    by_study = (
        None if studies is None else cross_validate(replace(cohort, outcomes={}), plan, studies, "studies")
    )

    predicted, half_width = shown_ages(held.ages, force=force)
    scored = cohort.trainable & np.isfinite(predicted)
    scored = scored if scored.sum() >= cohort.trainable.sum() / 2 else cohort.trainable
    controls = _reference(people, scored)
    subjects = Subjects(
        people,
        held.ages,
        predicted,
        half_width,
        residual_from_controls(predicted, people.ages, controls, adjustment),
        np.isfinite(people.ages),
        scored,
        {disease: np.where(np.isnan(predicted), np.nan, chances) for disease, chances in held.risks.items()},
        cohort.outcomes,
        folds,
        replicates,
    )
    return _model(cohort, plan, final, risks, subjects, held, by_study), subjects


def _reference(people: People, scored: Bools) -> Bools:
    """Those whose ageing is taken as typical: the controls, unless the cohort has next to none."""
    controls = scored & people.controls
    return controls if controls.sum() >= 10 else scored


def _train_final(cohort: Cohort, plan: Plan) -> Final:
    training = plan.training(cohort, cohort.trainable, 0)
    trained = train_clock(training, plan.recipe, plan.confidence, plan.scaled)
    final = Final(trained, training.folds, int(training.usable.sum()))
    nets = [member for member in trained.members if member.name.startswith("elastic-net")]
    if not nets or len(trained.members) == 1:
        return final
    net = min(nets, key=lambda member: np.abs(member.out_of_fold - training.ages).mean())
    alone = Blend(np.ones(1), net.out_of_fold)
    sparse = finish_clock(training, plan.recipe, [net], alone, plan.confidence, plan.scaled)
    return replace(final, sparse=sparse.clock, sparse_name=net.name)


def _inner_view(cohort: Cohort, plan: Plan, final: Final, risks: TrainedRisks) -> HeldOut:
    """Inner out-of-fold predictions for the training samples, and the final clock's for the others."""
    trained, own = final.trained, cohort.trainable
    clock = trained.clock
    assert clock.thresholds is not None and clock.interval is not None
    applied = apply_clock(clock, cohort.matrix, plan.confidence)

    def merged(inner: np.ndarray, others: np.ndarray) -> np.ndarray:
        values = others.astype(np.result_type(inner, others))
        values[own] = inner
        return values

    distance, reason = clock.thresholds.judge(trained.familiarity, trained.blend.out_of_fold)
    predicted = merged(trained.blend.out_of_fold, applied.predicted)
    ages = Ages(
        predicted,
        clock.interval.half_width(predicted, plan.confidence),
        merged(distance, applied.distance),
        np.where(applied.enough_probes, merged(reason, applied.reason), applied.reason),
        applied.probes_observed,
        applied.weight_observed,
    )
    blank = np.full(len(own), np.nan)
    members = {
        each.name: merged(each.out_of_fold, blank) for each in trained.members if len(trained.members) > 1
    }
    members[MEDIAN_AGE] = np.full(len(own), np.median(cohort.ages[own]))
    return HeldOut(ages, members, dict(zip(cohort.outcomes, risks.out_of_fold, strict=True)))


def _model(
    cohort: Cohort,
    plan: Plan,
    final: Final,
    risks: TrainedRisks,
    subjects: Subjects,
    held: HeldOut,
    by_study: HeldOut | None,
) -> ClockModel:
    trained, people, name = final.trained, subjects.people, plan.recipe.model
    evaluation = evaluate("inner" if subjects.folds is None else "nested", subjects)
    weights = {
        member.name: float(w) for member, w in zip(trained.members, trained.blend.weights, strict=True)
    }
    evaluation = replace(
        evaluation,
        overall=evaluation.overall
        | {"probes_read": cohort.matrix.shape[0], "probes_usable": final.usable_probes},
        members=member_table(name, held.members, weights, subjects),
        studies=pd.DataFrame() if by_study is None else _study_table(by_study.ages, subjects),
    )
    if cohort.outcomes:
        everyone = np.arange(len(cohort.ages))
        folds = cohort.folds(everyone, 5, stream(plan.seed, 0)) if subjects.folds is None else subjects.folds
        table, calibration = risk_tables(subjects, folds)
        evaluation = replace(evaluation, risks=table, calibration=calibration)

    # A new sample comes from a new study, so enough studies make their errors the better guide.
    many = by_study is not None and len(evaluation.studies) - 1 >= _STUDIES_FOR_INTERVAL
    source, guide = ("studies", by_study) if many and by_study else (evaluation.kind, held)

    def completed(clock: Clock, member: str | None) -> Clock:
        errors_from, line_from = (each.member(member) for each in (guide, held))
        known, controls = subjects.scored & np.isfinite(errors_from), _reference(people, subjects.scored)
        return replace(
            clock,
            interval=Interval.of(
                errors_from[known], people.ages[known], plan.confidence, source, scaled=plan.scaled
            ),
            expected=Line.through(people.ages[controls], line_from[controls]),
        )

    ages = cohort.ages[cohort.trainable]
    return ClockModel(
        name,
        completed(trained.clock, None),
        plan.confidence,
        evaluation,
        {member.name: member.tuning for member in trained.members if member.tuning},
        risks.models,
        () if cohort.covariates is None else people.sexes,
        (float(ages.min()), float(ages.max())),
        sparse=final.sparse and completed(final.sparse, final.sparse_name),
        sparse_name=final.sparse_name,
    )


def _study_table(ages: Ages, subjects: Subjects) -> pd.DataFrame:
    """Accuracy with each study held out, then of them all."""
    people = subjects.people
    assert people.study is not None
    known = subjects.scored & np.isfinite(ages.predicted)
    table = by_level("study", people.study, ages.predicted, people, known)
    pooled = {
        "by": "all",
        "level": "all",
        **accuracy(ages.predicted[known], people.ages[known], people.donors[known]),
    }
    flagged = [(ages.reason != "")[known & (people.study == level)].mean() for level in table["level"]]
    table = pd.concat([table, pd.DataFrame([pooled])], ignore_index=True)
    return table.assign(unfamiliar=[*flagged, (ages.reason != "")[known].mean()])

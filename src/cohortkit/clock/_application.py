"""Applying a finished clock to new samples, and recalibrating it for their study."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from cohortkit.choices import ClockReference
from cohortkit.clock._clocks.age import Ages, Clock, apply_clock
from cohortkit.clock._clocks.ensemble import Ensemble, Panel
from cohortkit.clock._clocks.intervals import ADVISED_KNOWN_AGES, Interval, Line, recalibration
from cohortkit.clock._clocks.risk import ANY_DISEASE, apply_risk, risk_covariates
from cohortkit.clock._data import Matrix, MatrixSource, join_samples, open_matrix, parse_memory
from cohortkit.clock._data.samples import SHEET_OPTIONS
from cohortkit.clock._engine.members import Linear
from cohortkit.clock._model import ClockModel, Evaluation, People, Subjects
from cohortkit.clock._published import CoefficientTable
from cohortkit.clock._reporting.cautions import review_coverage, review_transfer
from cohortkit.clock._reporting.verdicts import shown_ages
from cohortkit.clock._validation.acceleration import (
    FEWEST_CONTROLS,
    adjustment_matrix,
    residual_from_controls,
)
from cohortkit.clock._validation.evaluation import evaluate, risk_tables
from cohortkit.compute import Floats, workers
from cohortkit.errors import InputError, as_list, check_choice, check_share
from cohortkit.results import Notes, Record
from cohortkit.tables import Data, Rows
from cohortkit.text import Text

_MATRIX_OPTIONS = ("scale", "orientation", "encoding")


def model_of_table(table: CoefficientTable) -> ClockModel:
    """A coefficient table as a clock of one member, with no training summary."""
    count, fills = len(table.probes), np.nan_to_num(table.reference, nan=0.5)
    panel = Panel(table.probes, np.zeros(count), np.ones(count), np.ones(count), fills)
    linear = Linear(np.arange(count), table.coefficients, table.intercept, table.log_linear)
    ensemble = Ensemble(panel, (linear,), (), np.ones(1), np.empty(0, np.int64))
    clock = Clock(ensemble, needs_every_probe=bool(np.isnan(table.reference).any()))
    return ClockModel(table.name, clock, 0.9, Evaluation("table", {}), citation=table.citation)


def apply_model(
    model: ClockModel,
    matrix: MatrixSource,
    samples: Data = None,
    *,
    recalibrate: bool = False,
    force: bool = False,
    confidence: float | None = None,
    reference: ClockReference | None = None,
    adjust: Sequence[str] = (),
    prevalence: float | None = None,
    memory: str | int = "4GB",
    jobs: int | None = None,
    **reading: Any,
) -> tuple[ClockModel, Record, Subjects]:
    """The model with its evaluation on these samples, the record of doing so, and the samples' ages."""
    confidence = model.confidence if confidence is None else confidence
    adjust = as_list(adjust)
    _check(confidence, reference, prevalence, reading)
    clock = replace(model.clock, recalibration=None) if recalibrate else model.clock
    ids = np.concatenate(
        [each.panel.ids for each in (clock.ensemble, *(risk.ensemble for risk in model.risks))]
    )
    opening = {name: reading.get(name) for name in _MATRIX_OPTIONS}
    with workers(jobs), open_matrix(matrix, probes=ids, memory=parse_memory(memory), **opening) as betas:
        columns = {name: reading.get(name) for name in (*SHEET_OPTIONS, "encoding")}
        joined = join_samples(betas, samples, need_age=False, **columns)
        people, notes = People.of(joined), Notes([*betas.notes, *joined.notes])
        _require_probes(clock, betas)
        ages = apply_clock(clock, joined.matrix, confidence)
        risks = _risks(model, joined.matrix, people, prevalence, force, notes)
    if recalibrate:
        clock, ages = _recalibrated(clock, ages, people, confidence, notes)

    predicted, half_width = shown_ages(ages, force=force, recalibrated=clock.recalibration is not None)
    reference = "cohort" if adjust or clock.expected is None else reference or "model"
    acceleration = _acceleration(clock, predicted, people, reference, adjust, notes)
    known = np.isfinite(predicted - people.ages)
    scored = known & people.controls if (known & people.controls).any() else known
    everyone = np.ones(len(known), bool)
    subjects = Subjects(
        people, ages, predicted, half_width, acceleration, everyone, scored, risks, _outcomes(people, risks)
    )
    review_coverage(subjects, notes)
    if clock.recalibration is None:
        review_transfer(subjects, confidence, notes)

    table, calibration = risk_tables(subjects, None)
    evaluation = evaluate("recalibration" if recalibrate else "new data", subjects)
    evaluation = replace(evaluation, risks=table, calibration=calibration)
    rows = Rows(len(people.table))
    rows.leave_out(~people.by_row(everyone), Text("not in the matrix"))
    settings = {
        "force": force,
        "confidence": confidence,
        "reference": reference,
        "adjust": adjust,
        "recalibrate": recalibrate,
        "prevalence": prevalence,
        "cases_left_out": bool((known & ~scored).any()),
    }
    applied = replace(
        model, clock=clock, confidence=confidence, evaluation=evaluation, sparse=None, sparse_name=None
    )
    return applied, notes.record(settings, rows.counts), subjects


def _check(
    confidence: float, reference: str | None, prevalence: float | None, reading: dict[str, Any]
) -> None:
    check_share("confidence", confidence)
    if reference is not None:
        check_choice("reference", reference, get_args(ClockReference))
    if prevalence is not None:
        check_share("prevalence", prevalence)
    if unknown := [name for name in reading if name not in (*SHEET_OPTIONS, *_MATRIX_OPTIONS)]:
        raise InputError(f"Predicting has no option {unknown[0]!r}.")


def _require_probes(clock: Clock, matrix: Matrix) -> None:
    ids = clock.ensemble.panel.ids
    if (matrix.locate(ids) < 0).all():
        raise InputError(
            f"The matrix has none of the clock's probes, such as {', '.join(ids[:3])}; "
            f"it has {', '.join(matrix.probes[:3])}."
        )


def _risks(
    model: ClockModel, matrix: Matrix, people: People, prevalence: float | None, force: bool, notes: Notes
) -> dict[str, Floats]:
    covariates, risks = risk_covariates(people.ages, people.sex, model.sexes), {}
    for risk in model.risks:
        chances, enough = apply_risk(risk, matrix, covariates, prevalence)
        risks[risk.disease] = np.where(force | enough, chances, np.nan)
        if count := int(np.isnan(risks[risk.disease]).sum()):
            notes.add(
                Text(
                    "Samples with no probability of {disease}, for lack of its probes or "
                    "covariates: {count:,}.",
                    disease=risk.disease,
                    count=count,
                )
            )
    return risks


def _outcomes(people: People, risks: dict[str, Floats]) -> dict[str, Floats]:
    if people.disease is None:
        return {}
    cases = people.cases
    members = {name: cases if name == ANY_DISEASE else people.disease == name for name in risks}
    return {name: np.where(own | people.controls, own, np.nan) for name, own in members.items()}


def _recalibrated(
    clock: Clock, ages: Ages, people: People, confidence: float, notes: Notes
) -> tuple[Clock, Ages]:
    """Fit the study's correction on its controls of known age, who then get leave-one-out ages."""
    known = np.isfinite(people.ages) & people.controls & ages.enough_probes
    line, held_out = recalibration(ages.predicted[known], people.ages[known], people.donors[known])
    if (count := len(np.unique(people.donors[known]))) < ADVISED_KNOWN_AGES:
        notes.warn(
            Text(
                "Recalibration from {count} known ages is unsteady; 20 or more are advised.",
                count=count,
            )
        )
    interval = Interval.of(held_out, people.ages[known], confidence, "recalibration")
    predicted = line.at(ages.predicted)
    predicted[known] = held_out
    return (
        replace(
            clock, recalibration=line, interval=interval, expected=Line.through(people.ages[known], held_out)
        ),
        replace(ages, predicted=predicted, half_width=interval.half_width(predicted, confidence)),
    )


def _acceleration(
    clock: Clock, predicted: Floats, people: People, reference: str, adjust: list[str], notes: Notes
) -> Floats:
    if reference == "model" and clock.expected is not None:
        return predicted - clock.expected.at(people.ages)
    adjustment = adjustment_matrix(people.sheet, adjust)
    acceleration = residual_from_controls(predicted, people.ages, people.controls, adjustment)
    if np.isnan(acceleration).all() and np.isfinite(predicted - people.ages).any():
        notes.add(
            Text(
                "Acceleration is blank: it needs at least {count} controls of known age, and two per term.",
                count=FEWEST_CONTROLS,
            )
        )
    return acceleration

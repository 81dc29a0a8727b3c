"""Tables of accuracy, from predictions that are already held out."""

import numpy as np
import pandas as pd

from cohortkit.clock._clocks.age import UNCHECKED
from cohortkit.clock._clocks.risk import risk_covariates
from cohortkit.clock._competition import competition_score
from cohortkit.clock._model import Evaluation, People, Subjects
from cohortkit.clock._validation.acceleration import compare_groups
from cohortkit.clock._validation.metrics import accuracy, calibration_table, paired_difference, risk_accuracy
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.logistic import fit_logistic

_AGE_BANDS = ("< 20", "20–39", "40–59", "60–79", "≥ 80")
PROBES, DEMOGRAPHICS, WITH_ACCELERATION = "probes", "age + sex", "age + sex + acceleration"


def evaluate(kind: str, subjects: Subjects) -> Evaluation:
    """Flags, error overall and by subgroup, coverage, and acceleration by disease."""
    people, ages, scored = subjects.people, subjects.ages, subjects.scored
    counted = subjects.used
    overall: dict[str, float] = {
        "samples": int(counted.sum()),
        "unfamiliar": int((~np.isin(ages.reason, ["", UNCHECKED]) & counted).sum()),
        "without_age": int((np.isnan(subjects.predicted) & counted).sum()),
    }
    if not scored.any():
        return Evaluation(kind, overall)
    overall |= accuracy(ages.predicted[scored], people.ages[scored], people.donors[scored])
    if (bounded := scored & ~np.isnan(subjects.half_width)).any():
        overall["coverage"] = float(
            (np.abs(ages.predicted - people.ages) <= subjects.half_width)[bounded].mean()
        )
        overall["given_half_width"] = float(np.median(subjects.half_width[bounded]))
    bands = np.take(_AGE_BANDS, np.digitize(people.ages, [20, 40, 60, 80]))
    tables = [by_level("age", bands, ages.predicted, people, scored, _AGE_BANDS)]
    for name, labels in (("sex", people.sex), ("study", people.study)):
        if labels is not None:
            tables.append(by_level(name, labels, ages.predicted, people, scored))
    groups = pd.DataFrame()
    if people.disease is not None and np.isfinite(subjects.acceleration).any():
        groups = compare_groups(subjects.acceleration, people.disease, people.ages, people.sex, people.donors)
        labelled = np.isfinite(subjects.predicted - people.ages) & pd.notna(people.disease)
        if len(set(cases := ~people.controls[labelled])) == 2:
            overall["competition_score"] = competition_score(
                people.ages[labelled], subjects.predicted[labelled], cases
            )
    subgroups = pd.concat([table for table in tables if len(table)], ignore_index=True)
    return Evaluation(kind, overall, subgroups, groups=groups)


def by_level(
    name: str,
    labels: np.ndarray,
    predicted: Floats,
    people: People,
    scored: Bools,
    order: tuple[str, ...] = (),
) -> pd.DataFrame:
    """Accuracy within each level of a grouping."""
    rows = []
    for level in order or sorted(set(labels[scored & pd.notna(labels)])):
        if (own := scored & (labels == level)).any():
            measures = accuracy(predicted[own], people.ages[own], people.donors[own])
            rows.append({"by": name, "level": level, **measures})
    return pd.DataFrame(rows)


def member_table(
    name: str, members: dict[str, Floats], weights: dict[str, float], subjects: Subjects
) -> pd.DataFrame:
    """The clock, each member and the baseline, with each one's paired difference from the clock."""
    scored = subjects.scored
    ages, donors = subjects.people.ages[scored], subjects.people.donors[scored]
    whole = subjects.ages.predicted[scored]
    rows = [{"model": name, "weight": np.nan, **accuracy(whole, ages, donors)}]
    for member, predicted in members.items():
        rows.append(
            {"model": member, "weight": weights.get(member, np.nan)}
            | accuracy(predicted[scored], ages, donors)
            | paired_difference(predicted[scored], whole, ages, donors)
        )
    return pd.DataFrame(rows)


def risk_tables(subjects: Subjects, folds: Ints | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each disease model's accuracy, beside two baselines fitted on the same `folds`; and its calibration."""
    people = subjects.people
    basic = np.nan_to_num(risk_covariates(people.ages, people.sex, people.sexes)).T
    baselines = {DEMOGRAPHICS: basic}
    baselines[WITH_ACCELERATION] = np.column_stack([basic, np.nan_to_num(subjects.acceleration)])
    rows, curves = [], []
    for disease, outcome in subjects.outcomes.items():
        own = np.isfinite(outcome) & np.isfinite(subjects.risks[disease])
        if len(set(labels := outcome[own])) < 2:
            continue
        rivals = {PROBES: subjects.risks[disease][own]}
        if folds is not None:
            rivals |= {name: _cross_fitted(x[own], labels, folds[own]) for name, x in baselines.items()}
        for name, chances in rivals.items():
            rows.append(
                {"disease": disease, "model": name, **risk_accuracy(chances, labels, people.donors[own])}
            )
        curves.append(calibration_table(rivals[PROBES], labels).assign(disease=disease))
    return pd.DataFrame(rows), pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()


def _cross_fitted(x: Floats, labels: Floats, folds: Ints) -> Floats:
    chances = np.empty(len(labels))
    for fold in np.unique(folds):
        held = folds == fold
        # A slight penalty keeps a baseline finite where sex alone separates the cases.
        chances[held] = fit_logistic(x[~held], labels[~held], ridge=0.01).predict(x[held])
    return chances

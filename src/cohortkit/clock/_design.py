"""From a sample sheet to a cohort: who is trained on, which diseases are modelled, and the folds."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from cohortkit.clock._clocks.cohort import Cohort
from cohortkit.clock._clocks.risk import ANY_DISEASE, FEWEST_IN_CLASS, risk_covariates
from cohortkit.clock._data import Matrix, Samples
from cohortkit.clock._engine.folds import codes
from cohortkit.clock._engine.kernels import describe_rows
from cohortkit.clock._model import People
from cohortkit.compute import Bools, Floats, Ints, stream
from cohortkit.errors import InputError, check_count
from cohortkit.results import Notes
from cohortkit.tables import listed, name_rows, quoted
from cohortkit.text import Text

FEWEST_SAMPLES = 20
MOST_FOLDS = 50
MOST_DISEASES = 50
MOST_STUDY_FOLDS = 20


def check_folds(folds: int | str, inner_folds: int | str | None) -> None:
    """Each is a number of folds, or the name of a column."""
    if not isinstance(folds, str):
        check_count("folds", folds, 2, MOST_FOLDS)
    if not isinstance(inner_folds, str | None):
        check_count("inner_folds", inner_folds, 2, MOST_FOLDS)


def make_cohort(samples: Samples, train_on: str, risk: str, inner_folds: object, notes: Notes) -> Cohort:
    people = People.of(samples)
    trainable = np.isfinite(people.ages) & (people.controls | (train_on == "all"))
    if trainable.sum() < FEWEST_SAMPLES:
        advice = ' Only controls count; train_on="all" adds the cases.' if not people.controls.all() else ""
        raise InputError(
            f"A clock needs at least {FEWEST_SAMPLES} samples with an age to train on, but there are "
            f"{trainable.sum()}.{advice if train_on != 'all' else ''}"
        )
    if np.ptp(people.ages[trainable]) == 0:
        raise InputError("Every training sample has the same age, so there is nothing for a clock to learn.")
    covariates = risk_covariates(people.ages, people.sex, people.sexes) if risk == "adjusted" else None
    usable = np.isfinite(people.ages if covariates is None else covariates.sum(axis=0))
    outcomes = {} if risk == "none" else _outcomes(people, usable, notes)
    if risk in ("probes", "adjusted") and not outcomes:
        raise InputError(
            f"A disease model needs a disease column with at least {FEWEST_IN_CLASS} cases "
            "and as many controls."
        )
    strata = None if people.disease is None else pd.factorize(people.disease)[0]
    labels = fold_column(samples, inner_folds) if isinstance(inner_folds, str) else None
    return Cohort(samples.matrix, people.ages, trainable, people.donors, strata, labels, outcomes, covariates)


def _outcomes(people: People, usable: Bools, notes: Notes) -> dict[str, Floats]:
    if people.disease is None:
        return {}
    cases = people.cases
    diseases = sorted(set(people.disease[cases]))
    if len(diseases) > MOST_DISEASES:
        raise InputError(
            f"The disease column has {len(diseases):,} values, such as {listed(diseases[:3])}; "
            f"the limit is {MOST_DISEASES}."
        )
    groups = {disease: people.disease == disease for disease in diseases}
    if len(groups) > 1:
        groups[ANY_DISEASE] = cases
    outcomes = {}
    for disease, members in groups.items():
        outcome = np.where(usable & (members | people.controls), members, np.nan)
        if min((outcome == 1).sum(), (outcome == 0).sum()) < FEWEST_IN_CLASS:
            notes.add(
                Text("{disease} has no risk model: it needs 10 cases and 10 controls.", disease=disease)
            )
            continue
        outcomes[disease] = outcome
        if people.study is not None and _is_confounded(outcome, people.study):
            notes.warn(
                Text(
                    "{disease} is confounded with study: its risk model and its acceleration may reflect "
                    "the batch rather than the disease.",
                    disease=disease,
                )
            )
    return outcomes


def _is_confounded(outcome: Floats, study: np.ndarray) -> bool:
    """Whether study explains a tenth of who is a case, and more than chance would."""
    known = np.isfinite(outcome)
    labels, groups = outcome[known], pd.factorize(study[known], use_na_sentinel=False)[0]
    explained = (np.bincount(groups, labels) / np.bincount(groups))[groups].var() / labels.var()
    return bool(groups.any() and explained >= 0.1 and chdtrc(groups.max(), len(labels) * explained) < 0.001)


def fold_column(samples: Samples, name: str) -> Ints:
    labels = samples.column(name)
    if (blank := pd.isna(labels)).any():
        raise InputError(
            f"The fold column {quoted(name)} is blank in {name_rows(samples.table, samples.rows[blank])}."
        )
    levels = sorted(set(labels), key=lambda level: (len(level), level))
    if not 2 <= len(levels) <= MOST_FOLDS:
        raise InputError(
            f"The fold column {quoted(name)} needs 2 to {MOST_FOLDS} values, not {len(levels):,}."
        )
    return np.asarray(pd.Index(levels).get_indexer(labels), dtype=np.int64)


def outer_folds(samples: Samples, cohort: Cohort, folds: int | str, seed: int, notes: Notes) -> Ints:
    """A fold for every sample, whether or not it is trained on."""
    if not isinstance(folds, str):
        return cohort.folds(np.arange(len(cohort.ages)), folds, stream(seed, 0))
    labels = fold_column(samples, folds)
    if len(np.unique(cohort.donors * MOST_FOLDS + labels)) > len(np.unique(cohort.donors)):
        notes.add(Text("The given folds split some donors; no donor was trained on while held out."))
    return labels


def study_folds(people: People, cohort: Cohort) -> Ints | None:
    """A fold for each study, or -1; very many studies share folds. None if too few are usable."""
    if people.study is None:
        return None
    known = pd.notna(people.study) & cohort.trainable
    folds = np.full(len(known), -1)
    folds[known] = codes(people.study[known], int(known.sum())) % MOST_STUDY_FOLDS
    left = [(cohort.trainable & cohort.outside(folds == fold)).sum() for fold in range(folds.max() + 1)]
    return folds if len(left) > 1 and min(left) >= FEWEST_SAMPLES // 2 else None


def shared_probes(matrix: Matrix, other: Matrix, max_missing: float) -> Ints:
    """The positions in `matrix` of the probes that enough of the samples of `other` have too."""
    rows = other.locate(matrix.probes)
    present = np.flatnonzero(rows >= 0)
    counts = np.empty(len(present))
    for start in range(0, len(present), 512):
        block = other.take(rows[present[start : start + 512]])
        describe_rows(block, counts[start : start + 512], np.empty(len(block)), np.empty(len(block)))
    shared = present[counts >= (1 - max_missing) * other.shape[1] - 1e-9]
    if not len(shared):
        raise InputError("The two matrices share no probe that is observed often enough.")
    return shared

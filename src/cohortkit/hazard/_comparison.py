"""The comparison of models by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortkit.compute import Floats, Ints, progress, stream
from cohortkit.errors import CohortkitError, FitError, InputError, check_choice, check_count
from cohortkit.hazard._cohort import Cohort
from cohortkit.hazard._estimators import MODELS, Options, estimate
from cohortkit.hazard._scores import Scores, score

FOLDS = 5
FOLD_STREAM = 100


def cross_validate(
    cohort: Cohort, models: Sequence[str], options: Options, folds: int = FOLDS, repeats: int = 1
) -> pd.DataFrame:
    """Score the models on the same folds. Differences are from the best model, and paired by row."""
    models = list(dict.fromkeys(models))
    for model in models:
        check_choice("Each model to compare", model, MODELS)
    check_count("folds", folds, 2, 100)
    check_count("repeats", repeats, 1, 100)
    splits = [_folds(cohort, folds, stream(options.seed, FOLD_STREAM, repeat)) for repeat in range(repeats)]
    weights, records, by_row = cohort.rows.weights, [], []
    with progress("Cross-validation", len(models) * repeats) as advance:
        for model in models:
            passes = []
            for split in splits:
                passes.append(_held_out(model, cohort, split, replace(options, bootstrap=0, start=0.0)))
                advance(1)
            records.append(pd.DataFrame([one.summary(weights) for one in passes]).mean())
            by_row.append(np.mean([one.by_row[0] for one in passes], axis=0))
    table = pd.DataFrame(records)
    best = by_row[int(table["log_likelihood"].argmax())]
    table.insert(0, "model", models)
    table.insert(3, "difference", table["log_likelihood"] - table["log_likelihood"].max())
    table.insert(4, "difference_std_error", [_error_of_sum(own - best, cohort) for own in by_row])
    return table


def _folds(cohort: Cohort, folds: int, random: np.random.Generator) -> Ints:
    """Deal out whole clusters, those with an event first, so that each fold has its share of events."""
    units = np.arange(len(cohort.rows)) if cohort.clusters is None else cohort.clusters
    has_event = np.bincount(units, cohort.rows.event) > 0
    if has_event.sum() < folds:
        raise InputError(
            f"{folds} folds need as many independent rows with an event; there are {has_event.sum()}."
        )
    fold = np.empty(len(has_event), dtype=np.int64)
    fold[np.lexsort((random.random(len(fold)), ~has_event))] = np.arange(len(fold)) % folds
    return fold[units]


def _held_out(model: str, cohort: Cohort, split: Ints, options: Options) -> Scores:
    x, names = (cohort.x[:, :0], ()) if model == "turnbull" else (cohort.x, cohort.design.columns)
    by_row, pairs = np.empty((3, len(x))), np.zeros(3)
    for fold in range(split.max() + 1):
        held = split == fold
        try:
            fit, _ = estimate(model, cohort.rows.take(~held), x[~held], names, None, options)
        except CohortkitError as error:
            raise FitError(f"The {model} model cannot be fitted without fold {fold + 1}: {error}") from error
        scores = score(fit, cohort.rows.take(held), x[held])
        by_row[:, held] = scores.by_row
        pairs += scores.pairs
    return Scores(by_row, pairs)


def _error_of_sum(values: Floats, cohort: Cohort) -> float:
    weights = cohort.rows.weights
    if not np.isfinite(values).all():
        return np.nan
    centred = values - np.average(values, weights=weights)
    if cohort.clusters is None:
        return float(np.sqrt(weights @ centred**2 * len(values) / (len(values) - 1)))
    sums = np.bincount(cohort.clusters, weights * centred)
    return float(np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)))

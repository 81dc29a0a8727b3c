"""From a user's table to checked indicators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError
from cohortkit.profiles._inference import Sampling
from cohortkit.profiles._layout import VARIANCE_FLOOR, Indicators, group_columns
from cohortkit.profiles._model import Measurement
from cohortkit.tables import Categories, RowCounts, Rows, listed, name_rows, quoted
from cohortkit.tables.limits import check_limit
from cohortkit.text import Text

MAX_CLASSES = 30
MAX_FEATURE_CELLS = 200_000_000


@dataclass(frozen=True)
class Cohort:
    """The rows behind a fit. Never saved."""

    frame: pd.DataFrame
    used: Bools
    counts: RowCounts
    data: Indicators
    sampling: Sampling


def read_cohort(
    frame: pd.DataFrame, settings: Mapping[str, Any], measurement: Measurement | None = None
) -> tuple[Cohort, Measurement]:
    """Check the columns that `settings` name. A saved `measurement` fixes the scales and levels."""
    categorical = settings["categorical"]
    continuous = [name for name in settings["indicators"] if name not in categorical]
    values = _numbers(frame, continuous)
    items = [tables.categories(frame, name) for name in categorical]
    rows = Rows(len(frame))
    rows.leave_out(_all_blank(values, items), Text("every indicator is blank"))
    sampling = _sampling(frame, settings, rows)
    if not rows.used.all():
        values = np.compress(rows.used, values, axis=1)
    if measurement is None:
        items = [item.within(rows.used) for item in items]
        measurement = _measure(continuous, values, categorical, items, sampling.weights)
        if settings["bound_variances"]:
            measurement = replace(measurement, bounds=_variance_bounds(values, measurement.scales))
    data = _encode(frame, measurement, values, items, rows.used, sampling.weights)
    return Cohort(frame, rows.used, rows.counts, data, sampling), measurement


def read_new(frame: pd.DataFrame, measurement: Measurement) -> tuple[Indicators, Bools]:
    """New people's indicators, and which of them have any."""
    values = _numbers(frame, measurement.continuous)
    # A dash that was a level in the fit stays one, even in a file with no + beside it.
    items = [
        tables.categories(frame, name, as_typed=not tables.DASHES.isdisjoint(levels))
        for name, levels in zip(measurement.categorical, measurement.levels, strict=True)
    ]
    used = ~_all_blank(values, items)
    return _encode(
        frame, measurement, np.compress(used, values, axis=1), items, used, np.ones(used.sum())
    ), used


def _numbers(frame: pd.DataFrame, names: Sequence[str]) -> Floats:
    values = np.empty((len(names), len(frame)))
    for row, name in zip(values, names, strict=True):
        try:
            row[:] = tables.numbers(frame, name)
        except InputError as error:
            if not tables.is_categorical(frame, name):
                raise
            raise InputError(f"{error} If its values are categories, list it under categorical.") from None
    return values


def _all_blank(values: Floats, items: list[Categories]) -> Bools:
    blank = np.asarray(np.isnan(values).all(axis=0))
    for item in items:
        blank &= item.codes < 0
    return blank


def _sampling(frame: pd.DataFrame, settings: Mapping[str, Any], rows: Rows) -> Sampling:
    unequal = settings["sampling_weights"] is not None
    name = settings["sampling_weights"] if unequal else settings["weights"]
    weights, clusters = tables.weights(frame, name), tables.clusters(frame, settings["cluster"])
    if weights is not None:
        rows.leave_out_blank(np.isnan(weights), name)
        if not unequal:
            rows.leave_out_zero(weights, name)
            if (fractional := rows.used & (np.abs(weights - np.rint(weights)) > 1e-6)).any():
                raise InputError(
                    f"The frequency weight {quoted(name)} is not a whole number in "
                    f"{name_rows(frame, fractional)}. "
                    "For survey or inverse-probability weights, use sampling_weights."
                )
    if clusters is not None:
        rows.leave_out_blank(clusters < 0, settings["cluster"])
    weights = np.ones(rows.counts.used) if weights is None else weights[rows.used]
    if not weights.sum() > 0:
        rows.refuse_if_none()
        raise InputError(f"The weight {quoted(name)} is zero in every row that can be used.")
    clusters = tables.clusters_used(clusters, rows.used, settings["cluster"])
    return Sampling(weights * (len(weights) / weights.sum()) if unequal else weights, unequal, clusters)


def _measure(
    continuous: list[str], values: Floats, categorical: list[str], items: list[Categories], weights: Floats
) -> Measurement:
    centres, scales = np.empty((2, len(continuous)))
    distinct, counted = [], weights > 0
    for j, name in enumerate(continuous):
        seen = ~np.isnan(values[j]) & counted
        column, shares = (values[j], weights) if seen.all() else (values[j, seen], weights[seen])
        distinct.append(_count_distinct(column[None]))
        _refuse_constant(name, distinct[-1])
        with np.errstate(over="ignore"):
            centres[j] = shares @ column / shares.sum()
            scales[j] = np.sqrt(shares @ (column - centres[j]) ** 2 / shares.sum())
        if not 1e-100 < scales[j] < 1e100 or scales[j] < 1e-13 * abs(centres[j]):
            raise InputError(
                f"The indicator {quoted(name)} varies too little or too much for floating point. Rescale it."
            )
    for name, item in zip(categorical, items, strict=True):
        _refuse_constant(name, len(item.levels))
        if len(item.levels) > max(weights.sum() / 2, 10):
            raise InputError(
                f"The categorical indicator {quoted(name)} has {len(item.levels)} levels in "
                f"{len(weights)} rows. "
                "If it identifies people or is a measurement, take it off the categorical list."
            )
    levels = tuple(item.levels for item in items)
    cells = len(weights) * (len(continuous) + sum(map(len, levels)))
    check_limit("The table of indicators", cells, "cells, counting one per category", MAX_FEATURE_CELLS)
    return Measurement(tuple(continuous), centres, scales, tuple(distinct), tuple(categorical), levels)


def _refuse_constant(name: str, distinct: int) -> None:
    if distinct < 2:
        state = "constant" if distinct else "blank"
        raise InputError(
            f"The indicator {quoted(name)} is {state} in the rows used, so it separates nobody. Leave it out."
        )


def _count_distinct(table: Any) -> int:
    """The number of different columns, up to one more than the most classes. The first few usually tell."""
    if not table.size:
        return 0
    count = len(group_columns(table[:, :200])[1]) - 1
    if count <= MAX_CLASSES and table.shape[1] > 200:
        count = len(group_columns(table)[1]) - 1
    return min(count, MAX_CLASSES + 1)


def check_classes(measurement: Measurement, data: Indicators, classes: int) -> None:
    if max(measurement.distinct, default=0) >= classes:
        return
    distinct = _count_distinct(np.vstack([data.values, data.observed, data.codes])[:, data.weights > 0])
    if distinct < classes:
        raise InputError(
            f"The indicators have only {distinct} distinct rows, which cannot form {classes} classes. "
            f"Ask for at most {distinct} classes."
        )


def _variance_bounds(values: Floats, scales: Floats) -> Floats:
    """h^2 / 12, the variance of rounding to the scale's step h. Rare values do not set the step."""
    steps = []
    for column in values:
        points, counts = np.unique(column[~np.isnan(column)].astype(np.float32), return_counts=True)
        common = points[counts >= 0.01 * counts.sum()]
        steps.append(np.diff(common if len(common) > 1 else points).min(initial=np.inf))
    return np.asarray(np.clip((np.array(steps) / scales) ** 2 / 12, 2 * VARIANCE_FLOOR, 0.5))


def _encode(
    frame: pd.DataFrame,
    measurement: Measurement,
    values: Floats,
    items: list[Categories],
    used: Bools,
    weights: Floats,
) -> Indicators:
    """Standardises `values` in place."""
    values -= measurement.centres[:, None]
    values /= measurement.scales[:, None]
    missing = np.isnan(values)
    if missing.any():
        values[missing] = 0.0
    codes = np.empty((len(items), len(weights)), dtype=np.int64)
    for row, item, name, levels in zip(
        codes, items, measurement.categorical, measurement.levels, strict=True
    ):
        row[:] = _in_levels(frame, name, item.within(used), levels)[used]
    return Indicators(values, ~missing, codes, measurement.level_counts, weights)


def _in_levels(frame: pd.DataFrame, name: str, item: Categories, levels: tuple[str, ...]) -> Ints:
    for level in item.levels:
        if level not in levels:
            raise InputError(
                f"Column {quoted(name)} has {quoted(level)} in {name_rows(frame, item.rows_with(level))}, "
                f"which the model has not seen. It knows {listed(levels)}."
            )
    return np.array([*map(levels.index, item.levels), -1])[item.codes]


def log_jacobian(measurement: Measurement, data: Indicators) -> float:
    """What standardising took away from the log-likelihood."""
    counts = [data.weights.sum() if seen.all() else data.weights @ seen for seen in data.observed]
    return -float(np.log(measurement.scales) @ counts)

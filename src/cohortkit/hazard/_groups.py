"""Populations to draw curves for: everybody, observed subgroups, and everybody with one variable set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.ranks import weighted_quantiles
from cohortkit.errors import InputError
from cohortkit.hazard._cohort import Cohort
from cohortkit.hazard._curves import Fit, Population
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._representatives import representatives
from cohortkit.report import FEW_VALUES
from cohortkit.tables import Variable

Choice: TypeAlias = str | Mapping[str, Sequence[Any]] | None
"""A column, alone or mapped to its cut points or values."""

EVERYBODY = "all"
# The share of rows nearest to a number that says how long people like that were followed.
NEIGHBOURHOOD = 0.2


@dataclass(frozen=True)
class Group:
    """A population, and the observed rows that support its curves."""

    label: str
    people: Population
    rows: Intervals

    @property
    def follow_up(self) -> float:
        return self.rows.last_time

    def at_risk(self, times: Floats) -> Floats:
        """How many had entered, and were known to be free of the event, at each time."""
        rows = self.rows
        return np.array([rows.weights[(rows.entry <= time) & (rows.left >= time)].sum() for time in times])


def shown_value(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value.date())
    return value if isinstance(value, str) else f"{value:.4g}" if abs(value) < 1e3 else f"{value:.0f}"


class Groups:
    """Forms a cohort's populations. Their risks are compared by `time`."""

    def __init__(self, fit: Fit, cohort: Cohort, time: float) -> None:
        self.fit, self.cohort, self.time = fit, cohort, time
        self._contrasts: dict[str, list[Group]] = {}

    def choose(self, by: Choice, standardise: Choice) -> list[Group]:
        if by is not None and standardise is not None:
            raise InputError("Give by, for observed subgroups, or standardise, but not both.")
        if by is not None:
            return self.observed(*_unpack("by", by))
        return (
            [self.everybody]
            if standardise is None
            else self.standardised(*_unpack("standardise", standardise))
        )

    @cached_property
    def everybody(self) -> Group:
        chosen, shares = self._representatives
        return Group(
            EVERYBODY, self._population(self.cohort.x[chosen], shares, self.cohort.rows), self.cohort.rows
        )

    def among(self, label: str, members: Bools) -> Group:
        rows, x = self.cohort.rows.take(members), self.cohort.x[members]
        chosen, shares = representatives(self.fit, x, rows)
        return Group(label, self._population(x[chosen], shares, rows), rows)

    def observed(self, name: str, cuts: Sequence[Any] | None = None) -> list[Group]:
        """A group for each level of any column, or for each range of a number: thirds, or between `cuts`."""
        people = self.cohort.people
        name = tables.find_column(people, name)
        values = None if tables.is_categorical(people, name) else tables.variable_values(people, name)
        if values is None or (cuts is None and len(pd.unique(values)) <= FEW_VALUES):
            if cuts is not None:
                raise InputError(f"Column {tables.quoted(name)} holds categories, so it takes no cut points.")
            column = tables.categories(people, name)
            parts = [(f"{name} = {level}", column.rows_with(level)) for level in column.levels]
        else:
            known = ~np.isnan(values)
            thirds = weighted_quantiles(values[known], self.cohort.rows.weights[known], [1 / 3, 2 / 3])
            limits = [-np.inf, *np.unique(thirds if cuts is None else _numbers(name, cuts)), np.inf]
            dates = tables.holds_dates(people[name])
            parts = [
                (_range(name, low, high, dates), (values > low) & (values <= high))
                for low, high in pairwise(limits)
            ]
        parts.append((f"{name} = NA", ~np.any([members for _, members in parts], axis=0)))
        return [self.among(label, members) for label, members in parts if members.any()]

    def standardised(self, name: str, values: Sequence[Any] | None = None) -> list[Group]:
        """Everybody, with a variable of the model set to each value in turn."""
        variable = self.variable(name)
        if values is not None:
            return self._set_to(variable, _typed(variable, values))
        if name not in self._contrasts:
            self._contrasts[name] = self._set_to(variable, self.contrast_values(variable))
        return self._contrasts[name]

    def _set_to(self, variable: Variable, values: Sequence[Any]) -> list[Group]:
        cohort = self.cohort
        chosen, shares = self._representatives
        sample = cohort.people.iloc[chosen]
        groups = []
        for value in values:
            x = cohort.design.build(sample, fixed={variable.name: value}).matrix
            label = f"{variable.name} = {shown_value(value)}"
            people = self._population(x, shares, cohort.rows)
            groups.append(Group(label, people, cohort.rows.take(self._near(variable, value))))
        return groups

    def variable(self, name: str) -> Variable:
        variables = {variable.name: variable for variable in self.cohort.design.variables}
        if name not in variables:
            raise InputError(
                f"The model has no variable {tables.quoted(name)}. It has {tables.listed(list(variables))}."
            )
        return variables[name]

    def contrast_values(self, variable: Variable) -> list[Any]:
        """A factor's levels; a number's quartiles, or its range if it is binary or they are equal."""
        if variable.kind == "factor":
            return list(variable.levels)
        values = tables.variable_values(self.cohort.people, variable.name)
        low, high = weighted_quantiles(values, self.cohort.rows.weights, [0.25, 0.75])
        if low == high or np.isin(values, [values.min(), values.max()]).all():
            low, high = values.min(), values.max()
        return [
            pd.Timestamp(round(end), unit="D") if variable.kind == "date" else float(end)
            for end in (low, high)
        ]

    @cached_property
    def _representatives(self) -> tuple[Ints, Floats]:
        return representatives(self.fit, self.cohort.x, self.cohort.rows)

    def _population(self, x: Floats, shares: Floats, sample: Intervals) -> Population:
        return Population(x, shares, float(sample.weights.sum()) / self._design_effect)

    @cached_property
    def _design_effect(self) -> float:
        """How many people say as much about the mean predicted risk as an independent one does."""
        cohort = self.cohort
        if cohort.clusters is None:
            return 1.0
        weights = cohort.rows.weights
        survival = np.exp(-self.fit.curve("cumulative", cohort.x, np.array([self.time]))[:, 0])
        survival -= np.average(survival, weights=weights)
        sums = np.bincount(cohort.clusters, weights * survival)
        return max(1.0, float(sums @ sums / max(weights @ survival**2, 1e-300)))

    def _near(self, variable: Variable, value: Any) -> Bools:
        if variable.kind == "factor":
            column = tables.categories(self.cohort.people, variable.name, as_typed=True)
            return (
                column.rows_with(value) if value in column.levels else np.ones(len(column.codes), dtype=bool)
            )
        values = tables.variable_values(self.cohort.people, variable.name)
        distance = np.abs(values - (value.timestamp() / 86_400 if variable.kind == "date" else value))
        two_valued = np.isin(values, [values.min(), values.max()]).all()
        return np.asarray(distance <= np.quantile(distance, 0.0 if two_valued else NEIGHBOURHOOD))


def _unpack(option: str, choice: str | Mapping[str, Sequence[Any]]) -> tuple[str, Sequence[Any] | None]:
    if isinstance(choice, str):
        return choice, None
    if not isinstance(choice, Mapping) or len(choice) != 1:
        raise InputError(f'{option} takes one column: "age", or with its values as in {{"age": [40, 60]}}.')
    ((name, values),) = choice.items()
    if not np.size(values):
        raise InputError(f"{option} gives no values for {tables.quoted(name)}.")
    return name, list(values) if np.ndim(values) else [values]


def _typed(variable: Variable, values: Sequence[Any]) -> list[Any]:
    if variable.kind == "factor":
        return [tables.columns.as_text(value) for value in values]
    if variable.kind == "number":
        return _numbers(variable.name, values)
    try:
        return [pd.Timestamp(value) for value in values]
    except ValueError:
        raise InputError(
            f"The values for {tables.quoted(variable.name)} must be dates, such as 2020-12-31."
        ) from None


def _numbers(name: str, values: Sequence[Any]) -> list[float]:
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").astype(float)
    if not np.isfinite(numbers).all():
        raise InputError(f"The values for {tables.quoted(name)} must be numbers, not {list(values)}.")
    return list(numbers)


def _range(name: str, low: float, high: float, dates: bool) -> str:
    shown = tables.date_text if dates else shown_value
    if np.isinf(high):
        return f"{name} > {shown(low)}"
    return f"{'' if np.isinf(low) else shown(low) + ' < '}{name} ≤ {shown(high)}"

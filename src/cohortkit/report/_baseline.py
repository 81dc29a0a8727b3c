"""The table of baseline characteristics."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats
from cohortkit.compute.ranks import weighted_quantiles
from cohortkit.report._document import Table
from cohortkit.tables import (
    Categories,
    categories,
    column_label,
    date_text,
    holds_dates,
    is_categorical,
    variable_values,
)
from cohortkit.text import Text

FEW_VALUES = 5
"""A number with at most this many values is shown as categories."""

_INDENT = "\u2003"


def baseline_table(
    frame: pd.DataFrame,
    columns: Sequence[str],
    *,
    used: Bools | None = None,
    groups: Sequence[tuple[Text | str, Bools]] = (),
    weights: Floats | None = None,
    categorical: Sequence[str] = (),
) -> Table:
    """Describe `columns` among the `used` rows, overall and in each named group.

    `used`, each group's mask and `weights` have a value per row of `frame`. Words, labelled codes, numbers
    with a few values and the `categorical` columns are counted; other numbers get their quartiles.
    """
    used = np.ones(len(frame), dtype=bool) if used is None else used
    everyone = np.where(used, 1.0 if weights is None else weights, 0.0)
    people = [everyone, *(everyone * mask for _, mask in groups)]
    rows = [
        row for name in dict.fromkeys(columns) for row in _describe(frame, name, people, name in categorical)
    ]
    headers: dict[str, Text | str] = {"characteristic": Text("Characteristic")}
    for index, (name, counts) in enumerate(
        zip([Text("All"), *(name for name, _ in groups)], people, strict=True)
    ):
        headers[f"group_{index}"] = Text("{name} (n = {count:,.0f})", name=name, count=counts.sum())
    return Table(
        "baseline",
        Text("Baseline characteristics."),
        pd.DataFrame(rows, columns=list(headers)),
        headers,
        note=Text(
            "Values are median (lower quartile, upper quartile), or number (percentage of those known)."
        ),
    )


def _describe(frame: pd.DataFrame, name: str, people: list[Floats], counted: bool) -> Iterator[list[object]]:
    label = column_label(frame, name)
    values = None if counted or is_categorical(frame, name) else variable_values(frame, name)
    if values is None or _has_few_values(values):
        column = categories(frame, name, as_typed=True).within(people[0] > 0)
        blank = column.codes < 0
        yield [label, *[""] * len(people)]
        for level, *counts in zip(column.levels, *(_counts(column, group) for group in people), strict=True):
            yield [_INDENT + level, *counts]
    else:
        blank = np.isnan(values)
        yield [
            label,
            *_quartiles(values[~blank], [group[~blank] for group in people], holds_dates(frame[name])),
        ]
    if people[0][blank].any():
        yield [Text("\u2003Missing"), *(f"{group[blank].sum():,.0f}" for group in people)]


def _has_few_values(values: Floats) -> bool:
    """Whether numbers are a yes or no, or a grade, whose quartiles would say little."""
    known = values[~np.isnan(values)]
    return len(pd.unique(known)) <= min(max(len(known) // 10, 2), FEW_VALUES)


def _counts(column: Categories, people: Floats) -> list[str]:
    counts = np.bincount(column.codes + 1, people, minlength=len(column.levels) + 1)[1:]
    return [f"{count:,.0f} ({count / (counts.sum() or 1):.1%})" for count in counts]


def _quartiles(values: Floats, groups: list[Floats], dates: bool) -> list[str]:
    """Each group's quartiles, all to the decimals that suit the first."""
    found = [
        weighted_quantiles(values[inside], group[inside], [0.5, 0.25, 0.75]) if inside.any() else None
        for group, inside in ((group, group > 0) for group in groups)
    ]
    median, low, high = np.zeros(3) if found[0] is None else found[0]
    decimals = int(np.clip(2 - np.ceil(np.log10((high - low or abs(median) or 1) / 4)), 0, 12))
    if not any(each is not None and (each % 1).any() for each in found):
        decimals = 0

    def shown(value: float) -> str:
        return date_text(value) if dates else f"{value:,.{decimals}f}"

    return ["–" if each is None else "{} ({}, {})".format(*map(shown, each)) for each in found]

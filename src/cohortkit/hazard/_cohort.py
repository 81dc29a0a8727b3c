"""From a table and a formula to checked intervals and covariates, with an account of every row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError
from cohortkit.hazard._intervals import Intervals, check_intervals
from cohortkit.tables import Codes, Design, Formula, RowCounts, Rows
from cohortkit.text import Text


@dataclass(frozen=True)
class Columns:
    """Where a table holds what the formula does not name, and what its status codes mean."""

    entry: str | None = None
    weights: str | None = None
    cluster: str | None = None
    event: Codes = None
    censored: Codes = None


@dataclass(frozen=True)
class Cohort:
    """`frame` has every input row. `rows`, `x` and `clusters` have the `used` ones.

    `time_source` is what the file calls the time, which is all that is known of its unit.
    """

    frame: pd.DataFrame
    used: Bools
    rows: Intervals
    x: Floats
    clusters: Ints | None
    design: Design
    account: RowCounts
    notes: tuple[Text, ...]
    time_source: str

    @cached_property
    def people(self) -> pd.DataFrame:
        return self.frame if self.used.all() else self.frame[self.used]


def read_cohort(text: str, frame: pd.DataFrame, columns: Columns, design: Design | None = None) -> Cohort:
    """Read rows to fit, or rows to score under the `design` of an earlier fit."""
    formula, account = tables.parse_formula(text, frame), Rows(len(frame))
    left, right, entry, notes = _outcome(formula, frame, columns, account)
    weights, clusters = tables.weights(frame, columns.weights), tables.clusters(frame, columns.cluster)
    if weights is not None:
        account.leave_out_blank(np.isnan(weights), columns.weights)
        account.leave_out_zero(weights, columns.weights)
    if clusters is not None:
        account.leave_out_blank(clusters < 0, columns.cluster)
    fitting = design is None
    if design is None:
        design, x = _fit_design(formula, frame, account)
    else:
        x = design.build(frame).matrix
        account.leave_out(np.isnan(x.sum(axis=1)), Text("a covariate is blank"))
        x = x[account.used]
    used = account.used
    account.refuse_if_none()
    kept = slice(None) if used.all() else used
    rows = check_intervals(
        left[kept],
        right[kept],
        None if entry is None else entry[kept],
        None if weights is None else weights[kept],
        lambda wrong: tables.name_rows(frame, np.flatnonzero(used)[wrong]),
        need_event=fitting,
    )
    if fitting:
        clusters = tables.clusters_used(clusters, used, columns.cluster)
    elif clusters is not None:
        clusters = np.unique(clusters[kept], return_inverse=True)[1]
    notes = (*tables.reading_notes(frame), *notes)
    source = tables.column_label(frame, formula.label("right" if formula.kind == "Interval" else "time"))
    return Cohort(frame, used, rows, x, clusters, design, account.counts, notes, source)


def _fit_design(formula: Formula, frame: pd.DataFrame, account: Rows) -> tuple[Design, Floats]:
    covariates = formula.covariates(frame)
    for name, blank in covariates.blanks.items():
        account.leave_out_blank(blank, name)
    design, arrays = covariates.fit(account.used)
    if design.smooths:
        raise InputError(
            f"{design.smooths[0].label} is for fit_quantile. The network finds curved effects by itself; "
            "in the other hazard models write ns(x, 3)."
        )
    return design, arrays.matrix


def _outcome(
    formula: Formula, frame: pd.DataFrame, columns: Columns, account: Rows
) -> tuple[Floats, Floats, Floats | None, tuple[Text, ...]]:
    """Each row's left end, right end and entry time, and any remarks on its status codes."""
    entry = None if columns.entry is None else tables.evaluate(frame, columns.entry)
    if formula.kind == "Interval":
        if columns.event is not None or columns.censored is not None:
            raise InputError("event and censored name status codes, and Interval(left, right) has no status.")
        return (*formula.interval(frame), entry, ())
    if plain := formula.logged_time():
        raise InputError(
            f"A hazard needs the time itself: write {plain} in place of {formula.label('time')}."
        )
    outcome = formula.survival(frame, event=columns.event, censored=columns.censored)
    if outcome.entry is not None and entry is not None:
        raise InputError("The entry time is given twice: in Surv(entry, time, status), and as entry.")
    account.leave_out_blank(np.isnan(outcome.time), formula.label("time"))
    if "status" in formula.outcome:
        account.leave_out_blank(np.isnan(outcome.status), formula.label("status"))
    happened = outcome.status == 1
    left = np.where(happened, 0.0, outcome.time) if formula.kind == "CurrentStatus" else outcome.time
    return (
        left,
        np.where(happened, outcome.time, np.inf),
        outcome.entry if entry is None else entry,
        outcome.notes,
    )

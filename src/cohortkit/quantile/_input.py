"""From a table and a formula to the rows that the estimator takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError, check_count
from cohortkit.quantile._cohort import Cohort, Smooth
from cohortkit.quantile._design import knot_counts
from cohortkit.results import Notes
from cohortkit.results.clusters import warn_of_few_clusters
from cohortkit.tables.columns import series_numbers
from cohortkit.text import Text

OneTermKnots = int | Sequence[float] | None
Knots = OneTermKnots | Mapping[str, OneTermKnots]

MOST_KNOTS = 50
MOST_COLUMNS = 500


@dataclass(frozen=True)
class Roles:
    """The columns that play a part outside the formula."""

    eligible: str | None
    strata: tuple[str, ...]
    weights: str | None
    cluster: str | None


def read_cohort(
    frame: pd.DataFrame,
    formula: tables.Formula,
    outcome: tables.Survival,
    roles: Roles,
    knots: Knots,
    notes: Notes,
) -> tuple[Cohort, tables.Design, tables.Rows]:
    """Check the columns, leave out the rows that lack one, and build the design."""
    if formula.kind != "Surv" or outcome.entry is not None:
        raise InputError("Quantile regression takes the outcome Surv(time, status), without late entry.")
    covariates = formula.covariates(frame)
    count, cluster = tables.weights(frame, roles.weights), tables.clusters(frame, roles.cluster)
    strata = {name: tables.categories(frame, name).codes for name in roles.strata}
    marked = None if roles.eligible is None else tables.flags(frame, roles.eligible)

    blanks = [(formula.label("time"), np.isnan(outcome.time)), *covariates.blanks.items()]
    blanks += [(name, codes < 0) for name, codes in strata.items()]
    blanks += [(str(roles.eligible), np.isnan(marked))] if marked is not None else []
    blanks += [(str(roles.weights), np.isnan(count))] if count is not None else []
    blanks += [(str(roles.cluster), cluster < 0)] if cluster is not None else []
    rows = tables.Rows(len(frame))
    for name, blank in blanks:
        rows.leave_out_blank(blank, name)
    if count is not None:
        rows.leave_out_zero(count, roles.weights)
    rows.refuse_if_none()

    used = rows.used.copy()
    eligible = _eligible(frame, outcome, marked, roles.eligible, used)
    design, arrays = covariates.fit(used)
    taken = slice(None) if used.all() else used
    cohort = Cohort(
        y=outcome.time[taken],
        status=outcome.status[taken],
        count=np.broadcast_to(1.0, len(arrays.matrix)) if count is None else count[used],
        eligible=eligible[used],
        linear=_linear_columns(frame, design, arrays.matrix, taken),
        names=design.columns,
        smooths=_smooths(design, arrays, knots),
        stratum=_combined([codes[used] for codes in strata.values()]),
        cluster=tables.clusters_used(cluster, used, roles.cluster),
    )
    _check_cohort(cohort, formula)
    _remark(cohort, notes)
    return cohort, design, rows


def _linear_columns(
    frame: pd.DataFrame, design: tables.Design, matrix: Floats, rows: Bools | slice
) -> tuple[Floats, ...]:
    """The matrix's columns. One that is simply a column of the table is a view of it."""
    numeric = {variable.name for variable in design.variables if variable.kind == "number"}
    plain = {t.start: t.label for t in design.terms if t.label in numeric and t.parts[0].kind == "number"}
    return tuple(
        series_numbers(frame, plain[column], frame[plain[column]])[rows]
        if column in plain
        else matrix[:, column].copy()
        for column in range(matrix.shape[1])
    )


def _eligible(
    frame: pd.DataFrame, outcome: tables.Survival, marked: Floats | None, name: str | None, used: Bools
) -> Bools:
    eligible = np.ones(len(frame), bool) if outcome.alive is None else ~outcome.alive
    if marked is None:
        return eligible
    if (impossible := used & (marked == 0) & np.isnan(outcome.status)).any():
        raise InputError(
            f"The status is blank in {tables.name_rows(frame, impossible)}, where {tables.quoted(str(name))} "
            "says that it cannot be. Mark every row that could have been blank as eligible."
        )
    return np.asarray(eligible & (marked == 1))


def _combined(strata: list[Ints]) -> Ints | None:
    """Number the combinations of levels that occur."""
    combined = None
    for codes in strata:
        joined = codes if combined is None else combined * (codes.max() + 1) + codes
        combined = np.unique(joined, return_inverse=True)[1]
    if combined is not None and combined.max() >= tables.limits.MAX_LEVELS:
        raise InputError(f"The strata have more than {tables.limits.MAX_LEVELS} combinations, the limit.")
    return combined


def _smooths(design: tables.Design, arrays: tables.Arrays, knots: Knots) -> tuple[Smooth, ...]:
    if knots is not None and not design.smooths:
        raise InputError("knots is given, but the formula has no vc() or s() term.")
    names = [name for term in design.smooths for name in (term.label, term.by)]
    if isinstance(knots, Mapping) and (strangers := [name for name in knots if name not in names]):
        raise InputError(
            f"knots names {tables.quoted(strangers[0])}, but the curves are {tables.listed(names[::2])}."
        )
    smooths: list[Smooth] = []
    for index, (term, (x, u)) in enumerate(zip(design.smooths, arrays.smooths, strict=True)):
        own = knots.get(term.label, knots.get(term.by)) if isinstance(knots, Mapping) else knots
        centred = x is None or any(earlier.x == term.x for earlier in design.smooths[:index])
        smooths.append(Smooth(term.label, x, u, centred, _check_knots(own)))
    return tuple(smooths)


def _check_knots(knots: OneTermKnots) -> int | tuple[float, ...] | None:
    if knots is None:
        return None
    if isinstance(knots, Integral):
        check_count("knots", int(knots), 0, MOST_KNOTS)
        return int(knots)
    positions = np.asarray(knots, dtype=object)
    if positions.ndim != 1 or not all(
        isinstance(knot, Real) and np.isfinite(float(knot)) for knot in positions
    ):
        raise InputError(f"knots must be a whole number, or a list of positions, not {knots!r}.")
    check_count("The number of knots", len(positions), 0, MOST_KNOTS)
    return tuple(map(float, positions))


def _check_cohort(cohort: Cohort, formula: tables.Formula) -> None:
    status = tables.quoted(formula.label("status") if "status" in formula.outcome else "status")
    known = ~np.isnan(cohort.status)
    if not known.any():
        raise InputError(f"No known status: {status} is blank in every row used.")
    if not (cohort.status == 1).any():
        raise InputError(
            f"No events: {status} marks none in the rows used. If it holds codes, name the event's."
        )
    if not known.all() and not (known & cohort.eligible).any():
        raise InputError(
            f"No known status among the eligible rows, so nothing says what a blank {status} hides."
        )
    if cohort.y.min() == cohort.y.max():
        raise InputError(f"The time {tables.quoted(formula.label('time'))} is the same in every row used.")
    chosen = knot_counts(cohort)[-1]
    knots = [
        chosen if s.knots is None else s.knots if isinstance(s.knots, int) else len(s.knots)
        for s in cohort.smooths
    ]
    if len(cohort.names) + sum(knots) + 4 * len(knots) > MOST_COLUMNS:
        raise InputError(
            f"The model has more than {MOST_COLUMNS} columns, the limit for quantile regression. "
            "Use fewer terms, levels or knots."
        )


def _remark(cohort: Cohort, notes: Notes) -> None:
    if (cohort.count % 1).any():
        notes.warn(
            Text(
                "Some weights are not whole numbers. They are read as numbers of people, {total:,.1f} in "
                "all, so the intervals are wrong if they are sampling weights.",
                total=float(cohort.count.sum()),
            )
        )
    warn_of_few_clusters(cohort.cluster, notes)

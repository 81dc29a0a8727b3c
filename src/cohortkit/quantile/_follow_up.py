"""Finding where covariates, such as the date of entry, fix the end of follow-up.

No Cox model can describe censoring that is an exact function of the covariates. But it leaves a mark: a
large share of the censored rows lie on a frontier, with nobody followed for longer. That frontier is
then each row's latest horizon, and the censoring model has only the drop-outs to explain.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.columns import Whitening
from cohortkit.errors import FitError
from cohortkit.quantile._cohort import Cohort
from cohortkit.quantile._design import main_effects
from cohortkit.quantile._solve import solve_whitened

_LEAST_SHARE = 0.05
_MOST_PLANES = 3
_FRONTIER_LEVEL = np.array([0.98])
# Uncensored rows count just enough to keep the frontier above them where censored ones are few.
_UNCENSORED_WEIGHT = 0.05
# In a band under the frontier, censorings lie at least this densely: as a share of all, per standard
# deviation of the frontier. A band that would cost more of the events is left to the Cox model.
_DENSITY, _MOST_EVENTS_CUT = 0.3, 1 / 3


@dataclass(frozen=True)
class Edge:
    """Follow-up shortens, in any shape, as `sign` times covariate number `column` rises.

    `highest` is the highest such value of anyone followed to each of `times`.
    """

    column: int
    sign: float
    times: Floats
    highest: Floats

    def __call__(self, covariates: Sequence[Floats]) -> Floats:
        """The longest follow-up of anyone with as high a value."""
        return self.times[np.searchsorted(-self.highest, -self.sign * covariates[self.column], "right") - 1]


@dataclass(frozen=True)
class Plane:
    """Follow-up is sure to last until a linear function of the covariates, and ends soon after.

    That is a value of y or, where y is a log, of exp(y - `log_unit`). Its fields are saved with a model.
    """

    slopes: Floats
    intercept: float
    log_unit: float | None

    def __call__(self, covariates: Sequence[Floats] | Floats) -> Floats:
        end = np.asarray(sum(slope * values for slope, values in zip(self.slopes, covariates, strict=True)))
        end += self.intercept
        return end if self.log_unit is None else np.log(np.maximum(end, 1e-300)) + self.log_unit


@dataclass(frozen=True)
class EndOfFollowUp:
    """`end` is the earliest frontier in each row of the cohort. `terms` are those that move it."""

    edge: Edge | None
    planes: tuple[Plane, ...]
    end: Floats
    terms: tuple[str, ...]


def find_end_of_follow_up(cohort: Cohort, rows: Ints) -> EndOfFollowUp | None:
    """The frontiers that stand out in `rows`, if any. These are in rising order of y."""
    if not cohort.covariates:
        return None
    names, covariates = zip(*cohort.covariates, strict=True)
    y, count, status = cohort.y[rows], cohort.count[rows], cohort.status[rows]
    censored = count * (status != 1) * (y < y[-1])
    # Chance alone puts about log n rows on a frontier.
    chance = 4 * np.log(count.sum())
    edge = _find_edge(covariates, rows, y, censored, max(chance, _LEAST_SHARE * censored.sum()))
    end = edge(covariates) if edge else np.full(len(cohort.y), np.inf)
    movers, planes = {edge.column} if edge else set(), []

    censored, events = censored * (status == 0), count * (status == 1)
    least = max(chance + 2 * len(covariates), _LEAST_SHARE * censored.sum())
    for plane in _find_planes(cohort, rows, censored > 0, least):
        own_end = np.maximum(plane(covariates), y[0])
        cut = (y >= own_end[rows]) & (y < end[rows])
        if censored @ cut > least and events @ cut <= _MOST_EVENTS_CUT * events.sum():
            planes.append(plane)
            end = np.minimum(end, own_end)
            moves = np.abs(plane.slopes) * [values.std() for values in covariates]
            movers.update(np.flatnonzero(moves > 0.1 * moves.max()).tolist())
    terms = tuple(dict.fromkeys(names[column] for column in sorted(movers)))
    return EndOfFollowUp(edge, tuple(planes), end, terms) if terms else None


def _find_edge(
    covariates: Sequence[Floats], rows: Ints, y: Floats, censored: Floats, least: float
) -> Edge | None:
    """The edge along one covariate that holds the most censored people, if over `least`."""
    found, first_later = None, np.searchsorted(y, y, "right")
    for column, unsorted in enumerate(covariates):
        taken = unsorted[rows]
        for sign, values in ((1.0, taken), (-1.0, -taken)):
            highest = np.append(np.maximum.accumulate(values[::-1])[::-1], -np.inf)
            if (on_edge := float(censored @ (values > highest[first_later]))) > least:
                least, found = on_edge, Edge(column, sign, y, highest[:-1])
    return found


def _find_planes(cohort: Cohort, rows: Ints, censored: Bools, least: float) -> Iterator[Plane]:
    """One plane after another, each among the censored rows that the earlier ones leave."""
    y, count = cohort.y[rows], cohort.count[rows]
    x, whitening = main_effects(cohort, rows)
    for _ in range(_MOST_PLANES):
        if count @ censored <= least:
            return
        found = []
        for log_unit in (None, float(y[-1])):
            with suppress(FitError):
                found.append(_fit_plane(x, whitening, y, count, censored, log_unit))
        excess, plane = max(found, key=lambda pair: pair[0], default=(0.0, None))
        if plane is None or excess <= least:
            return
        yield plane
        censored = censored & (y < plane([values for _, values in cohort.covariates])[rows])


def _fit_plane(
    x: Floats, whitening: Whitening, y: Floats, count: Floats, censored: Bools, log_unit: float | None
) -> tuple[float, Plane | None]:
    """A high quantile of the censoring times, lowered through the band in which they crowd beneath it.

    Dates are rounded, and the last contact comes a little before the close, so the band has some depth.
    Also gives the number of censored people in it beyond an even spread.
    """
    time = y if log_unit is None else np.exp(y - log_unit)
    white, _ = solve_whitened(x, time, count * np.where(censored, 1, _UNCENSORED_WEIGHT), _FRONTIER_LEVEL)
    frontier, spread = white[:-1] @ x + white[-1], np.linalg.norm(white[:-1])
    below, rounding = frontier - time, 1e-9 * (time[-1] - time[0])
    # A censoring in the first half of someone's possible follow-up is a drop-out.
    near = np.flatnonzero(censored & (2 * np.abs(below) + 1e3 * rounding < frontier - time[0]))
    if not len(near) or spread < 1e3 * rounding:
        return 0.0, None
    near = near[np.argsort(below[near])]
    excess = np.cumsum(count[near]) - _DENSITY * (count @ censored) * np.abs(below[near]) / spread
    depth = max(below[near[excess.argmax()]], 0) + rounding
    if count @ (below < -depth) > 0.1 * excess.max():
        return 0.0, None
    slopes = white[:-1] @ whitening.transform
    return excess.max(), Plane(slopes, float(white[-1] - depth - slopes @ whitening.mean), log_unit)

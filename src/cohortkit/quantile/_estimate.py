"""The point estimate, from arrays: weights, the choice of knots, and the capped fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.columns import Whitening, whiten
from cohortkit.errors import FitError, InputError
from cohortkit.quantile._capped import fit_capped
from cohortkit.quantile._cohort import Cohort, Options
from cohortkit.quantile._design import Design, build_design, knot_counts, main_effects
from cohortkit.quantile._follow_up import EndOfFollowUp, find_end_of_follow_up
from cohortkit.quantile._refit import Sample
from cohortkit.quantile._simplex import OPTIMAL, UNBOUNDED, UNDETERMINED
from cohortkit.quantile._smoothing import Problem, settle
from cohortkit.quantile._weights import FLOORS, Weighting, curved_columns, fit_weights, linear_columns


class UndeterminedError(FitError):
    """The rows with weight do not determine every coefficient."""


@dataclass(frozen=True)
class Estimate:
    """A fit to `rows` of a cohort, which are in the sample's order.

    `white` holds the slopes of the whitened design, then an intercept for each of `taus`.
    `determined` is false if the pairs below the horizon leave a slope open. `knot_search` gives the
    criterion for each number of interior knots tried. `covariates` leads to the censoring model's columns.
    """

    rows: Ints
    design: Design
    weighting: Weighting
    taus: Floats
    white: Floats
    objective: float
    determined: bool
    knot_search: tuple[tuple[int, float], ...] = ()
    ending: EndOfFollowUp | None = None
    covariates: Whitening | None = None

    @property
    def coefficients(self) -> Floats:
        return self.design.restore(self.white)

    @cached_property
    def room(self) -> Floats:
        """Per row, the intercept at which its fit would reach its horizon."""
        fitted = self.white[: len(self.design.x)] @ self.design.x
        room: Floats = self.weighting.weights.horizon - self.weighting.rules.margin - fitted
        return room

    @property
    def share_below(self) -> Floats:
        """Per level, the share of people whose fitted quantile lies below their horizon."""
        count, room = self.weighting.sample.people, self.room
        return np.array([count @ (room > c) / count.sum() for c in self.white[len(self.design.x) :]])

    @property
    def estimable(self) -> Bools:
        """The levels that have a pair of positive weight below the horizon."""
        widest = self.room[self.weighting.weights.weight > 0].max()
        return np.asarray(self.white[len(self.design.x) :] < widest)

    def at_levels(self, kept: Bools) -> "Estimate":
        slopes = np.ones(len(self.design.x), bool)
        return replace(self, taus=self.taus[kept], white=self.white[np.concatenate([slopes, kept])])


def estimate(cohort: Cohort, options: Options) -> Estimate:
    """Fit the model. Levels that lie wholly beyond the horizon are still in the answer."""
    rows = _ordered_rows(cohort, options)
    counts = knot_counts(cohort)
    # A variable with few distinct values cannot carry the usual number of knots.
    fewer = range(counts[0] - 1, -1, -1) if len(counts) > 1 else range(0)
    failure = None
    for first in chain(counts[:1], fewer):
        try:
            best = _first_fit(cohort, rows, options, first)
            break
        except (UndeterminedError, _DependentError) as error:
            failure = error
    else:
        assert failure is not None
        raise failure

    search = {first: _criterion(best)}
    for knots in counts[1:]:
        try:
            design = _independent(build_design(cohort, rows, knots))
            candidate = fit_design(rows, design, best.weighting, best.taus)
        except (UndeterminedError, _DependentError):
            continue
        search[knots] = _criterion(candidate)
        if search[knots] < _criterion(best):
            best = replace(candidate, ending=best.ending, covariates=best.covariates)
    return replace(best, knot_search=tuple(search.items()) if len(counts) > 1 else ())


def fit_design(
    rows: Ints, design: Design, weighting: Weighting, taus: Floats, start: Floats | None = None
) -> Estimate:
    """Minimise the capped loss: from all pairs or, given a `start`, from those it puts below the horizon."""
    sample, weights = weighting.sample, weighting.weights
    y, weight = np.minimum(sample.y, weights.horizon), weights.weight * sample.people
    white = rough_fit(design.x, y, weight, taus) if start is None else start.copy()
    status, objective, determined = fit_capped(
        design.x, y, weight, weights.horizon, taus, weighting.rules.margin, start is not None, white
    )
    if status == UNDETERMINED:
        raise UndeterminedError(
            f"Too few events to estimate {', '.join(undetermined(design, weight > 0)) or 'every term'}: "
            "among "
            "the rows with an event it is constant or repeats other terms. Merge rare levels or drop the "
            "term."
        )
    if status == UNBOUNDED and (weight < 0).any():
        raise FitError(
            "The augmented method's negative weights leave its loss without a minimum. "
            'It needs more rows: use method="imputation".'
        )
    if status != OPTIMAL:
        raise FitError("The solver did not reach the minimum. Check the covariates for extreme values.")
    return Estimate(
        rows,
        design,
        replace(weighting, sample=sample._replace(x=design.x)),
        taus,
        white,
        objective,
        determined,
    )


def rough_fit(x: Floats, y: Floats, weight: Floats, taus: Floats) -> Floats:
    """A start for the solver on whitened columns: least squares, made robust on a few thousand rows."""
    stride = 1 + len(y) // max(2000, 50 * len(x))
    x, y, weight = (np.ascontiguousarray(values[..., ::stride]) for values in (x, y, np.maximum(weight, 0)))
    white = np.zeros(len(x) + len(taus))
    white[: len(x)] = x @ (y - y.mean()) / len(y)
    settle(Problem(x, y, weight, taus, np.ones((len(taus), len(y)), bool), np.zeros(len(white))), white)
    return white


def undetermined(design: Design, informative: Bools) -> list[str]:
    """The terms that the `informative` rows alone leave dependent on earlier ones."""
    x = np.ascontiguousarray(design.x[:, informative])
    if x.shape[1] == 0:
        return list(dict.fromkeys(design.names))
    # Whitened columns have unit variance, so one that is constant here keeps only rounding error.
    constant = np.ptp(x, axis=1) < 1e-9
    x[constant] = 0.0
    dependent = whiten(x, np.ones(x.shape[1]))[1].dependent
    return list(dict.fromkeys(design.names[column] for column in dependent))


class _DependentError(InputError):
    pass


def _independent(design: Design) -> Design:
    names = list(dict.fromkeys(design.names[column] for column in design.whitening.dependent))
    if not names:
        return design
    advice = "Remove it, or a term that it repeats."
    if any(design.names.count(name) > 1 for name in names):
        advice = (
            "A curve already holds its variable's plain effect, so leave that out; "
            "it also needs at least four distinct values to run over, and more with knots."
        )
    raise _DependentError(
        f"Dependent columns: {', '.join(names)} is constant, or a combination of earlier terms, "
        f"in the {design.x.shape[1]:,} rows used. {advice}"
    )


def _ordered_rows(cohort: Cohort, options: Options) -> Ints:
    rows = np.argsort(cohort.y) if cohort.stratum is None else np.lexsort((cohort.y, cohort.stratum))
    return rows[~np.isnan(cohort.status[rows])] if options.method == "complete-case" else rows


def _first_fit(cohort: Cohort, rows: Ints, options: Options, knots: int) -> Estimate:
    """Work out the weights, which then serve every number of knots, and fit with them."""
    design = _independent(build_design(cohort, rows, knots))
    (covariates, whitening), taus = main_effects(cohort, rows, design), np.array(options.levels)
    sample = _sample(cohort, rows, options, design.x, covariates)
    may_end = options.censoring == "auto" and options.horizon is not None
    if ending := find_end_of_follow_up(cohort, rows) if may_end else None:
        sample = sample._replace(end=ending.end)
    if sample.modelled.any():
        sample = _with_status_model(sample, rows, design, covariates, options)
    weighting = fit_weights(sample, options)
    if weighting.rules.floor == FLOORS[-1] and abs(weighting.mean_weight - 1) > 0.1:
        raise FitError(
            f"The censoring model does not fit: the weights average {weighting.mean_weight:.2f} where they "
            "should average 1. Give a horizon that everyone's follow-up could reach, or name strata."
        )
    return replace(fit_design(rows, design, weighting, taus), ending=ending, covariates=whitening)


def _sample(cohort: Cohort, rows: Ints, options: Options, x: Floats, covariates: Floats) -> Sample:
    status, zeros, no_columns = cohort.status[rows], np.zeros(len(rows), np.int64), np.empty((0, len(rows)))
    needs_model = options.method == "calibration" or np.isnan(status).any()
    return Sample(
        x=x,
        y=cohort.y[rows],
        people=cohort.count[rows],
        status=status,
        modelled=cohort.eligible[rows] if needs_model else np.zeros(len(rows), bool),
        stratum=zeros if cohort.stratum is None else cohort.stratum[rows],
        period=zeros,
        end=np.full(len(rows), np.inf),
        censoring_columns=no_columns if options.censoring == "km" else covariates,
        status_columns=no_columns,
        known_columns=no_columns,
    )


def _with_status_model(
    sample: Sample, rows: Ints, design: Design, covariates: Floats, options: Options
) -> Sample:
    sample = sample._replace(status_columns=linear_columns(sample, covariates))
    if options.method == "augmented":
        sample = sample._replace(known_columns=sample.status_columns)
    if options.status_model == "linear":
        return sample
    pilot_options = Options(options.levels, censoring=options.censoring)
    slopes = fit_design(rows, design, fit_weights(sample, pilot_options), np.array(options.levels)).white
    residual = sample.y - slopes[: len(design.x)] @ design.x
    sample = sample._replace(status_columns=np.empty((0, len(rows))))  # frees it before the next is built
    return sample._replace(status_columns=curved_columns(sample, covariates, residual, options.status_model))


def _criterion(fit: Estimate) -> float:
    size = fit.weighting.effective_size
    return float(np.log(max(fit.objective, 1e-300)) + len(fit.white) * np.log(size) / (2 * size))

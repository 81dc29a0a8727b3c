"""The point estimate, from arrays: the weights, then the choice of knots."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.errors import FitError, InputError
from cohortkit.quantile._cohort import Cohort, Options
from cohortkit.quantile._descent import Estimate, UndeterminedError, fit_design
from cohortkit.quantile._design import Design, build_design, knot_counts, main_effects
from cohortkit.quantile._follow_up import find_end_of_follow_up
from cohortkit.quantile._refit import Sample
from cohortkit.quantile._weights import FLOORS, curved_columns, fit_weights, linear_columns

_NO_COLUMNS = np.empty((0, 0))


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

    if len(counts) == 1:
        return best

    # One design matrix at a time is held, and the chosen one is built again.
    best = _with_columns(best, _NO_COLUMNS)
    fits = {first: best}
    for knots in counts[1:]:
        with suppress(UndeterminedError, _DependentError):
            fits[knots] = _with_columns(
                fit_design(rows, _independent(build_design(cohort, rows, knots)), best.weighting, best.taus),
                _NO_COLUMNS,
            )
    search = {knots: _criterion(fit) for knots, fit in fits.items()}
    chosen = min(search, key=search.__getitem__)
    fit = _with_columns(fits[chosen], build_design(cohort, rows, chosen).x)
    return replace(fit, ending=best.ending, covariates=best.covariates, knot_search=tuple(search.items()))


def _with_columns(fit: Estimate, x: Floats) -> Estimate:
    weighting = replace(fit.weighting, sample=fit.weighting.sample._replace(x=x))
    return replace(fit, design=replace(fit.design, x=x), weighting=weighting)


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
    covariates, whitening = main_effects(cohort, rows, design)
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
    fit = fit_design(rows, design, weighting, weighting.levels(options.levels))
    return replace(fit, ending=ending, covariates=whitening)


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
    residual, period, gammas = _pilot(sample, rows, design, options)
    sample = sample._replace(status_columns=_NO_COLUMNS)  # frees it before the next is built
    columns = curved_columns(sample, covariates, residual, options.status_model, period, gammas)
    return sample._replace(status_columns=columns)


def _pilot(sample: Sample, rows: Ints, design: Design, options: Options) -> tuple[Floats, Ints, Floats]:
    """The residuals and the censoring model of imputation with a linear status model."""
    weighting = fit_weights(sample, Options(censoring=options.censoring))
    slopes = fit_design(rows, design, weighting, weighting.levels(options.levels)).white[: len(design.x)]
    return sample.y - slopes @ design.x, weighting.sample.period, weighting.nuisance.censoring


def _criterion(fit: Estimate) -> float:
    size = fit.weighting.effective_size
    return float(np.log(max(fit.objective, 1e-300)) + len(fit.white) * np.log(size) / (2 * size))

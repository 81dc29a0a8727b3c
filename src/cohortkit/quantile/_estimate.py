"""The point estimate, from arrays: the weights, then the choice of knots."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from cohortkit.choices import QuantileStatusModel
from cohortkit.compute import Floats, Ints
from cohortkit.errors import FitError, InputError
from cohortkit.quantile._cohort import Cohort, Options
from cohortkit.quantile._descent import Estimate, UndeterminedError, fit_design
from cohortkit.quantile._design import Design, build_design, knot_counts, main_effects
from cohortkit.quantile._follow_up import EndOfFollowUp, find_end_of_follow_up
from cohortkit.quantile._refit import Sample
from cohortkit.quantile._status_columns import curved_columns, linear_columns, spread_varies
from cohortkit.quantile._weights import FLOORS, Weighting, fit_weights

_NO_COLUMNS = np.empty((0, 0))
# By luck in where its knots fall, a curve may gain as much as this many coefficients cost.
_LUCK = 2


def estimate(cohort: Cohort, options: Options) -> Estimate:
    """Fit the model. Levels that lie wholly beyond the horizon are still in the answer."""
    rows = _ordered_rows(cohort, options)
    may_end = options.censoring == "auto" and options.horizon is not None
    ending = find_end_of_follow_up(cohort, rows) if may_end else None
    if ending and ending.planes:
        cohort = replace(cohort, y=np.minimum(cohort.y, ending.end))
        rows = _ordered_rows(cohort, options)
    counts = knot_counts(cohort)
    # A variable with few distinct values cannot carry the usual number of knots.
    fewer = range(counts[0] - 1, -1, -1) if len(counts) > 1 else range(0)
    failure = None
    for first in chain(counts[:1], fewer):
        try:
            best = _first_fit(cohort, rows, options, ending, first)
            break
        except (UndeterminedError, _DependentError) as error:
            failure = error
    else:
        assert failure is not None
        raise failure

    if len(counts) == 1:
        return best
    best = _with_columns(best, _NO_COLUMNS)
    return _choose_knots(cohort, best, first, counts[1:])


def _choose_knots(cohort: Cohort, fewest: Estimate, first: int, others: range) -> Estimate:
    """One design matrix at a time is held, and the chosen one is built again."""
    fits, size = {first: fewest}, fewest.weighting.effective_size
    per_coefficient = np.log(size) / (2 * size)

    def criterion(fit: Estimate) -> float:
        return float(np.log(max(fit.objective, 1e-300)) + len(fit.white) * per_coefficient)

    def fit_with(knots: int) -> Estimate:
        design = _independent(build_design(cohort, fewest.rows, knots))
        return _with_columns(fit_design(fewest.rows, design, fewest.weighting, fewest.taus), _NO_COLUMNS)

    for knots in (others[-1], *others[:-1]):
        # Fewer knots fit hardly better than the most do, which bounds what they can gain.
        if (most := fits.get(others[-1])) is not None:
            spared = (len(most.white) - len(fewest.white)) * (others[-1] - knots) / (others[-1] - first)
            if criterion(most) - (spared + _LUCK) * per_coefficient > min(map(criterion, fits.values())):
                break
        with suppress(UndeterminedError, _DependentError):
            fits[knots] = fit_with(knots)
    search = {knots: criterion(fits[knots]) for knots in sorted(fits)}
    chosen = min(search, key=search.__getitem__)
    fit = _with_columns(fits[chosen], build_design(cohort, fewest.rows, chosen).x)
    found = {name: getattr(fewest, name) for name in ("ending", "covariates", "status_model")}
    return replace(fit, knot_search=tuple(search.items()), **found)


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
    if cohort.stratum is None and not np.diff(cohort.y[rows]).all():
        # The fast sort orders ties differently on different processors, and the draws would follow it.
        rows = np.argsort(cohort.y, kind="stable")
    return rows[~np.isnan(cohort.status[rows])] if options.method == "complete-case" else rows


def _first_fit(
    cohort: Cohort, rows: Ints, options: Options, ending: EndOfFollowUp | None, knots: int
) -> Estimate:
    """Work out the weights, which then serve every number of knots, and fit with them."""
    design = _independent(build_design(cohort, rows, knots))
    covariates, whitening = main_effects(cohort, rows) if cohort.smooths else (design.x, design.whitening)
    sample = _sample(cohort, rows, options, design.x, covariates)
    if ending:
        sample = sample._replace(end=ending.end[rows])
    weighting, status_model = _weigh(sample, rows, design, covariates, options)
    if weighting.rules.floor == FLOORS[-1] and abs(weighting.mean_weight - 1) > 0.1:
        raise FitError(
            f"The censoring model does not fit: the weights average {weighting.mean_weight:.2f} where they "
            "should average 1. Give a horizon that everyone's follow-up could reach, or name strata."
        )
    fit = fit_design(rows, design, weighting, weighting.levels(options.levels))
    return replace(fit, ending=ending, covariates=whitening, status_model=status_model)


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
        end=np.broadcast_to(np.inf, len(rows)),
        censoring_columns=no_columns if options.censoring == "km" else covariates,
    )


def _weigh(
    sample: Sample, rows: Ints, design: Design, covariates: Floats, options: Options
) -> tuple[Weighting, QuantileStatusModel | None]:
    """The weights, and the status model behind them if one is needed."""
    if not sample.modelled.any():
        return fit_weights(sample, options), None
    sample = sample._replace(status_columns=linear_columns(sample, covariates))
    if options.method == "augmented":
        sample = sample._replace(known_columns=sample.status_columns)
    if options.status_model == "linear":
        return fit_weights(sample, options), "linear"
    residual, period, gammas = _pilot(sample, rows, design, options)

    def weights_with(model: QuantileStatusModel) -> Weighting:
        columns = curved_columns(sample, covariates, residual, model, period, gammas)
        return fit_weights(sample._replace(status_columns=columns), options)

    if options.status_model != "rich":
        flexible = weights_with("flexible")
        probability = flexible.weights.statuses.probability
        if options.status_model == "flexible" or not spread_varies(sample, covariates, residual, probability):
            return flexible, "flexible"
    return weights_with("rich"), "rich"


def _pilot(sample: Sample, rows: Ints, design: Design, options: Options) -> tuple[Floats, Ints, Floats]:
    """The residuals and the censoring model of imputation with a linear status model."""
    weighting = fit_weights(sample, Options(censoring=options.censoring))
    slopes = fit_design(rows, design, weighting, weighting.levels(options.levels)).white[: len(design.x)]
    return sample.y - slopes @ design.x, weighting.sample.period, weighting.nuisance.censoring

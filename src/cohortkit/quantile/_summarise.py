"""From an estimate and its draws to the model that is shown and saved, and the cautions that go with it."""

from dataclasses import replace
from typing import Any

import numpy as np

from cohortkit.compute import Bools, Floats
from cohortkit.compute.columns import add_gram
from cohortkit.compute.ranks import weighted_quantiles
from cohortkit.errors import ConvergenceWarning, FitError
from cohortkit.quantile._bootstrap import largest_deviations, successful, zero_test
from cohortkit.quantile._censoring import baseline_hazards
from cohortkit.quantile._cohort import Cohort, Options
from cohortkit.quantile._descent import Estimate, undetermined
from cohortkit.quantile._model import Curve, QuantileModel, Reach
from cohortkit.quantile._refit import drop_out_status
from cohortkit.results import Notes
from cohortkit.tables import Design, Formula
from cohortkit.text import Text

_REACH_POINTS = 513
_THIN_SHARE = 0.1
_FEWEST_PEOPLE = 4


def drop_unreached_levels(fit: Estimate, notes: Notes) -> Estimate:
    """A level with no pair below the horizon has no intercept to estimate."""
    estimable = fit.estimable
    if not estimable.any():
        before = fit.weighting.share_before_horizon
        raise FitError(
            f"Every quantile level lies beyond the horizon: only about {before:.1%} of people have the event "
            f"before it. Ask for levels below that share, such as {before / 2:.2g}."
        )
    if not estimable.all():
        notes.warn(
            Text(
                "These levels lie beyond the horizon for everyone, and were dropped: {levels:.3g}.",
                levels=fit.taus[~estimable].tolist(),
            )
        )
    return fit if estimable.all() else fit.at_levels(estimable)


def summarise(
    formula: Formula,
    design: Design,
    cohort: Cohort,
    options: Options,
    fit: Estimate,
    draws: Floats,
    confidence: float,
) -> QuantileModel:
    """`draws` is (draw, coefficient), failed draws included."""
    coefficients, good = fit.coefficients, successful(draws)
    size = len(coefficients)
    covariance = np.cov(good.T).reshape(size, size) if len(good) > 1 else np.full((size, size), np.nan)
    informative = (fit.weighting.weights.weight > 0) & (fit.room > fit.white[len(fit.design.x) :].min())
    indicators = [column for column, values in enumerate(cohort.linear) if _is_indicator(values)]
    return QuantileModel(
        design=design,
        outcome=formula.label("time"),
        logged=formula.logged_time(),
        levels=fit.taus,
        coefficients=coefficients,
        covariance=covariance,
        curves=tuple(_with_band(curve, coefficients, good, confidence) for curve in _curves(cohort, fit)),
        share_below=fit.share_below,
        reach=_reach(fit),
        open_terms=() if fit.determined else tuple(undetermined(fit.design, informative)),
        indicators=tuple(cohort.names[column] for column in indicators),
        sparse_terms=_sparse(fit, informative, indicators) if len(draws) and indicators else (),
        facts=_facts(options, fit) | {"draws": len(draws), "failed_draws": len(draws) - len(good)},
    )


def _is_indicator(values: Floats) -> bool:
    return values[0] in (0, 1) and bool(((values == 0) | (values == 1)).all())


def _sparse(fit: Estimate, informative: Bools, indicators: list[int]) -> tuple[str, ...]:
    """The indicators whose effect rests on so few people that resampling them shows little of its error."""
    x, people = fit.design.x, fit.weighting.sample.people
    share = informative * np.clip(fit.weighting.weights.weight, 0, 1)
    mass = share * people
    mean, gram = x @ mass / mass.sum(), np.zeros((len(x), len(x)))
    add_gram(x, mass, gram)
    inverse = np.linalg.pinv(gram - mass.sum() * np.outer(mean, mean), 1e-10, hermitian=True)
    sparse = []
    for column in indicators:
        direction = inverse @ fit.design.whitening.transform[:, column]
        influence = (share * (direction @ x - direction @ mean)) ** 2
        if (people @ influence) ** 2 < _FEWEST_PEOPLE * (people @ influence**2):
            sparse.append(fit.design.names[column])
    return tuple(sparse)


def _curves(cohort: Cohort, fit: Estimate) -> list[Curve]:
    curves, start = [], len(cohort.names)
    for smooth, basis in zip(cohort.smooths, fit.design.bases, strict=True):
        spread = weighted_quantiles(smooth.u, cohort.count, np.array([0.05, 0.25, 0.75, 0.95]))
        curves.append(Curve(smooth.label, basis, start, spread))
        start += basis.width
    return curves


def _with_band(curve: Curve, coefficients: Floats, draws: Floats, confidence: float) -> Curve:
    """Add the simultaneous band's multiplier, and the test that the curve is constant."""
    if len(draws) < 2:
        return curve
    on_grid = curve.contrasts(curve.grid, len(coefficients))
    centred = on_grid - on_grid.mean(axis=0)
    _, deviations = largest_deviations(on_grid @ coefficients, draws @ on_grid.T)
    p_constant = zero_test(centred @ coefficients, draws @ centred.T)
    return replace(curve, band=float(np.quantile(deviations, confidence)), p_constant=p_constant)


def _reach(fit: Estimate) -> Reach | None:
    weighting, whitening = fit.weighting, fit.covariates
    sample, rules, weights = weighting.sample, weighting.rules, weighting.weights
    if whitening is None or not len(sample.censoring_columns) or not rules.floor:
        return None
    times = np.linspace(sample.y[0], min(sample.y[-1], rules.limit), _REACH_POINTS)
    status = drop_out_status(sample, rules, weights.statuses)
    gammas = weighting.nuisance.censoring
    hazards = baseline_hazards(
        sample.censoring_columns, sample.y, sample.people, status, sample.period, gammas, times
    )
    slopes = gammas[: len(hazards)] @ whitening.transform
    reach = Reach(times, hazards, slopes, -slopes @ whitening.mean, rules.floor)
    if fit.ending is None:
        return reach
    reach = replace(reach, planes=fit.ending.planes)
    if (edge := fit.ending.edge) is None:
        return reach
    highest = edge.highest[np.searchsorted(edge.times, times)]
    return replace(reach, edge=highest, edge_column=edge.column, edge_sign=edge.sign)


def _facts(options: Options, fit: Estimate) -> dict[str, Any]:
    weighting = fit.weighting
    sample, weights = weighting.sample, weighting.weights
    is_cox = len(sample.censoring_columns) > 0

    def people(rows: Any) -> float:
        total = float(np.sum(sample.people * rows))
        return int(total) if total.is_integer() else total

    return {
        "n": people(True),
        "events": people(sample.status == 1),
        "blank": people(np.isnan(sample.status)),
        "converged": fit.converged,
        "objective": fit.objective,
        "method": options.method,
        "status_model": fit.status_model,
        "censoring": options.censoring if is_cox else "km",
        "periods": int(sample.period[-1]) + 1 if is_cox else None,
        "follow_up_fixed_by": ", ".join(fit.ending.terms) if fit.ending else None,
        "horizon_low": float(weights.horizon.min()),
        "horizon_high": float(weights.horizon.max()),
        "floor": weighting.rules.floor if is_cox or options.horizon == "auto" else None,
        "mean_weight": weighting.mean_weight,
        "max_weight": float(weights.weight.max()),
        "effective_n": weighting.effective_size,
    }


def caution(model: QuantileModel, fit: Estimate, notes: Notes) -> None:
    """Warn of what the data support only weakly."""
    facts: dict[str, Any] = model.facts
    sample = fit.weighting.sample
    if not fit.converged:
        notes.warn(
            Text("The fit stopped before it converged, so its estimates are approximate."), ConvergenceWarning
        )
    known = sample.status[sample.modelled & ~np.isnan(sample.status)]
    if len(known) and known.min() == known.max():
        notes.warn(
            Text(
                "Every known status among the rows that could be blank is {value:.0f}, so the blanks were "
                "given that value too.",
                value=float(known[0]),
            )
        )
    if (thin := model.share_below < _THIN_SHARE).any():
        notes.warn(
            Text(
                "Under 10% of people are fitted below the horizon at these levels, so their intercepts rest "
                "on few rows: {levels:.3g}.",
                levels=model.levels[thin].tolist(),
            )
        )
    if np.isinf(facts["horizon_high"]) and (facts["mean_weight"] < 0.95 or facts["max_weight"] > 10):
        notes.warn(
            Text(
                "Without a horizon the weights average {mean:.2f} and reach {most:.1f}. Follow-up does not "
                "outlast the events, so slopes are likely to be shrunk towards 0.",
                mean=facts["mean_weight"],
                most=facts["max_weight"],
            )
        )
    if model.open_terms:
        notes.warn(
            Text(
                "The people fitted below the horizon do not determine all of {terms}: for some values the "
                "quantiles lie beyond follow-up, and the effect may be larger than shown.",
                terms=list(model.open_terms),
            )
        )
    if model.sparse_terms:
        notes.warn(
            Text(
                "These terms rest on about three people or fewer, so they have no interval: {terms}. "
                "Merge rare levels.",
                terms=list(model.sparse_terms),
            )
        )
    if facts["failed_draws"] > 0.05 * facts["draws"]:
        notes.warn(
            Text(
                "{failed:,} of {draws:,} bootstrap draws could not be fitted. "
                "The intervals rest on the others, and may be too narrow.",
                failed=facts["failed_draws"],
                draws=facts["draws"],
            )
        )

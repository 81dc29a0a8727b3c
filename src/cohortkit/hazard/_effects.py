"""Effects of covariates: coefficients, standardised risks, hazard ratios over time, and tests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortkit.compute import Floats
from cohortkit.errors import InputError
from cohortkit.hazard._classic import ParametricFit, StepFit, fit_classic, log_rank, term_tests
from cohortkit.hazard._cohort import Cohort
from cohortkit.hazard._curves import Estimate, Fit, mean_log_hazard, population_band, population_cumulative
from cohortkit.hazard._groups import Choice, Group, Groups
from cohortkit.results import ratios, wald_table

LIMITS = ["estimate", "conf_low", "conf_high"]
Pair = tuple[str, Group, Group]


def has_coefficients(fit: Fit) -> bool:
    return isinstance(fit, ParametricFit) or (isinstance(fit, StepFit) and len(fit.beta) > 0)


def coefficients_with_ratios(
    fit: StepFit | ParametricFit, names: tuple[str, ...], confidence: float
) -> pd.DataFrame:
    """Coefficients on the model's own scale, beside the ratios that they stand for."""

    def with_limits(table: pd.DataFrame, bias: Floats | float = 0.0) -> pd.DataFrame:
        estimate, error = table["estimate"].to_numpy(), table["std_error"].to_numpy()
        return wald_table(table["term"], estimate - bias, error, confidence)

    def as_ratios(name: str, logs: pd.DataFrame) -> pd.DataFrame:
        return ratios(logs[LIMITS]).set_axis([name, f"{name}_low", f"{name}_high"], axis=1)

    if isinstance(fit, StepFit):
        name, fitted = "hazard_ratio" if fit.model == "cox" else "odds_ratio", fit.coefficients(names)
        corrected = with_limits(fitted, 0.0 if fit.bias is None else fit.bias)
        table = corrected.join(as_ratios(name, corrected))
        return table.assign(
            estimate=fitted["estimate"],
            corrected_estimate=corrected["estimate"],
            **{name: ratios(fitted["estimate"]), f"corrected_{name}": table[name]},
        )
    table = with_limits(fit.coefficients(names))
    slopes = table.index[1 : 1 + len(names)]
    table = table.join(as_ratios("time_ratio", table.loc[slopes]))
    if (logs := fit.hazard_ratios(names)) is not None:
        table = table.join(as_ratios("hazard_ratio", with_limits(logs).set_axis(slopes)))
    return table


def risk_table(groups: Groups, choice: Choice, times: Floats, confidence: float) -> pd.DataFrame:
    """Standardised risks by each time, with their ratio (the estimate) and their difference."""
    parts = []
    for term, reference, compared in _pairs(groups, choice):
        low, high = (population_cumulative(groups.fit, g.people, times).risk() for g in (reference, compared))
        table = _ratio(term, reference, compared, times, high.log() - low.log(), confidence)
        difference = high - low
        limits = wald_table(table["term"], difference.value, difference.std_error, confidence)
        parts.append(
            table.assign(
                reference_risk=low.value,
                compared_risk=high.value,
                risk_difference=difference.value,
                risk_difference_std_error=difference.std_error,
                risk_difference_low=limits["conf_low"],
                risk_difference_high=limits["conf_high"],
            )
        )
    return pd.concat(parts, ignore_index=True)


def overall_risk(groups: Groups, time: float, confidence: float) -> pd.DataFrame:
    """All that a model without covariates has to show in place of terms."""
    people, times = groups.everybody.people, np.array([time])
    limits = dict(zip(LIMITS, population_band(groups.fit, "risk", people, times, confidence), strict=True))
    error = population_cumulative(groups.fit, people, times).risk().std_error
    table = pd.DataFrame({"term": "(Risk)", **limits, "p_value": np.nan, "time": time})
    table.insert(2, "std_error", error)
    return table


def hazard_ratio_table(groups: Groups, choice: Choice, times: Floats, confidence: float) -> pd.DataFrame:
    """The geometric mean of people's own hazard ratios at each time."""
    fit, parts = groups.fit, []
    if isinstance(fit, StepFit) and fit.bias is not None:
        fit = replace(fit, beta=fit.beta - fit.bias)
    for term, reference, compared in _pairs(groups, choice):
        low, high = (mean_log_hazard(fit, group.people, times) for group in (reference, compared))
        parts.append(_ratio(term, reference, compared, times, high - low, confidence))
    return pd.concat(parts, ignore_index=True)


def significance_table(fit: Fit, cohort: Cohort) -> pd.DataFrame:
    """For each term, an adjusted test in a model with coefficients, and the unadjusted log-rank test."""
    rows, x, clusters = cohort.rows, cohort.x, cohort.clusters
    terms = {term.label: list(range(term.start, term.stop)) for term in cohort.design.terms}
    if not terms:
        raise InputError("The model has no covariate to test.")
    if not isinstance(fit, StepFit | ParametricFit):
        fit = fit_classic("cox", rows, x, cohort.design.columns, clusters)
    adjusted = term_tests(fit, rows, x, terms, clusters).assign(model=fit.model)
    unadjusted = log_rank(rows, x, terms, clusters).assign(model="cox")
    return pd.concat([adjusted, unadjusted], ignore_index=True)


def _pairs(groups: Groups, choice: Choice) -> Iterator[Pair]:
    """Each later value of the chosen variable, or of every variable, against the first."""
    choices: list[Choice] = [v.name for v in groups.cohort.design.variables] if choice is None else [choice]
    if not choices:
        raise InputError("The model has no covariate, so there is nothing to compare.")
    for one in choices:
        reference, *others = groups.choose(None, one)
        name = str(one if isinstance(one, str) else next(iter(one or ())))
        if not others:
            raise InputError(f"A ratio needs at least two values of {name!r}: the reference comes first.")
        by_level = groups.variable(name).kind == "factor" or len(others) > 1
        for other in others:
            yield f"{name}[{other.label.removeprefix(name + ' = ')}]" if by_level else name, reference, other


def _ratio(
    term: str, reference: Group, compared: Group, times: Floats, log_ratio: Estimate, confidence: float
) -> pd.DataFrame:
    table = wald_table([term] * len(times), log_ratio.value, log_ratio.std_error, confidence)
    table[LIMITS] = ratios(table[LIMITS])
    table["std_error"] *= table["estimate"]
    beyond = times > min(reference.follow_up, compared.follow_up)
    return table.assign(reference=reference.label, compared=compared.label, time=times, extrapolated=beyond)

"""The entry point: checks the options, then fits, draws and summarises."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import get_args

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.choices import QuantileCensoring, QuantileMethod, QuantileStatusModel
from cohortkit.compute import Scheduler, Seed, root_seed, workers
from cohortkit.errors import InputError, as_list, check_choice, check_count, check_share
from cohortkit.quantile import _bootstrap
from cohortkit.quantile._checks import Fitted
from cohortkit.quantile._cohort import Cohort, Horizon, Options, check_levels
from cohortkit.quantile._estimate import estimate
from cohortkit.quantile._input import Knots, Roles, read_cohort
from cohortkit.quantile._result import QuantileResult, Subjects
from cohortkit.quantile._summarise import caution, drop_unreached_levels, summarise
from cohortkit.results import Notes
from cohortkit.text import Text

MOST_DRAWS = 100_000


def fit_quantile(
    formula: str,
    data: tables.Data,
    *,
    levels: int | Sequence[float] = 5,
    method: QuantileMethod = "imputation",
    censoring: QuantileCensoring = "auto",
    horizon: Horizon = "auto",
    bootstrap: int = 500,
    event: tables.Codes = None,
    alive: tables.Codes = None,
    unknown: tables.Codes = None,
    censored: tables.Codes = None,
    eligible: str | None = None,
    strata: str | Sequence[str] | None = None,
    knots: Knots = None,
    status_model: QuantileStatusModel = "auto",
    status_penalty: float = 0.5,
    weights: str | None = None,
    cluster: str | None = None,
    confidence: float = 0.95,
    seed: Seed = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> QuantileResult:
    """Composite quantile regression for censored times whose event status may be blank.

    Parameters
    ----------
    formula
        Such as ``"Surv(log(months), status) ~ treated + age + vc(nodes, by=size)"``. ``vc(x, by=u)`` lets
        the coefficient of x vary smoothly with u; ``s(u)`` is a plain smooth. The status is 1, 0 or blank.
    data
        A pandas or polars frame, or the path of a data file.
    levels
        A number of equally spaced quantile levels, which share their slopes; or the levels themselves.
        ``[0.5]`` is censored median regression. If under a third of people have the event before the
        horizon, a number of levels is spaced over that share instead of over 0 to 1.
    method
        What stands for the status. "imputation": its modelled probability, in blank rows. "calibration":
        that probability in every row. "augmented": imputation corrected by the chance of a known status,
        which needs thousands of rows. "complete-case" drops the blank rows, and is biased.
    censoring
        "auto" lets censoring depend on the covariates, differently in up to five periods, and finds a
        covariate that fixes the end of follow-up. "cox" has one period. "km" takes censoring to be
        unrelated to the covariates.
    horizon
        The time beyond which the data are not asked to speak. "auto" is the last that a person had at
        least a 20% chance of being followed to. A number is on the outcome's scale, so a log if the formula
        takes one. None shrinks slopes towards 0 unless follow-up outlasts every event.
    bootstrap
        The number of draws behind intervals and tests; 0 gives point estimates alone.
    event, alive, unknown, censored
        Codes in a column of causes: of the event, of survivors, and of an unknown cause. Other codes count
        as censoring; list them as `censored` to have any further code refused. With `alive`, only the
        other rows can have been blank.
    eligible
        A yes/no column marking the rows whose status could have been blank, such as the deaths.
    strata
        Columns within whose combinations censoring is unrelated to the covariates. They imply "km".
    knots
        The number of interior knots, or a list of their positions, or a mapping from a curve's label or
        its `by` variable to either. By default the number is chosen by an information criterion.
    status_model
        The logistic model of the status. "flexible" has curves in time and in the residual; "linear" has
        main effects; "rich" suits errors whose spread depends on the covariates. "auto" is "flexible"
        unless the known statuses call for "rich".
    status_penalty
        That model's ridge, on whitened columns. 0 gives maximum likelihood.
    weights
        A column of frequency weights.
    cluster
        A column naming groups of dependent rows, which the bootstrap draws whole.
    confidence
        The coverage of intervals and bands.
    seed
        An integer or a NumPy generator. The result does not depend on `jobs`.
    jobs, scheduler
        The number of cores, all by default; or the address of a Dask scheduler.

    Raises
    ------
    InputError
        For a wrong column, code or option; no events or no known status; or dependent columns.
    FitError
        If the events are too few to determine the model.
    """
    roles = Roles(eligible, tuple(as_list(strata)), weights, cluster)
    options = _options(levels, method, censoring, horizon, status_model, status_penalty, bool(roles.strata))
    check_count("bootstrap", bootstrap, 0, MOST_DRAWS)
    check_share("confidence", confidence)
    root = root_seed(seed)
    codes = {"event": event, "alive": alive, "unknown": unknown, "censored": censored}

    frame = tables.as_frame(data)
    parsed = tables.parse_formula(formula, frame)
    outcome = parsed.survival(frame, **codes)
    notes = Notes([*tables.reading_notes(frame), *outcome.notes])
    cohort, design, rows = read_cohort(frame, parsed, outcome, roles, knots, notes)
    in_cohort = rows.used.copy()
    if method == "complete-case":
        rows.leave_out(np.isnan(outcome.status), Text("the status is blank"))
        if np.isnan(cohort.status).any():
            notes.warn(
                Text("Dropping the rows with a blank status biases the estimates; imputation keeps them.")
            )

    with workers(jobs, scheduler):
        whole = estimate(cohort, options)
        fit = drop_unreached_levels(whole, notes)
        draws = _bootstrap.bootstrap([fit], cohort.cluster, bootstrap, root, "Bootstrap")[:, 0]
        model = summarise(parsed, design, cohort, options, fit, draws, confidence)
    if tuple(whole.taus) != check_levels(levels):
        notes.add(
            Text(
                "Only about {share:.0%} of people have the event before the horizon, so the quantile levels "
                "were spaced over that share.",
                share=fit.weighting.share_before_horizon,
            )
        )
    caution(model, fit, notes)

    settings = {
        "formula": formula,
        **vars(options),
        "bootstrap": bootstrap,
        **codes,
        **vars(roles),
        "knots": knots,
        "confidence": confidence,
        "seed": root,
    }
    record = notes.record(settings, rows.counts)
    same_levels = replace(options, levels=tuple(whole.taus))
    frame, cohort = _own_copies(frame, cohort)
    fitted = Fitted(cohort, same_levels, fit, draws, model.term_contrasts, root)
    return QuantileResult(model, record, Subjects(frame, np.flatnonzero(in_cohort), fitted, jobs, scheduler))


def _own_copies(frame: pd.DataFrame, cohort: Cohort) -> tuple[pd.DataFrame, Cohort]:
    """The cohort's columns may be views of the user's table. A copy any sooner would add to the peak."""
    own = tables.own_copy(frame)
    linear = tuple(
        own[name].to_numpy()
        if name in own and np.may_share_memory(values, frame[name].to_numpy())
        else np.require(values, requirements="O")
        for name, values in zip(cohort.names, cohort.linear, strict=True)
    )
    return own, replace(cohort, linear=linear)


def _options(
    levels: int | Sequence[float],
    method: QuantileMethod,
    censoring: QuantileCensoring,
    horizon: Horizon,
    status_model: QuantileStatusModel,
    status_penalty: float,
    stratified: bool,
) -> Options:
    check_choice("method", method, get_args(QuantileMethod))
    check_choice("censoring", censoring, get_args(QuantileCensoring))
    check_choice("status_model", status_model, get_args(QuantileStatusModel))
    if stratified and censoring == "cox":
        raise InputError('strata go with censoring="km". For "cox", put those columns in the formula.')
    if _is_number(horizon):
        horizon = float(horizon)  # type: ignore[arg-type]
    elif horizon not in ("auto", None):
        raise InputError(
            f'horizon must be "auto", None or a number on the outcome\'s scale, not {horizon!r}.'
        )
    if not _is_number(status_penalty) or status_penalty < 0:
        raise InputError(f"status_penalty must be a number of 0 or more, not {status_penalty!r}.")
    taus = check_levels(levels)
    return Options(
        len(taus) if isinstance(levels, Integral) else taus,
        method,
        "km" if stratified else censoring,
        horizon,
        status_model,
        float(status_penalty),
    )


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))

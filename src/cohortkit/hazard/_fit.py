"""The entry point: checks the options and the data, and fits one model."""

from collections.abc import Sequence
from dataclasses import asdict
from numbers import Real

import numpy as np

from cohortkit import tables
from cohortkit.compute import Scheduler, Seed, root_seed, workers
from cohortkit.errors import ConvergenceWarning, InputError, as_list, check_choice, check_count, check_share
from cohortkit.hazard._classic import ParametricFit
from cohortkit.hazard._cohort import Cohort, Columns, read_cohort
from cohortkit.hazard._comparison import cross_validate
from cohortkit.hazard._curves import Fit
from cohortkit.hazard._estimators import MODELS, Options, estimate
from cohortkit.hazard._model import HazardModel
from cohortkit.hazard._network import Ensemble
from cohortkit.hazard._profiles import (
    PROFILE_NOTE,
    Profiles,
    fit_on_profiles,
    read_classification,
    with_profile_factor,
)
from cohortkit.hazard._result import HazardResult
from cohortkit.results import Notes
from cohortkit.results.clusters import warn_of_few_clusters
from cohortkit.tables import Codes, Data
from cohortkit.text import Text

MAX_MEMBERS = 50
FEWEST_DRAWS, MOST_DRAWS = 20, 10_000
FEW_EVENTS = 20


def fit_hazard(
    formula: str,
    data: Data,
    *,
    model: str = "network",
    entry: str | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    event: Codes = None,
    censored: Codes = None,
    members: int = 10,
    at: float | None = None,
    bootstrap: int = 0,
    start: float = 0.0,
    profiles: Profiles | None = None,
    compare: Sequence[str] = (),
    time_unit: str | None = None,
    confidence: float = 0.95,
    seed: Seed = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> HazardResult:
    """Estimate hazard and survival curves from event times that are exact, censored or known to an interval.

    Parameters
    ----------
    formula
        ``Interval(left, right) ~ age + sex`` says that the event lies in (left, right]. A blank or infinite
        right end means no event yet, and a blank left end is 0. The outcome may also be
        ``Surv(time, status)``, ``Surv(entry, time, status)`` or ``CurrentStatus(time, status)``.
    data
        A pandas or polars frame, or the path of a file.
    model
        ``"network"`` is a smooth hazard whose effects may bend, interact and change with time.
        ``"spline"`` is the same without hidden units. ``"imputed-network"`` is the published pipeline that
        imputes times first. ``"turnbull"`` (one curve for each group), ``"cox"`` and
        ``"proportional-odds"`` leave the baseline free. ``"exponential"``, ``"weibull"``,
        ``"lognormal"`` and ``"loglogistic"`` are accelerated failure time models.
    entry, weights, cluster
        Columns of late entry times, of frequency weights, and of groups of dependent rows.
    event, censored
        The codes of a status column that is not 0/1 or yes/no.
    members
        How many networks are averaged; for ``"imputed-network"``, how many imputations.
    at
        The time by which ``tidy()`` compares risks. By default it is the median follow-up.
    bootstrap
        A number of refits to resampled rows or clusters, whose spread then gives the uncertainty.
        40 are enough for a network's bands; take 500 for coefficients.
    start
        Turnbull, Cox and proportional odds: give survival conditional on no event by this time.
    profiles
        A profile model, or its file. With a parametric model and ``profile`` in the formula, the estimates
        allow for errors in the assigned profile.
    compare
        Other models to set against this one in the report, by five-fold cross-validation.
    time_unit
        What the figures call the unit of time, such as ``"months"``.
    confidence
        The level of intervals and bands.
    seed, jobs, scheduler
        The random seed; the number of cores (all by default); a Dask address.

    Returns
    -------
    HazardResult
    """
    check_choice("model", model, MODELS)
    check_count("members", members, 1, MAX_MEMBERS)
    check_share("confidence", confidence)
    if bootstrap != 0:
        check_count("bootstrap, unless it is 0,", bootstrap, FEWEST_DRAWS, MOST_DRAWS)
    rivals = as_list(compare)
    for rival in rivals:
        check_choice("Each model to compare", rival, MODELS)
    if profiles is not None and (bootstrap or start or rivals):
        raise InputError("profiles cannot be combined with bootstrap, start or compare.")
    classification = None if profiles is None else read_classification(profiles, model)
    frame = tables.own_copy(tables.as_frame(data))
    frame = frame if classification is None else with_profile_factor(frame, classification)
    columns = Columns(entry, weights, cluster, event, censored)
    cohort = read_cohort(formula, frame, columns)
    rows, design = cohort.rows, cohort.design
    first, last = _period(cohort, start, at)
    options = Options(int(members), int(bootstrap), float(start), root_seed(seed))
    with workers(jobs, scheduler):
        fit: Fit
        if classification is None:
            fit, candidates = estimate(model, rows, cohort.x, design.columns, cohort.clusters, options)
        else:
            fit = fit_on_profiles(model, classification, rows, design, frame, cohort.used, cohort.clusters)
            candidates = None
        comparison = cross_validate(cohort, [model, *rivals], options) if rivals else None
    settings = {
        "formula": formula,
        "model": model,
        **asdict(columns),
        **asdict(options),
        "at": None if at is None else float(at),
        "profiles": None if classification is None else list(classification.names),
        "compare": rivals,
        "time_unit": time_unit,
        "confidence": float(confidence),
    }
    saved = HazardModel(design, fit, first, last, time_unit, cohort.time_source, candidates, comparison)
    notes = _remarks(model, fit, cohort, start)
    if classification is not None:
        notes.add(PROFILE_NOTE)
    return HazardResult(saved, notes.record(settings, cohort.account), cohort)


def _period(cohort: Cohort, start: float, at: float | None) -> tuple[float, float]:
    """The times that the data cover."""
    last = cohort.rows.last_time
    if not isinstance(start, Real) or not 0 <= start < last:
        raise InputError(
            f"start must be a time from 0 to below {last:g}, the end of follow-up, not {start!r}."
        )
    first = max(float(cohort.rows.entry.min()), float(start))
    if at is not None and not (isinstance(at, Real) and first < at <= last):
        raise InputError(
            f"at must be a time within follow-up, after {first:g} and up to {last:g}, not {at!r}."
        )
    return first, last


def _remarks(model: str, fit: Fit, cohort: Cohort, start: float) -> Notes:
    rows, notes = cohort.rows, Notes(cohort.notes)
    if idle := int(np.count_nonzero(~rows.informative)):
        notes.add(
            Text("Rows with no follow-up after entry carry no information; there are {count:,}.", count=idle)
        )
    if not fit.converged:
        notes.warn(
            Text("The fit stopped before it converged, so its estimates are approximate."), ConvergenceWarning
        )
    if (events := rows.weights @ rows.event) < FEW_EVENTS:
        notes.warn(
            Text("With only {events:|event|events}, intervals and bands are rough.", events=float(events))
        )
    warn_of_few_clusters(cohort.clusters, notes)
    for caution in () if isinstance(fit, Ensemble) else fit.cautions:
        notes.warn(caution)
    if (first := float(rows.entry.min())) > start and not isinstance(fit, ParametricFit):
        notes.add(
            Text("Nobody entered before {time:.4g}, so survival is conditional on reaching it.", time=first)
        )
    elif start:
        notes.add(
            Text("Survival and risks are those of people still free of the event at {time:.4g}.", time=start)
        )
    if model == "imputed-network" and not rows.exact[rows.event].all():
        notes.warn(
            Text(
                "Exponential imputation flattens peaks, and its bands are too narrow when intervals are "
                "wide. The default model has neither fault."
            )
        )
    return notes

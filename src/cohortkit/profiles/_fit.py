"""The entry point: checks the options, fits every model, and chooses one."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cohortkit import tables
from cohortkit.compute import Scheduler, Seed, root_seed, workers
from cohortkit.errors import FitError, as_list
from cohortkit.profiles._auxiliary import read_covariates, read_outcome, rows_among
from cohortkit.profiles._bootstrap import bootstrap_test
from cohortkit.profiles._cautions import inadmissible_notes
from cohortkit.profiles._input import Cohort, check_classes, log_jacobian, read_cohort
from cohortkit.profiles._layout import Indicators
from cohortkit.profiles._model import Fit, Measurement, ProfilesModel, lowest_bic
from cohortkit.profiles._options import Columns, check_options, class_counts, column_names, several_choices
from cohortkit.profiles._result import ProfilesResult
from cohortkit.profiles._search import Recipe
from cohortkit.profiles._selection import choose
from cohortkit.profiles._sequence import Solution, fit_mixtures
from cohortkit.profiles._structure import COVARIANCES, VARIANCES, Structure
from cohortkit.profiles._subjects import Subjects
from cohortkit.results import Record
from cohortkit.results.classification import Classification
from cohortkit.tables import Data
from cohortkit.tables.limits import check_limit
from cohortkit.text import Text

MAX_PARAMETERS = 3_000
MAX_BOOTSTRAP_ROWS = 1_000_000
MAX_START_CELLS = 20_000_000


def fit_profiles(
    data: Data,
    indicators: Columns = (),
    *,
    classes: int | Iterable[int] = range(1, 7),
    variances: Columns = VARIANCES,
    covariances: Columns = "zero",
    starts: int = 200,
    bootstrap: int = 0,
    categorical: Columns | None = None,
    covariates: Columns | None = None,
    outcomes: Columns | None = None,
    weights: str | None = None,
    sampling_weights: str | None = None,
    cluster: str | None = None,
    covariate_method: str = "three-step",
    outcome_method: str = "bch",
    reference: int | None = None,
    truth: str | None = None,
    errors: str = "robust",
    vlmr: str = "mplus",
    bound_variances: bool = False,
    tolerance: float = 1e-7,
    confidence: float = 0.95,
    seed: Seed = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> ProfilesResult:
    """Fit latent profile or latent class models, and choose the one with the lowest BIC.

    Parameters
    ----------
    data
        A pandas or polars frame, or the path of a data file.
    indicators
        The columns that form the profiles. A row needs only one of them: missing cells are handled
        by full-information maximum likelihood.
    classes
        The numbers of classes to compare.
    variances, covariances
        ``"equal"`` or ``"varying"`` across classes; covariances may also be ``"zero"``. Every
        combination of the values given is fitted.
    starts
        Random starts for each model. A tenth of them, and at least 20, are run to convergence.
        Fewer than 50 get no further rounds, and fewer than 20 are the most promising of 20 or more.
    bootstrap
        Draws for the bootstrap test of each number of classes against one fewer; 199 is usual.
    categorical
        Indicators whose values are categories. They need not be repeated in `indicators`.
    covariates
        Columns or terms, such as ``"C(site)"``, that predict the profile.
    outcomes
        Columns to compare between profiles. Words and ``"C(name)"`` give shares; numbers give means.
    weights, sampling_weights, cluster
        Columns of whole-number frequencies, of survey weights, and of groups of dependent rows.
    covariate_method
        ``"three-step"`` (maximum likelihood), ``"bch"`` or ``"one-step"``.
    outcome_method
        ``"bch"``, or ``"three-step"``, under which a numeric outcome can move the classes.
    reference
        The number of the profile that odds ratios compare with; by default the largest, 1.
    truth
        A column of known classes, against which the report measures misclassification.
    errors
        ``"robust"`` for the sandwich, as in Mplus's MLR; ``"information"`` for the inverse information.
    vlmr
        ``"mplus"``, or ``"vuong"`` for the form that Latent GOLD uses.
    bound_variances
        Keep variances at or above h²/12, where h is the scale's step, instead of discarding
        solutions that collapse. Only with zero covariances.
    tolerance
        A run has converged when its log-likelihood changes by less than this in one cycle.
    confidence
        The level of all intervals.
    seed, jobs, scheduler
        The random seed; the number of cores; a Dask address. Only the seed affects the result.

    Returns
    -------
    ProfilesResult
        It holds every model; `ProfilesResult.select` picks another without a refit.
    """
    frame = tables.own_copy(tables.as_frame(data))
    items = column_names(frame, "categorical", categorical)
    settings: dict[str, Any] = {
        "indicators": list(dict.fromkeys(column_names(frame, "indicators", indicators) + items)),
        "categorical": items,
        "classes": class_counts(classes),
        "variances": several_choices("variances", variances, VARIANCES),
        "covariances": several_choices("covariances", covariances, COVARIANCES),
        "starts": starts,
        "bootstrap": bootstrap,
        "covariates": as_list(covariates),
        "outcomes": as_list(outcomes),
        "weights": weights,
        "sampling_weights": sampling_weights,
        "cluster": cluster,
        "covariate_method": covariate_method,
        "outcome_method": outcome_method,
        "reference": reference,
        "truth": truth,
        "errors": errors,
        "vlmr": vlmr,
        "bound_variances": bool(bound_variances),
        "tolerance": tolerance,
        "confidence": confidence,
        "seed": root_seed(seed),
    }
    check_options(settings)
    with workers(jobs, scheduler):
        cohort, measurement = read_cohort(frame, settings)
        structures = [Structure(v, c) for c in settings["covariances"] for v in settings["variances"]]
        structures = structures if measurement.continuous else [Structure("equal", "zero")]
        _check_problem(cohort, measurement, structures, settings)
        fits, subjects = _fit_all(cohort, measurement, structures, settings)
        n = float(cohort.data.weights.sum())
        chosen = lowest_bic(fits, n, list(range(len(fits))))
        model = ProfilesModel(
            measurement, n, fits, chosen or 0, Classification((), np.empty(0), np.empty((0, 0)))
        )
        notes = inadmissible_notes(model)
        if chosen is None:
            raise FitError(" ".join(map(str, notes)))
        record = Record(
            settings, cohort.counts, (*tables.reading_notes(frame), *_missing_note(cohort), *notes)
        )
        return ProfilesResult(*choose(model, record, subjects, chosen, None), subjects)


def _fit_all(
    cohort: Cohort, measurement: Measurement, structures: list[Structure], settings: Mapping[str, Any]
) -> tuple[tuple[Fit, ...], Subjects]:
    data, asked, seed = cohort.data, settings["classes"], settings["seed"]
    # The tests of K classes need K - 1, asked for or not.
    needed = sorted({*asked, *(count - 1 for count in asked)} - {0})
    recipe = Recipe.of(settings["starts"], settings["tolerance"])
    found = fit_mixtures(data, structures, needed, recipe, seed, measurement.bounds)
    best = {(each.structure, each.classes): each.estimate for each in found}
    jacobian, draws, fits = log_jacobian(measurement, data), settings["bootstrap"], []
    for solution in (each for each in found if each.classes in asked):
        fit, smaller = as_fit(solution, data, jacobian), best.get((solution.structure, solution.classes - 1))
        if draws and solution.estimate and smaller:
            gain = 2 * (solution.estimate.log_likelihood - smaller.log_likelihood)
            test = bootstrap_test(data, fit.structure, smaller.mixture, gain, draws, seed, measurement.bounds)
            fit = replace(fit, bootstrap=test)
        fits.append(fit)
    optima = {
        (each.structure, each.classes): (each.estimate.mixture, *each.rivals)
        for each in found
        if each.estimate
    }
    return tuple(fits), Subjects(cohort, optima)


def as_fit(solution: Solution, data: Indicators, jacobian: float) -> Fit:
    structure, found = solution.structure, solution.estimate
    estimate = replace(found, log_likelihood=found.log_likelihood + jacobian) if found else None
    parameters = structure.count_parameters(solution.classes, data.continuous, data.levels)
    return Fit(structure, solution.classes, parameters, solution.tally, estimate)


def _missing_note(cohort: Cohort) -> list[Text]:
    data = cohort.data
    cells = data.observed.size - np.count_nonzero(data.observed) + np.count_nonzero(data.codes < 0)
    note = Text(
        "{cells:|indicator cell is|indicator cells are} blank; such rows count through their other cells.",
        cells=int(cells),
    )
    return [note] if cells else []


def _check_problem(
    cohort: Cohort, measurement: Measurement, structures: list[Structure], settings: Mapping[str, Any]
) -> None:
    """Refuse now whatever would otherwise fail after the search."""
    frame, most, side = cohort.frame, settings["classes"][-1], len(measurement.continuous)
    check_classes(measurement, cohort.data, most)
    for structure in structures:
        parameters = structure.count_parameters(most, side, measurement.level_counts)
        check_limit(
            "The largest model", parameters, "parameters", MAX_PARAMETERS, "Use fewer classes or indicators."
        )
        cells = (
            settings["starts"]
            * most
            * (1 + side + len(structure.entries(side)) + sum(measurement.level_counts))
        )
        check_limit("The search", cells, "starting values", MAX_START_CELLS, "Use fewer starts.")
    if settings["bootstrap"]:
        check_limit(
            "The bootstrap test",
            round(cohort.data.weights.sum()),
            "subjects",
            MAX_BOOTSTRAP_ROWS,
            "Use BIC.",
        )
    if settings["covariates"]:
        _, x, complete = read_covariates(frame, settings["covariates"], cohort.used, measurement.names)
        rows_among(cohort, complete, x)
    for name in settings["outcomes"]:
        read_outcome(frame, name, cohort.used, measurement.names)
    if settings["truth"] is not None:
        tables.categories(frame, settings["truth"])

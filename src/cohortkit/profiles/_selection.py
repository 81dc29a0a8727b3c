"""Selects one of the fitted models, names its profiles, and runs the analyses that rest on it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from cohortkit import tables
from cohortkit.errors import FitError, InputError, as_list
from cohortkit.profiles._cautions import describe, warnings_about, why_inadmissible
from cohortkit.profiles._model import ProfilesModel, lowest_bic
from cohortkit.profiles._subjects import Subjects
from cohortkit.results import Notes, Record
from cohortkit.results.classification import Classification
from cohortkit.results.clusters import warn_of_few_clusters
from cohortkit.text import Text


def find_fit(model: ProfilesModel, wanted: tuple[int | None, str | None, str | None]) -> int:
    described = [(fit.classes, fit.structure.variances, fit.structure.covariances) for fit in model.fits]
    matching = [
        i for i, has in enumerate(described) if all(a in (None, b) for a, b in zip(wanted, has, strict=True))
    ]
    if not matching:
        fitted = [", ".join(map(str, dict.fromkeys(values))) for values in zip(*described, strict=True)]
        raise InputError(
            "No such model was fitted. Classes: {}; variances: {}; covariances: {}.".format(*fitted)
        )
    chosen = lowest_bic(model.fits, model.n, matching)
    if chosen is None:
        fit = model.fits[matching[0]]
        structure, reason = (
            describe(fit.structure, model.measurement),
            why_inadmissible(model.measurement, fit),
        )
        raise FitError(
            f"The model with {structure} and {fit.classes} classes has no admissible solution: {reason}."
        )
    return chosen


def choose(
    model: ProfilesModel, record: Record, subjects: Subjects | None, chosen: int, names: Sequence[str] | None
) -> tuple[ProfilesModel, Record]:
    """Make one fit the selected one, and run the analyses that rest on it."""
    same = chosen == model.chosen and bool(model.classification.names)
    kept_names = model.classification.names if same else None
    model = replace(model, chosen=chosen)
    estimate, notes = model.estimate, Notes(record.notes)
    checked = _checked_names(kept_names if names is None else names, model.fit.classes)
    model = replace(
        model, classification=Classification(checked, estimate.mixture.proportions, estimate.errors)
    )
    if subjects or not same:
        model = _with_auxiliaries(replace(model, covariates=None, outcomes=()), record, subjects, notes)
    if subjects:
        warn_of_few_clusters(subjects.cohort.sampling.clusters, notes)
    for warning in warnings_about(model):
        notes.warn(warning)
    return model, notes.record(record.settings, record.rows)


def _checked_names(names: Sequence[str] | None, classes: int) -> tuple[str, ...]:
    if names is None:
        return tuple(str(number) for number in range(1, classes + 1))
    if isinstance(names, Mapping):
        raise InputError("Give the names as a list, in the order of the profiles: largest first.")
    checked = tuple(str(name).strip() for name in as_list(names))
    if len(checked) != classes or len(set(checked)) != classes:
        raise InputError(
            f"The model has {classes} profiles, so it needs {classes} different names, largest first."
        )
    for name in checked:
        if name.lower() in tables.MISSING:
            raise InputError(f"A profile cannot be called {name!r}, which a table would read as a blank.")
    return checked


def _with_auxiliaries(
    model: ProfilesModel, record: Record, subjects: Subjects | None, notes: Notes
) -> ProfilesModel:
    settings = record.settings
    if not (settings["covariates"] or settings["outcomes"]):
        return model
    if subjects is None:
        notes.warn(Text("Covariates and outcomes were not analysed for this model, which needs the data."))
        return model
    if model.fit.classes == 1:
        notes.warn(Text("With one profile, covariates and outcomes cannot be analysed."))
        return model
    assignment, covariates, outcomes = subjects.assignment(model), None, []
    if settings["covariates"]:
        with _failure_as_warning(settings["covariates"], notes):
            covariates = assignment.covariates(settings["covariates"], settings["covariate_method"])
    for name in settings["outcomes"]:
        with _failure_as_warning([name], notes):
            outcomes.append(assignment.outcome(name, settings["outcome_method"]))
    return replace(model, covariates=covariates, outcomes=tuple(outcomes))


@contextmanager
def _failure_as_warning(names: list[str], notes: Notes) -> Iterator[None]:
    """The search must not be lost, since another model can still be selected."""
    try:
        yield
    except FitError as error:
        notes.warn(Text("The analysis of {names} failed. {reason}", names=names, reason=str(error)))

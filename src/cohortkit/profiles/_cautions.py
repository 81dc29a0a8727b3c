"""What a reader should know before trusting a fit."""

from collections.abc import Iterator

import numpy as np

from cohortkit.profiles._model import Fit, Measurement, ProfilesModel
from cohortkit.profiles._structure import Structure
from cohortkit.text import Text

SMALL_CLASS = 0.05
NARROW_VARIANCE = 0.01
LOW_ENTROPY = 0.6
NOT_IDENTIFIED = Text("The model is not identified at this solution, so it has no standard errors.")


def describe(structure: Structure, measurement: Measurement) -> Text:
    if not measurement.continuous:
        return Text("categorical indicators")
    return {
        1: Text("equal variances"),
        2: Text("varying variances"),
        3: Text("equal variances, equal covariances"),
        4: Text("varying variances, equal covariances"),
        5: Text("equal variances, varying covariances"),
        6: Text("varying variances, varying covariances"),
    }[structure.number]


def why_inadmissible(measurement: Measurement, fit: Fit) -> Text:
    if fit.tally.culprits:
        names = [measurement.continuous[j] for j in fit.tally.culprits]
        advice = (
            Text("try equal variances, or declare items with few values categorical")
            if fit.structure.variances == "varying"
            else Text("declare items with few values categorical")
        )
        return Text("the variance of {names} collapsed; {advice}", names=names, advice=advice)
    if fit.tally.collapsed:
        return Text(
            "a covariance matrix became singular; try zero covariances, or drop a redundant indicator"
        )
    if fit.tally.too_small:
        return Text("every solution had a class with too few members")
    return Text("no start converged")


def narrow_indicators(measurement: Measurement, fit: Fit) -> list[str]:
    if fit.estimate is None:
        return []
    narrowest = fit.estimate.mixture.variances.min(axis=0)
    return [measurement.continuous[j] for j in np.flatnonzero(narrowest < NARROW_VARIANCE)]


def _concerns(model: ProfilesModel, fit: Fit) -> Iterator[tuple[Text, Text]]:
    """Each as a few words for the comparison table, and as a sentence."""
    measurement, estimate = model.measurement, fit.estimate
    if estimate is None:
        reason = why_inadmissible(measurement, fit)
        yield Text("no admissible solution: {reason}", reason=reason), reason
        return
    if fit.classes == 1:
        return
    if fit.tally.replications < 2:
        yield Text("not replicated"), Text("The best log-likelihood was reached only once. Try more starts.")
    if (smallest := estimate.mixture.proportions.min()) < SMALL_CLASS:
        yield (
            Text("small class"),
            Text("The smallest profile holds only {share:.1%} of the rows.", share=float(smallest)),
        )
    if names := narrow_indicators(measurement, fit):
        yield (
            Text("narrow class: {names}", names=names),
            Text(
                "Within a profile, the variance of {names} is under 1% of the total; it may reflect "
                "tied values.",
                names=names,
            ),
        )
    if names := [
        name
        for name, count in zip(measurement.continuous, measurement.distinct, strict=True)
        if count <= fit.classes
    ]:
        yield (
            Text("few values: {names}", names=names),
            Text(
                "There are no more distinct values of {names} than classes. Declare such items categorical.",
                names=names,
            ),
        )
    if not measurement.can_identify(fit.parameters) or (fit.inference and not fit.inference.uncertainty):
        yield Text("not identified"), NOT_IDENTIFIED


def flags(model: ProfilesModel, fit: Fit) -> list[Text]:
    return [flag for flag, _ in _concerns(model, fit)]


def inadmissible_notes(model: ProfilesModel) -> list[Text]:
    groups: dict[tuple[Structure, Text], list[int]] = {}
    for fit in model.fits:
        if fit.estimate is None:
            groups.setdefault((fit.structure, why_inadmissible(model.measurement, fit)), []).append(
                fit.classes
            )
    return [
        Text(
            "No admissible solution with {structure} and {classes} classes: {reason}.",
            structure=describe(structure, model.measurement),
            classes=classes,
            reason=reason,
        )
        for (structure, reason), classes in groups.items()
    ]


def warnings_about(model: ProfilesModel) -> Iterator[Text]:
    """The warnings about the chosen model and what rests on it."""
    yield from (sentence for _, sentence in _concerns(model, model.fit))
    larger = [fit for fit in model.fits if fit.classes > model.fit.classes]
    if larger and not any(fit.estimate for fit in larger):
        yield Text(
            "More profiles cannot be ruled out, since no larger model has an admissible solution: {reason}.",
            reason=why_inadmissible(model.measurement, larger[0]),
        )
    yield from auxiliary_warnings(model)


def auxiliary_warnings(model: ProfilesModel) -> Iterator[Text]:
    if (model.covariates or model.outcomes) and model.estimate.entropy < LOW_ENTROPY:
        yield Text(
            "Entropy is only {entropy:.2f}, so the errors of covariate and outcome effects are "
            "likely too small.",
            entropy=model.estimate.entropy,
        )
    if model.covariates and np.isnan(model.covariates.logit.covariance).any():
        yield Text(
            "A covariate separates the profiles completely, so its odds ratio has no finite estimate and no "
            "intervals are given. Merge rare levels, or leave it out."
        )

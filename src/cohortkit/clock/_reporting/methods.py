"""A clock's methods paragraph, assumptions and references, from the settings that were used."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from cohortkit.clock._engine.training import usual_folds
from cohortkit.clock._published import CITATIONS
from cohortkit.clock._reporting.labels import stage
from cohortkit.clock._stages.recipe import Recipe
from cohortkit.clock._validation.evaluation import DEMOGRAPHICS
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.clock._result import ClockResult

_ELASTIC_NET = (
    "Zou H, Hastie T. Regularization and variable selection via the elastic net. "
    "J R Stat Soc B. 2005;67:301-320."
)
_STACKING = "Breiman L. Stacked regressions. Mach Learn. 1996;24:49-64."
_NESTING = (
    "Varma S, Simon R. Bias in error estimation when using cross-validation for model selection. "
    "BMC Bioinformatics. 2006;7:91."
)
_MENTIONS = {"horvath2013": Text("Horvath (2013)"), "hannum2013": Text("Hannum et al. (2013)")}


def methods(result: "ClockResult") -> list[Text]:
    opening = _training(result) if _was_trained(result) else _application(result)
    return [*opening, *_acceleration(result), *_risk(result)]


def _was_trained(result: "ClockResult") -> bool:
    return result.evaluation.kind in ("nested", "inner")


def _members(result: "ClockResult") -> list[str]:
    model = result.model
    return list(result.evaluation.members.get("model", []))[1:-1] or [*model.tunings] or [model.name]


def _training(result: "ClockResult") -> list[Text]:
    return [*_preparation(result.settings), *_learning(result), *_validation(result), *_intervals(result)]


def _preparation(settings: dict[str, Any]) -> list[Text]:
    sentences = [
        Text(
            "Probes missing in over {share:.0%} of training samples were dropped. Remaining gaps took the "
            "probe's {fill}, and probes were standardised.",
            share=settings["max_missing"],
            fill=stage(settings["fill"]),
        )
    ]
    if settings["screen"]:
        sentences.append(
            Text("Probes were screened by {screen} within each fold.", screen=stage(settings["screen"]))
        )
    if settings["select"]:
        sentences.append(
            Text("Each fold kept the probes that its own {learner} used.", learner=stage(settings["select"]))
        )
    return sentences


def _learning(result: "ClockResult") -> list[Text]:
    settings, model, members = result.settings, result.model, _members(result)
    sentences = [Text("The models of age were: {members}.", members=[stage(name) for name in members])]
    if model.tunings:
        sentences.append(_tuning(result))
    if any("elastic-net" in name for name in members):
        sentences.append(
            Text(
                "The elastic net (Zou and Hastie 2005) had the mixing parameter {alpha:g}.",
                alpha=settings["alpha"],
            )
        )
    if any(name.endswith("-log") for name in members):
        sentences.append(
            Text("Log-linear age is logarithmic up to 20 years, and linear above (Horvath 2013).")
        )
    if len(members) > 1:
        sentences.append(_combination(settings))
    if stages := _changed_stages(settings):
        sentences.append(Text("Further settings: {stages}.", stages=stages))
    if settings["cases_left_out"]:
        sentences.append(Text("Only controls were used to train the age model."))
    return sentences


def _tuning(result: "ClockResult") -> Text:
    folds = result.settings["inner_folds"] or usual_folds(int(result.evaluation.overall["n"]))
    if isinstance(folds, str):
        return Text(
            "Penalties were tuned by mean absolute error in the folds of the column {folds}.", folds=folds
        )
    return Text("Penalties were tuned by mean absolute error in {folds} inner folds.", folds=folds)


def _combination(settings: dict[str, Any]) -> Text:
    if settings["model"] == "average":
        return Text("Their predictions were averaged.")
    if settings["second_level"] == "simplex":
        return Text(
            "Members were stacked (Breiman 1996) with non-negative weights summing to 1, fitted to "
            "out-of-fold predictions."
        )
    return Text(
        "Members were stacked (Breiman 1996) by {learner}, fitted to out-of-fold predictions.",
        learner=stage(settings["second_level"]),
    )


def _validation(result: "ClockResult") -> list[Text]:
    evaluation, folds = result.evaluation, result.settings["folds"]
    if evaluation.kind != "nested":
        sentences = [Text("Error was taken from the inner folds, without nested validation.")]
    elif isinstance(folds, str):
        sentences = [
            Text(
                "Error was estimated by nested cross-validation (Varma and Simon 2006), repeating every "
                "step without each fold of the column {folds}.",
                folds=folds,
            )
        ]
    else:
        sentences = [
            Text(
                "Error was estimated by nested cross-validation (Varma and Simon 2006), repeating every "
                "step without each of {folds} folds, balanced on age and any recorded disease.",
                folds=folds,
            )
        ]
    if result.settings["grouped"]:
        sentences.append(Text("Folds and standard errors kept each donor's samples together."))
    if len(evaluation.studies):
        sentences.append(Text("Each study was also held out in turn."))
    return sentences


def _intervals(result: "ClockResult") -> list[Text]:
    sentences = [
        Text(
            "The {level:g}% intervals used that quantile of absolute held-out errors, and were withheld from "
            "samples unlike the training data.",
            level=100 * result.model.confidence,
        )
    ]
    if (interval := result.model.clock.interval) and interval.source == "studies":
        sentences.append(Text("For new samples, those errors were of held-out studies."))
    if result.settings["interval"] == "scaled":
        sentences.append(Text("Their width varied smoothly with predicted age."))
    rule = Text(
        "A sample was unlike the training data if its departure from the principal components of the clock's "
        "weightiest probes passed the 98th percentile of held-out samples, or if its predicted age lay "
        "outside their range."
    )
    return [*sentences, rule]


def _changed_stages(settings: dict[str, Any]) -> list[str]:
    """The recipe's other options, where they differ from the default."""
    said = ("model", "screen", "select", "fill", "alpha", "max_missing", "learners", "second_level", "pca")
    return [
        f"{name} = {settings[name]}"
        for name, default in asdict(Recipe()).items()
        if name not in said and not np.array_equal(settings.get(name, default), default)
    ]


def _application(result: "ClockResult") -> list[Text]:
    model, clock = result.model, result.model.clock
    sentences = [
        Text("The clock of {source} was applied to the betas as given.", source=_MENTIONS[model.name])
        if model.citation
        else Text("The clock “{name}” was applied to the betas as given.", name=stage(model.name)),
        Text("Gaps were estimated from each sample's other probes.")
        if clock.ensemble.panel.fills is None
        else Text("Gaps took the clock's reference values."),
    ]
    if clock.recalibration is not None:
        sentences.append(
            Text(
                "Ages were recalibrated for one study as {intercept:.2f} + {slope:.3f} × the clock's age, "
                "with intervals from the leave-one-out errors.",
                intercept=clock.recalibration.intercept,
                slope=clock.recalibration.slope,
            )
        )
    return sentences


def _acceleration(result: "ClockResult") -> list[Text]:
    settings = result.settings
    if "mae" not in result.evaluation.overall:
        return []
    stored = settings.get("reference") == "model" and result.model.clock.recalibration is None
    sentences = [
        Text(
            "Age acceleration was the residual from the line of predicted on true age in the "
            "training controls."
        )
        if stored
        else Text(
            "Age acceleration was the residual from the line of predicted on true age in "
            "this study's controls."
        )
    ]
    if settings.get("adjust"):
        sentences.append(Text("That regression also included {columns}.", columns=settings["adjust"]))
    if len(result.evaluation.groups):
        sentences.append(
            Text(
                "Groups were compared by linear regression with age and any recorded sex, with "
                "robust standard errors."
            )
        )
    return sentences


def _risk(result: "ClockResult") -> list[Text]:
    if not (risks := result.model.risks):
        return []
    sentences = [
        Text(
            "Each disease was modelled against controls by a binomial elastic net (Zou and Hastie 2005), "
            "tuned by inner-fold deviance. Where its out-of-fold probabilities were clearly too moderate, "
            "they were rescaled by logistic regression."
        )
    ]
    if len(risks[-1].ensemble.linear) > 1:
        sentences.append(Text("The odds of any disease were the sum of the odds of each."))
    if risks[0].adjustment.size:
        sentences.append(Text("Age and sex entered those models without penalty."))
    if risks[0].ensemble.nonlinear:
        sentences.append(Text("Its probability was averaged with those of other classifiers."))
    if DEMOGRAPHICS in set(result.evaluation.risks.get("model", [])):
        sentences.append(
            Text(
                "The baselines were cross-validated logistic regressions on age and sex, with and "
                "without acceleration."
            )
        )
    return sentences


def assumptions(result: "ClockResult") -> list[Text]:
    sentences = [
        Text(
            "The arrays were not normalised here. A different normalisation can move an age by several years."
        ),
        Text(
            "Intervals hold only for samples like the training data. An unflagged sample "
            "from another study or "
            "tissue may still fall outside its interval far more often than stated."
        ),
        Text(
            "Acceleration is an association at one time, and includes the clock's own error. It is for "
            "research, not diagnosis."
        ),
        Text(
            "Where the slope of predicted on true age is below 1, differences in acceleration are likely to "
            "be understated by about that factor."
        ),
    ]
    if result.model.clock.recalibration is not None:
        sentences.append(
            Text(
                "The recalibration holds for its own study alone, where flagged samples "
                "also get its interval."
            )
        )
    if result.model.risks:
        sentences.append(
            Text(
                "Disease probabilities describe present status, not future onset, at the share of cases in "
                "training unless another prevalence was given."
            )
        )
    return sentences


def references(result: "ClockResult") -> list[str]:
    model = result.model
    if model.clock.thresholds is None:
        return [model.citation] if model.citation else []
    members = _members(result) if _was_trained(result) else []
    cited = {
        _STACKING: len(members) > 1 and result.settings["model"] == "stack",
        CITATIONS["horvath2013"]: any(name.endswith("-log") for name in members),
        _NESTING: result.evaluation.kind == "nested",
        _ELASTIC_NET: any("elastic-net" in name for name in members) or bool(model.risks),
    }
    return [reference for reference, used in cited.items() if used]

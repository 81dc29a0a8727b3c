"""Names that figures and reports share, and the methods paragraph."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from cohortkit.hazard._classic import StepFit
from cohortkit.hazard._estimators import SMOOTH_MODELS
from cohortkit.hazard._model import HazardModel
from cohortkit.hazard._network import Ensemble
from cohortkit.text import Text

MODEL_NAMES = {
    "network": Text("Smooth network"),
    "spline": Text("Spline model"),
    "imputed-network": Text("Imputed network"),
    "turnbull": Text("Turnbull's estimate"),
    "cox": Text("Cox model"),
    "proportional-odds": Text("Proportional odds model"),
    "exponential": Text("Exponential model"),
    "weibull": Text("Weibull model"),
    "lognormal": Text("Log-normal model"),
    "loglogistic": Text("Log-logistic model"),
}
RATIO_NAMES = {
    "hazard_ratio": Text("Hazard ratio"),
    "time_ratio": Text("Time ratio"),
    "odds_ratio": Text("Odds ratio of staying free of the event"),
}
_TURNBULL = (
    "Turnbull BW. The empirical distribution function with arbitrarily grouped, censored and truncated data. "
    "J R Stat Soc B. 1976;38:290-295."
)
_FINKELSTEIN = (
    "Finkelstein DM. A proportional hazards model for interval-censored failure time data. "
    "Biometrics. 1986;42:845-854."
)
_SMOOTHING = (
    "Eilers PHC, Marx BD. Flexible smoothing with B-splines and penalties. Stat Sci. 1996;11:89-121.",
    "Wood SN, Fasiolo M. A generalized Fellner-Schall method for smoothing parameter optimization with "
    "application to Tweedie location, scale and shape models. Biometrics. 2017;73:1071-1081.",
)
_RUBIN = "Rubin DB. Multiple imputation for nonresponse in surveys. New York: Wiley; 1987."
_COX_SNELL = "Cox DR, Snell EJ. A general definition of residuals. J R Stat Soc B. 1968;30:248-275."
_VERMUNT = (
    "Vermunt JK. Latent class modeling with covariates: two improved three-step approaches. "
    "Polit Anal. 2010;18:450-469."
)


def effects_of(terms: pd.DataFrame) -> tuple[Text, pd.DataFrame] | None:
    """The ratio to quote from ``tidy()``: its name, and the rows that have one, with it as the estimate."""
    if "risk_difference" in terms:
        return Text("Risk ratio"), terms
    for name, label in RATIO_NAMES.items():
        if name in terms and terms[name].notna().any():
            quoted = terms.get(f"corrected_{name}", terms[name])
            table = terms.assign(
                estimate=quoted, conf_low=terms[f"{name}_low"], conf_high=terms[f"{name}_high"]
            )
            return label, table[quoted.notna()]
    return None


def contrast(compared: str, reference: str) -> Text:
    return Text("{compared} against {reference}", compared=compared, reference=reference.rpartition(" = ")[2])


def _unit(name: str) -> Text | str:
    """The usual units are translated; any other stays as the user wrote it."""
    usual = (Text("hours"), Text("days"), Text("weeks"), Text("months"), Text("years"))
    return next((unit for unit in usual if unit.template == name), name)


def moment(model: HazardModel, time: float) -> Text:
    if model.time_unit:
        return Text("{time:.4g} {unit}", time=time, unit=_unit(model.time_unit))
    return Text("time {time:.4g}", time=time)


def duration(model: HazardModel, length: float) -> Text | str:
    length = float(f"{length:.3g}")
    if model.time_unit:
        return Text("{length:g} {unit}", length=length, unit=_unit(model.time_unit))
    return f"{length:g}"


def hazard_label(model: HazardModel) -> Text:
    if model.time_unit:
        return Text("Hazard ({unit}⁻¹)", unit=_unit(model.time_unit))
    return Text("Hazard (per unit of time)")


def time_label(model: HazardModel) -> Text:
    if model.time_unit:
        return Text("Time ({unit})", unit=_unit(model.time_unit))
    return Text("Time (in the unit of “{column}”)", column=model.time_source)


def references(model: HazardModel, settings: Mapping[str, Any]) -> list[str]:
    name = settings["model"]
    return [
        *(_SMOOTHING if name in SMOOTH_MODELS else ()),
        *([_RUBIN] if name == "imputed-network" else ()),
        *([_COX_SNELL] if is_corrected(model) else ()),
        *([_VERMUNT] if settings["profiles"] else ()),
        _TURNBULL,
        *([_FINKELSTEIN] if model.design.terms else ()),
    ]


def is_corrected(model: HazardModel) -> bool:
    return isinstance(model.fit, StepFit) and model.fit.bias is not None


def assumptions(settings: Mapping[str, Any], late_entry: bool) -> Iterator[Text]:
    yield Text("Given the covariates, the times of visits and of drop-out are unrelated to the event time.")
    if late_entry:
        yield Text("Given the covariates, the time of entry is unrelated to the event time.")
    yield (
        Text("Clusters are independent of each other.")
        if settings["cluster"]
        else Text("Rows are independent of each other.")
    )
    yield Text("Covariates are fixed at baseline, and no competing event prevents the event of interest.")
    match settings["model"]:
        case "network" | "spline":
            yield Text(
                "The hazard changes smoothly. Detail finer than the gap between visits is only weakly "
                "identified."
            )
        case "imputed-network":
            yield Text("Within each person's interval the hazard is constant.")
        case "cox":
            yield Text("Hazard ratios do not change with time.")
        case "proportional-odds":
            yield Text("Odds ratios do not change with time.")
        case "exponential" | "weibull" | "lognormal" | "loglogistic":
            yield Text(
                "Event times follow the chosen distribution, and covariates only stretch or shrink them."
            )
    yield Text("Adjusted comparisons are causal only if the covariates hold every confounder.")


def methods(model: HazardModel, settings: Mapping[str, Any], late_entry: bool) -> Iterator[Text]:
    """The sentences of the methods paragraph, from the settings that were used."""
    name = settings["model"]
    yield Text(
        "Event times were analysed as interval-censored, with the formula {formula}.",
        formula=settings["formula"],
    )
    yield from _estimator(model, settings)
    if late_entry:
        yield Text("Each likelihood term was conditioned on being free of the event at entry.")
    if settings["weights"]:
        yield Text("Rows were counted by the frequency weight {name}.", name=settings["weights"])
    if settings["bootstrap"]:
        yield Text("Uncertainty came from {draws:,} bootstrap refits.", draws=settings["bootstrap"])
    elif name in SMOOTH_MODELS:
        yield Text(
            "Bands came from the delta method, and allow for a rougher hazard than the estimate assumes."
        )
    elif name != "imputed-network":
        yield Text("Standard errors came from the observed information, and bands from the delta method.")
    if settings["cluster"]:
        yield Text(
            "Uncertainty allowed for dependence within {name}, and for the number of clusters.",
            name=settings["cluster"],
        )
    yield Text(
        "Intervals and bands are pointwise, at the {level:g}% level. Population curves average people's "
        "survival, and their bands allow for the sampling of those people.",
        level=100 * settings["confidence"],
    )
    if name in SMOOTH_MODELS:
        yield Text("A peak was claimed if at least 95% of draws from the fit's uncertainty showed it.")
    if name != "turnbull":
        yield Text("The fit was checked against the nonparametric estimate of Turnbull (1976).")
    if model.design.terms:
        yield Text(
            "Standardised results set one covariate for everybody. The log-rank test is the score test of "
            "the Cox model (Finkelstein 1986)."
        )
    if model.comparison is not None:
        yield Text("Models were compared by their log-likelihood under five-fold cross-validation.")
    if isinstance(model.fit, Ensemble) or settings["bootstrap"] or model.comparison is not None:
        yield Text("The random seed was {seed}.", seed=settings["seed"])


def _estimator(model: HazardModel, settings: Mapping[str, Any]) -> Iterator[Text]:
    name, fit = settings["model"], model.fit
    if name in SMOOTH_MODELS and isinstance(fit, Ensemble):
        yield Text(
            "A piecewise-exponential model was fitted to the interval likelihood, without imputation. The "
            "log hazard was a multiple of log time plus a penalised cubic spline of time (Eilers and Marx "
            "1996), and each effect was such a spline. Smoothness was chosen by approximate marginal "
            "likelihood (Wood and Fasiolo 2017)."
        )
        if fit.units:
            yield Text(
                "Curved effects and interactions entered through {units} hidden units, and log hazards "
                "were averaged over {members:|random start|random starts}.",
                units=fit.units,
                members=len(fit.members),
            )
    elif isinstance(fit, Ensemble):
        yield Text(
            "Event times were imputed {count} times from an exponential regression. A "
            "piecewise-exponential network with {units} sigmoid units, chosen by AIC, was trained on each "
            "set by gradient descent, and log hazards were pooled by the rules of Rubin (1987).",
            count=len(fit.members),
            units=fit.units,
        )
    elif name == "turnbull":
        yield Text(
            "Survival was estimated by nonparametric maximum likelihood (Turnbull 1976). Its bands are "
            "approximate."
        )
    elif name in ("cox", "proportional-odds"):
        yield Text(
            "{model}: the full likelihood was maximised, with a free baseline.", model=MODEL_NAMES[name]
        )
    else:
        yield Text(
            "{model}: an accelerated failure time regression was fitted by maximum likelihood.",
            model=MODEL_NAMES[name],
        )
    if is_corrected(model):
        yield Text(
            "Ratios, their intervals and Wald p values were corrected for small-sample bias, by a formula "
            "adapted from Cox and Snell (1968)."
        )
    if settings["profiles"]:
        yield Text(
            "The likelihood summed over each person's possible latent profiles, weighted by the profile "
            "model's chances of misclassification (Vermunt 2010)."
        )

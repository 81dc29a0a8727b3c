"""The report's sentences, written from the fit and from the settings that were used."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cohortkit.profiles._bootstrap import DRAW_RECIPE
from cohortkit.profiles._cautions import describe, narrow_indicators
from cohortkit.profiles._model import Fit, ProfilesModel, criteria, lowest_bic
from cohortkit.profiles._plots import profile_name
from cohortkit.profiles._search import THOROUGH_STARTS, Recipe
from cohortkit.profiles._sequence import SEARCH_ROWS
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.profiles._result import ProfilesResult

METHODS = {
    "three-step": Text("three-step maximum likelihood (Vermunt 2010)"),
    "bch": Text("the BCH method (Bolck et al. 2004; Vermunt 2010)"),
    "one-step": Text("a one-step model"),
}
_REFERENCES = {
    "mixtures": "McLachlan GJ, Peel D. Finite Mixture Models. New York: Wiley; 2000.",
    "squarem": "Varadhan R, Roland C. Simple and globally convergent methods for accelerating the "
    "convergence of any EM algorithm. Scand J Stat. 2008;35:335-353.",
    "bic": "Schwarz G. Estimating the dimension of a model. Ann Stat. 1978;6:461-464.",
    "vuong": "Vuong QH. Likelihood ratio tests for model selection and non-nested hypotheses. "
    "Econometrica. 1989;57:307-333.",
    "lmr": "Lo Y, Mendell NR, Rubin DB. Testing the number of components in a normal mixture. "
    "Biometrika. 2001;88:767-778.",
    "bootstrap": "McLachlan GJ. On bootstrapping the likelihood ratio test statistic for the number of "
    "components in a normal mixture. Appl Stat. 1987;36:318-324.",
    "bch": "Bolck A, Croon M, Hagenaars J. Estimating latent structure models with categorical variables: "
    "one-step versus three-step estimators. Polit Anal. 2004;12:3-27.",
    "three-step": "Vermunt JK. Latent class modeling with covariates: two improved three-step approaches. "
    "Polit Anal. 2010;18:450-469.",
    "rand": "Hubert L, Arabie P. Comparing partitions. J Classif. 1985;2:193-218.",
}
STRUCTURE_WORDS = {"zero": Text("zero"), "equal": Text("equal"), "varying": Text("varying")}
_MOST_TRAITS = 4
_DISTINCTIVE_SDS = 0.4


def choice(model: ProfilesModel) -> Text:
    best = model.fits[lowest_bic(model.fits, model.n, list(range(len(model.fits)))) or 0]
    described = _described(model, model.fit)
    bic = criteria(model.fit, model.n)["bic"]
    if len(model.fits) == 1:
        return Text("One model was fitted: {model} (BIC {bic:,.1f}).", model=described, bic=bic)
    if best is model.fit:
        return Text(
            "Of {count} models, BIC favours {model} (BIC {bic:,.1f}).",
            count=len(model.fits),
            model=described,
            bic=bic,
        )
    return Text(
        "The selected model has {model} (BIC {bic:,.1f}); the lowest BIC of any model is {lowest:,.1f}.",
        model=described,
        bic=bic,
        lowest=criteria(best, model.n)["bic"],
    )


def broader_choice(model: ProfilesModel) -> list[Text]:
    """A narrow class often fits a heap of tied values, which BIC rewards although it is no type of person."""
    broad = [index for index, fit in enumerate(model.fits) if not narrow_indicators(model.measurement, fit)]
    best = None if model.chosen in broad else lowest_bic(model.fits, model.n, broad)
    if best is None:
        return []
    return [
        Text(
            "That model has a very narrow profile, which may only reflect tied values. Of those without "
            "one, BIC favours {model} (BIC {bic:,.1f}).",
            model=_described(model, model.fits[best]),
            bic=criteria(model.fits[best], model.n)["bic"],
        )
    ]


def _described(model: ProfilesModel, fit: Fit) -> Text:
    if not model.measurement.continuous:
        return Text("{classes:|profile|profiles}", classes=fit.classes)
    structure = describe(fit.structure, model.measurement)
    return Text("{classes:|profile|profiles} with {structure}", classes=fit.classes, structure=structure)


def search(model: ProfilesModel) -> Text:
    tally = model.fit.tally
    return Text(
        "Of {admissible:,} admissible runs, {best:,} came within 0.001 of the best log-likelihood; "
        "{collapsed:,} others collapsed and {small:,} left a class too small.",
        admissible=len(tally.gaps),
        best=tally.replications,
        collapsed=tally.collapsed,
        small=tally.too_small,
    )


def findings(result: ProfilesResult, clustering: pd.DataFrame | None) -> list[Text]:
    model, sentences, level = result.model, [choice(result.model)], 1 - result.settings["confidence"]
    if model.fit.classes == 1:
        return [*sentences, Text("This model treats everybody as one group.")]
    if model.fit.classes == max(result.settings["classes"]) and len(result.settings["classes"]) > 1:
        sentences.append(Text("That is the largest number tried, so more profiles may fit better still."))
    sentences += broader_choice(model)
    sentences += [_portrait(model, k) for k in range(model.fit.classes)]
    sentences.append(
        Text(
            "An estimated {share:.0%} of subjects are assigned to their true profile (entropy "
            "{entropy:.2f}).",
            share=np.trace(model.estimate.table) / model.n,
            entropy=model.estimate.entropy,
        )
    )
    if (test := model.fit.bootstrap) and np.isfinite(test.p_value):
        sentences.append(Text("Against one profile fewer, the bootstrap test gives p {p:p}.", p=test.p_value))
    if model.covariates:
        tests = result.covariate_tests().dropna()
        sentences += [
            Text("Profile membership is associated with {name} (p {p:p}).", name=name, p=p)
            if p < level
            else Text("Profile membership is not clearly associated with {name} (p {p:p}).", name=name, p=p)
            for name, p in zip(tests["covariate"], tests["p_value"], strict=True)
        ]
    if model.outcomes:
        tests = result.outcome_tests().query("first.isna() and p_value.notna()", engine="python")
        sentences += [
            Text("The profiles differ in {name} (p {p:p}).", name=name, p=p)
            if p < level
            else Text("The profiles do not clearly differ in {name} (p {p:p}).", name=name, p=p)
            for name, p in zip(tests["outcome"], tests["p_value"], strict=True)
        ]
    if clustering is not None:
        average, ward, means = clustering["agreement"].iloc[1:]
        sentences.append(
            Text(
                "Average linkage puts {average:.0%} of subjects in the same group as the profiles do, "
                "Ward's method {ward:.0%} and k-means {means:.0%}.",
                average=average,
                ward=ward,
                means=means,
            )
        )
    return sentences


def _portrait(model: ProfilesModel, k: int) -> Text:
    """What sets a profile furthest from the whole sample."""
    mixture, measurement = model.estimate.mixture, model.measurement
    traits = [
        (abs(z), Text("high {name}", name=name) if z > 0 else Text("low {name}", name=name))
        for name, z in zip(measurement.continuous, mixture.means[k], strict=True)
    ]
    overall = mixture.proportions @ mixture.probabilities
    excess = (mixture.probabilities[k] - overall) / np.sqrt(overall * (1 - overall))
    for (name, level), z, share in zip(measurement.categories, excess, mixture.probabilities[k], strict=True):
        traits.append((z, Text("{name} = {level} in {share:.0%}", name=name, level=level, share=share)))
    marked = [trait for size, trait in sorted(traits, key=lambda pair: -pair[0]) if size > _DISTINCTIVE_SDS]
    title, share = profile_name(model.labels[k]), mixture.proportions[k]
    if not marked:
        return Text(
            "{name} ({share:.0%} of subjects) is near the average on every indicator.",
            name=title,
            share=share,
        )
    return Text(
        "{name} ({share:.0%} of subjects) has {traits}.",
        name=title,
        share=share,
        traits=marked[:_MOST_TRAITS],
    )


def assumptions(result: ProfilesResult) -> list[Text]:
    model, sentences = result.model, []
    if model.measurement.continuous:
        sentences.append(
            Text(
                "Continuous indicators are normal within each profile. Skew or tied values can appear as "
                "extra profiles."
            )
        )
    if not model.fit.structure.full:
        sentences.append(Text("Within a profile, the indicators are independent."))
    elif model.measurement.categorical:
        sentences.append(Text("Within a profile, each categorical indicator is independent of all others."))
    sentences.append(
        Text("Whether a cell is blank does not depend on its own value, given the row's other indicators.")
    )
    sentences.append(
        Text("Clusters are independent of each other.")
        if result.settings["cluster"]
        else Text("Subjects are independent of each other.")
    )
    sentences.append(Text("Intervals take the selected model as given; they do not allow for its selection."))
    if model.outcomes or (model.covariates and model.covariates.method != "one-step"):
        sentences.append(
            Text(
                "Covariates and outcomes relate to the indicators only through the profile. Their "
                "standard errors ignore the uncertainty in the profiles themselves, and so are "
                "somewhat too small."
            )
        )
    return sentences


def methods(result: ProfilesResult, compared: bool) -> list[Text]:
    model, settings = result.model, result.settings
    classes = settings["classes"]
    if len(classes) == classes[-1] - classes[0] + 1 > 2:
        classes = Text("{first} to {last}", first=classes[0], last=classes[-1])
    sentences = [
        Text(
            "Finite mixture models (McLachlan and Peel 2000) with {classes} classes were fitted to {names} "
            "in {n:,.0f} subjects by full-information maximum likelihood, using an accelerated EM algorithm "
            "(Varadhan and Roland 2008).",
            classes=classes,
            names=list(model.measurement.names),
            n=model.n,
        )
    ]
    if model.measurement.continuous:
        variances, covariances = (_either(settings[part]) for part in ("variances", "covariances"))
        sentences.append(
            Text(
                "Across classes, variances were {variances}, and covariances were {covariances}.",
                variances=variances,
                covariances=covariances,
            )
        )
    if settings["starts"] >= THOROUGH_STARTS:
        sentences.append(
            Text(
                "Each search had {starts:,} random starts, and its leading solutions were restarted with one "
                "class moved until that brought no gain.",
                starts=settings["starts"],
            )
        )
    else:
        recipe = Recipe.of(settings["starts"], settings["tolerance"]).for_model(model.fit.structure.full)
        sentences.append(
            Text("Each search finished the most promising of {starts} random starts.", starts=recipe.starts)
        )
    if model.fit.tally.sampled:
        sentences.append(
            Text(
                "The starts were run on a sample of about {rows:,} rows, and the best were finished "
                "on all rows.",
                rows=SEARCH_ROWS,
            )
        )
    if settings["bound_variances"]:
        sentences.append(Text("Variances were bounded below by a twelfth of the squared step of each scale."))
    elif model.measurement.continuous:
        sentences.append(
            Text(
                "Solutions with a vanishing variance were discarded, as were those with a class of under "
                "five subjects where variances or covariances varied."
            )
        )
    if settings["weights"]:
        sentences.append(Text("Rows were weighted by the frequencies in {name}.", name=settings["weights"]))
    if settings["sampling_weights"]:
        sentences.append(
            Text(
                "The sampling weights {name} were rescaled to sum to the number of rows.",
                name=settings["sampling_weights"],
            )
        )
    sentences += [
        Text("Fit was measured by the Bayesian information criterion (BIC; Schwarz 1978)."),
        choice(model),
    ]
    if settings["cluster"]:
        sentences.append(
            Text(
                "Standard errors are sandwich estimates that allow for clustering by {name}.",
                name=settings["cluster"],
            )
        )
    elif settings["errors"] == "robust":
        sentences.append(Text("Standard errors are sandwich estimates."))
    else:
        sentences.append(Text("Standard errors come from the observed information."))
    sentences.append(
        Text(
            "Each number of classes was tested against one fewer by the Vuong–Lo–Mendell–Rubin test "
            "(VLMR; Vuong 1989) and its adjusted form (LMR; Lo et al. 2001), computed as in {source}.",
            source="Mplus" if settings["vlmr"] == "mplus" else "Latent GOLD",
        )
    )
    if settings["bootstrap"]:
        sentences.append(
            Text(
                "A parametric bootstrap test (McLachlan 1987) used {draws:,} draws, each searched from "
                "{starts} starts.",
                draws=settings["bootstrap"],
                starts=DRAW_RECIPE.starts,
            )
        )
        if not all(fit.structure.pooled for fit in model.fits):
            sentences.append(
                Text(
                    "Where variances or covariances varied, the observed statistic came from the same "
                    "search as the draws."
                )
            )
    if model.covariates:
        sentences.append(
            Text(
                "Covariates entered a multinomial logistic regression of profile by {method}.",
                method=METHODS[model.covariates.method],
            )
        )
    for method in dict.fromkeys(outcome.method for outcome in model.outcomes):
        names = [outcome.name for outcome in model.outcomes if outcome.method == method]
        sentences.append(
            Text("Profiles were compared on {names} by {method}.", names=names, method=METHODS[method])
        )
    if compared:
        sentences.append(
            Text(
                "The assignments were compared with average linkage, Ward's method and k-means by the "
                "adjusted Rand index (Hubert and Arabie 1985)."
            )
        )
    return sentences


def _either(words: list[str]) -> Text:
    *others, last = (STRUCTURE_WORDS[word] for word in words)
    return Text("{others} or {last}", others=others, last=last) if others else last


def references(result: ProfilesResult, compared: bool) -> list[str]:
    model = result.model
    used = {outcome.method for outcome in model.outcomes} | (
        {model.covariates.method} if model.covariates else set()
    )
    needed = ["mixtures", "squarem", "bic", "vuong", "lmr"]
    needed += ["bootstrap"] if result.settings["bootstrap"] else []
    needed += ["bch"] if "bch" in used else []
    needed += ["three-step"] if used - {"one-step"} else []
    needed += ["rand"] if compared else []
    return [_REFERENCES[key] for key in needed]

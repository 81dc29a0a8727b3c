"""The tables of the summary and the report."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cohortkit import tables
from cohortkit.profiles import _prose, _tables
from cohortkit.profiles._auxiliary import Assignment
from cohortkit.profiles._cautions import flags
from cohortkit.profiles._comparison import MOST_LINKED_ROWS
from cohortkit.profiles._model import ProfilesModel
from cohortkit.profiles._plots import CRITERIA, METHOD_NAMES, profile_name
from cohortkit.profiles._search import SAME_OPTIMUM
from cohortkit.report import Block, Table, baseline_table
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.profiles._result import ProfilesResult

_MOST_PAIRS = 10
_FEWEST_DESCRIBED = 5
_MOST_BASELINE_GROUPS = 6
_HEADERS: dict[str, Text | str] = {
    **CRITERIA,
    "variances": Text("Variances"),
    "covariances": Text("Covariances"),
    "classes": Text("Classes"),
    "parameters": Text("Parameters"),
    "entropy": Text("Entropy"),
    "smallest_class": Text("Smallest class"),
    "vlmr_p": "VLMR p",
    "lmr_p": "LMR p",
    "bootstrap_p": Text("Bootstrap p"),
    "bootstrap_failed": Text("Failed draws"),
    "replications": Text("Reached the best"),
    "collapsed": Text("Collapsed"),
    "too_small": Text("Class too small"),
    "notes": Text("Notes"),
    "profile": Text("Profile"),
    "proportion": Text("Share"),
    "estimated_count": Text("Estimated count"),
    "assigned_count": Text("Assigned"),
    "average_posterior": Text("Mean probability"),
    "odds_ratio": Text("Odds ratio"),
    "covariate": Text("Covariate"),
    "outcome": Text("Outcome"),
    "contrast": Text("Comparison"),
    "statistic": Text("Wald χ²"),
    "df": Text("df"),
    "method": Text("Method"),
    "sizes": Text("Sizes"),
    "agreement": Text("Agreement"),
    "adjusted_rand": Text("Adjusted Rand index"),
    "misclassification": Text("Misclassified"),
    "first": Text("Indicator"),
    "second": Text("Indicator"),
    "correlation": Text("Correlation"),
    "runs": Text("Runs"),
}
_FORMATS = {
    **dict.fromkeys([*CRITERIA, "estimated_count"], ",.1f"),
    "log_likelihood": ",.3f",
    **dict.fromkeys(["entropy", "average_posterior", "adjusted_rand"], ".3f"),
    **dict.fromkeys(["smallest_class", "proportion", "agreement", "misclassification"], ".1%"),
    **dict.fromkeys(["vlmr_p", "lmr_p", "bootstrap_p"], "p"),
    **dict.fromkeys(["correlation", "statistic"], ".2f"),
    "assigned_count": ",.0f",
}


def _table(
    name: str,
    caption: Text,
    frame: pd.DataFrame,
    confidence: float | None = None,
    note: Text | None = None,
    keys: int = 1,
) -> Table:
    if "profile" in frame:
        frame = frame.assign(profile=list(map(profile_name, frame["profile"].tolist())))
    return Table(name, caption, frame, _HEADERS, _FORMATS, confidence, note, keys)


def by_profile(
    model: ProfilesModel,
    name: str,
    caption: Text,
    rows: pd.DataFrame,
    confidence: float | None = None,
    spec: str = "",
) -> Table:
    """A term on each row and a profile in each column."""
    frame = pd.DataFrame({"term": rows.loc[rows["profile"] == model.labels[0], "term"].to_numpy()})
    columns = {"": "estimate", "_low": "conf_low", "_high": "conf_high"} if confidence else {"": "estimate"}
    for k, label in enumerate(model.labels):
        for suffix, column in columns.items():
            frame[f"profile_{k + 1}{suffix}"] = rows.loc[rows["profile"] == label, column].to_numpy()
    headers = {f"profile_{k + 1}": profile_name(label) for k, label in enumerate(model.labels)}
    spec = spec or (_common_decimals((rows["conf_high"] - rows["conf_low"]).dropna()) if confidence else "")
    return Table(name, caption, frame, headers, dict.fromkeys(headers, spec), confidence)


def _common_decimals(widths: pd.Series) -> str:
    """One format for all profiles, to two digits of the usual margin, unless the margins differ too much."""
    if not (widths.min() > 1e-5 and widths.max() < 50 * widths.min()):
        return ""
    return f",.{max(1, 1 - int(np.floor(np.log10(widths.median() / 2))))}f"


def by_model(
    model: ProfilesModel, name: str, caption: Text, columns: list[str], note: Text | None = None
) -> Table:
    """A fitted model on each row."""
    table = _tables.comparison_table(model)
    keys = ["variances"] if model.measurement.continuous else []
    keys += ["covariances"] if any(fit.structure.full for fit in model.fits) else []
    notes = [flags(model, fit) if fit.estimate else [Text("no admissible solution")] for fit in model.fits]
    notes[model.chosen].insert(0, Text("selected"))
    table = table.assign(
        notes=[Text("{notes}", notes=each) for each in notes],
        **{key: table[key].map(_prose.STRUCTURE_WORDS) for key in keys},
    )
    return _table(name, caption, table[[*keys, "classes", *columns]], note=note, keys=len(keys) + 1)


def model_tables(model: ProfilesModel) -> list[Block]:
    tests = ["vlmr_p", "lmr_p", *(["bootstrap_p"] if any(fit.bootstrap for fit in model.fits) else [])]
    return [
        by_model(
            model,
            "criteria",
            Text("Fit of each model. Smaller criteria are better."),
            ["parameters", "log_likelihood", "aic", "bic", "sabic", "caic"],
            Text(
                "AIC, Akaike information criterion; BIC, Bayesian information criterion; SABIC, sample-size "
                "adjusted BIC; CAIC, consistent AIC."
            ),
        ),
        by_model(
            model,
            "tests",
            Text("Classification, and tests against one class fewer."),
            ["icl", "awe", "entropy", "smallest_class", *tests],
            Text(
                "ICL, integrated completed likelihood; AWE, approximate weight of evidence; VLMR, "
                "Vuong–Lo–Mendell–Rubin test; LMR, its adjusted form."
            ),
        ),
    ]


def search_table(model: ProfilesModel) -> Table:
    failed = ["bootstrap_failed"] if any(fit.bootstrap and fit.bootstrap.failed for fit in model.fits) else []
    return by_model(
        model,
        "search",
        Text("What became of each model's runs."),
        ["replications", "collapsed", "too_small", *failed, "notes"],
        Text(
            "A run collapses when a variance vanishes. A small class holds under 5% of the subjects, and a "
            "narrow one has under 1% of an indicator's variance."
        ),
    )


def parameters(result: ProfilesResult) -> list[Block]:
    model, confidence, terms = result.model, result.settings["confidence"], result.tidy()
    spreads = (
        Text("Variances and covariances within the profiles.")
        if model.fit.structure.full
        else Text("Variances within the profiles.")
    )
    shares = terms[terms["parameter"] == "proportion"]
    sizes = result.class_sizes().assign(
        proportion_low=shares["conf_low"], proportion_high=shares["conf_high"]
    )
    blocks: list[Block] = [_table("sizes", Text("Sizes of the profiles."), sizes, confidence)]
    for name, caption, kinds, spec in (
        ("means", Text("Means of the indicators."), ["mean"], ""),
        ("probabilities", Text("Probabilities of the categories."), ["probability"], ".2f"),
        ("variances", spreads, ["variance", "covariance"], ""),
    ):
        rows = terms[terms["parameter"].isin(kinds)]
        if len(rows) and name == "variances" and model.fit.structure.pooled:
            shared = rows.drop_duplicates("term")[["term", "estimate", "std_error", "conf_low", "conf_high"]]
            blocks.append(_table(name, caption, shared, confidence, Text("All profiles share these values.")))
        elif len(rows):
            blocks.append(by_profile(model, name, caption, rows, confidence, spec))
    if len(bound := terms[terms["at_bound"]]):
        blocks.append(
            Text("Held at a bound, and so without an interval: {terms}.", terms=list(bound["term"].unique()))
        )
    return blocks


def auxiliaries(result: ProfilesResult) -> list[Block]:
    model, confidence = result.model, result.settings["confidence"]
    blocks: list[Block] = []
    if model.covariates:
        effects = result.covariate_effects()
        caption = Text(
            "Odds of each profile against {reference}, by {method}; {n:,} of {total:,.0f} subjects have "
            "every covariate.",
            reference=profile_name(effects["reference"].tolist()[0]),
            method=_prose.METHODS[model.covariates.method],
            n=round(model.covariates.logit.n),
            total=model.n,
        )
        columns = ["profile", "term", "odds_ratio", "odds_ratio_low", "odds_ratio_high", "p_value"]
        blocks += [
            _table(
                "covariates",
                caption,
                effects.loc[effects["term"] != "(Intercept)", columns],
                confidence,
                keys=2,
            ),
            _table(
                "covariate_tests",
                Text("Tests of each covariate over all profiles."),
                result.covariate_tests(),
            ),
        ]
    if model.outcomes:
        caption = Text(
            "Outcomes in each profile, corrected for classification errors; subjects with each: {counts}.",
            counts=[f"{outcome.name} {outcome.means.n:,.0f}" for outcome in model.outcomes],
        )
        means, limits = result.outcome_means(), ["estimate", "conf_low", "conf_high"]
        # The correction can leave a share just outside 0 to 1, or at a trace.
        shares = ~means["term"].isin([outcome.name for outcome in model.outcomes])
        means.loc[shares, limits] = means.loc[shares, limits].clip(0, 1).round(4)
        blocks.append(by_profile(model, "outcomes", caption, means, confidence))
        tests = result.outcome_tests()
        tests["contrast"] = [
            Text("all profiles")
            if pd.isna(first)
            else Text("{first} against {second}", first=str(first), second=str(second))
            for first, second in zip(tests["first"], tests["second"], strict=True)
        ]
        caption = Text(
            "Tests that an outcome is the same in the profiles, without adjustment for multiplicity."
        )
        blocks.append(
            _table("outcome_tests", caption, tests[["outcome", "contrast", "statistic", "df", "p_value"]])
        )
    return blocks


def diagnostics(result: ProfilesResult) -> list[Block]:
    model = result.model
    if model.fit.classes == 1:
        return []
    blocks: list[Block] = []
    headers = {f"profile_{k + 1}": profile_name(label) for k, label in enumerate(model.labels)}
    for name, caption, corner, values in (
        (
            "posteriors",
            Text("Mean probability of each profile among those assigned to each."),
            Text("Assigned to"),
            model.estimate.average_posteriors,
        ),
        (
            "errors",
            Text("Chance that a member of each true profile is assigned to each."),
            Text("True profile"),
            model.estimate.errors,
        ),
    ):
        frame = pd.DataFrame(values, columns=list(headers))
        frame.insert(0, "profile", list(headers.values()))
        blocks.append(
            Table(name, caption, frame, headers | {"profile": corner}, dict.fromkeys(headers, ".3f"))
        )
    reached = result.starts()["log_likelihood"]
    optima = reached.groupby((reached.diff() < -SAME_OPTIMUM).cumsum()).agg(
        log_likelihood="first", runs="size"
    )
    blocks.append(
        _table(
            "starts",
            Text("The highest maxima that the runs reached."),
            optima.head(5),
            note=_prose.search(model),
        )
    )
    return blocks


def local_dependence(result: ProfilesResult) -> list[Block]:
    pairs = result.local_dependence()
    largest = pairs.loc[
        pairs["correlation"].abs().nlargest(_MOST_PAIRS).index, ["first", "second", "correlation"]
    ]
    caption = Text(
        "The largest correlations of residuals within profiles. A model with zero covariances expects none."
    )
    return [_table("local_dependence", caption, largest)] if len(largest) else []


def clustered_rows(model: ProfilesModel) -> Text:
    if round(model.n) > MOST_LINKED_ROWS:
        return Text("a random sample of {n:,} subjects", n=MOST_LINKED_ROWS)
    return Text("all {n:,} subjects", n=round(model.n))


def agreement(model: ProfilesModel, table: pd.DataFrame) -> Table:
    columns = [
        name
        for name in ("method", "sizes", "agreement", "adjusted_rand", "misclassification")
        if name in table
    ]
    note = Text(
        "On {rows}, without sampling weights. Distances use standardised indicators, with a blank "
        "at its mean and each category as 0 or 1. Agreement is with the latent profiles.",
        rows=clustered_rows(model),
    )
    frame = table.assign(method=table["method"].map(METHOD_NAMES))[columns]
    return _table("clustering", Text("The same data under classical clustering."), frame, note=note)


def baseline(result: ProfilesResult, assignment: Assignment) -> Table:
    cohort, model, settings = assignment.cohort, result.model, result.settings
    profile, weights = np.full(len(cohort.frame), -1), np.zeros(len(cohort.frame))
    profile[cohort.used], weights[cohort.used] = assignment.assigned, cohort.sampling.weights
    columns = list(model.measurement.names)
    columns += (
        tables.covariates_of(cohort.frame, settings["covariates"]).blanks if settings["covariates"] else []
    )
    groups = [(profile_name(label), profile == k) for k, label in enumerate(model.labels)]
    # The quartiles of a handful of people would give their rows away.
    anonymous = min(np.count_nonzero(members) for _, members in groups) >= _FEWEST_DESCRIBED
    return baseline_table(
        cohort.frame,
        columns + [outcome.name for outcome in model.outcomes],
        used=cohort.used,
        groups=groups if 1 < len(groups) <= _MOST_BASELINE_GROUPS and anonymous else [],
        weights=weights,
        categorical=[
            *model.measurement.categorical,
            *(outcome.name for outcome in model.outcomes if outcome.levels),
        ],
    )

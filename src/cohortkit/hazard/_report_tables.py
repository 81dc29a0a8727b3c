"""The tables of a hazard report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cohortkit.errors import CohortkitError
from cohortkit.hazard import _wording
from cohortkit.hazard._classic import ALL_TERMS, STEP_MODELS
from cohortkit.hazard._effects import LIMITS
from cohortkit.hazard._times import round_times
from cohortkit.hazard._wording import MODEL_NAMES, contrast, effects_of, moment
from cohortkit.report import Block, Table, baseline_table
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.hazard._result import HazardResult

TEST_NAMES = {
    "likelihood-ratio": Text("Likelihood ratio, adjusted"),
    "wald": Text("Wald, adjusted"),
    "log-rank": Text("Log-rank, unadjusted"),
}
SCORE_HEADERS = {
    "model": Text("Model"),
    "per_row": Text("Log-likelihood per row"),
    "difference": Text("Difference from the best"),
    "difference_std_error": Text("Paired SE"),
    "calibration_error": Text("Calibration error"),
    "concordance": Text("Concordance"),
    "usable_pairs": Text("Usable pairs"),
}
SCORE_FORMATS = {"calibration_error": ".3f", "concordance": ".3f", "usable_pairs": ".0%", "per_row": ".3f"}
SCORE_NOTE = Text(
    "Calibration error is the largest gap between a predicted probability and the observed share. "
    "Concordance uses only pairs whose order is certain, so it depends on the visits."
)


def terms(result: HazardResult) -> Table:
    table = result.tidy()
    if "risk_difference" in table:
        return _risks(result, table)
    if "time" not in table:
        return _coefficients(result, table)
    caption = Text("Risk by {moment}.", moment=moment(result.model, result.digest.at))
    return Table("terms", caption, table[LIMITS], confidence=result.settings["confidence"])


def _risks(result: HazardResult, table: pd.DataFrame) -> Table:
    table["term"] = [contrast(row.compared, row.reference) for row in table.itertuples()]
    shown = ["term", "reference_risk", "compared_risk", *LIMITS]
    shown += ["risk_difference", "risk_difference_low", "risk_difference_high", "p_value"]
    headers = {
        "term": Text("Comparison"),
        "reference_risk": Text("Reference risk"),
        "compared_risk": Text("Compared risk"),
        "estimate": Text("Risk ratio"),
        "risk_difference": Text("Risk difference"),
    }
    remarks = [Text("Any measurement is compared at its quartiles. The p value is that of the ratio.")]
    if table["extrapolated"].any():
        remarks.append(Text("Some comparisons reach past the follow-up of people with those values."))
    at = moment(result.model, result.digest.at)
    return Table(
        "terms",
        Text("Standardised risks by {moment}, had everybody had one value or the other.", moment=at),
        table[shown],
        headers,
        {"reference_risk": ".3f", "compared_risk": ".3f"},
        result.settings["confidence"],
        Text("{sentences:prose}", sentences=remarks),
    )


def _coefficients(result: HazardResult, table: pd.DataFrame) -> Table:
    shown, headers = table[["term", "estimate", "std_error"]], {"estimate": Text("Coefficient")}
    formats = {}
    if found := effects_of(table):
        headers["ratio"], ratios = found
        shown = shown.join(ratios[LIMITS].set_axis(["ratio", "ratio_low", "ratio_high"], axis=1))
        if (ratios["conf_high"] - ratios["conf_low"] > 0.1).all():
            formats["ratio"] = ".2f"
    scale = {
        "cox": Text("Coefficients are log hazard ratios."),
        "proportional-odds": Text("Coefficients are log odds ratios; a positive one is protective."),
    }.get(result.settings["model"], Text("Coefficients act on log time; a positive one delays the event."))
    remarks = [scale]
    if {"time_ratio", "hazard_ratio"} <= set(table) and found:
        remarks.append(Text("A hazard ratio is exp(−coefficient / sigma)."))
    if _wording.is_corrected(result.model):
        remarks.append(
            Text("They maximise the likelihood; ratios and p values are corrected for small-sample bias.")
        )
    return Table(
        "terms",
        Text("Regression coefficients."),
        shown.join(table["p_value"]),
        headers,
        formats,
        result.settings["confidence"],
        Text("{sentences:prose}", sentences=remarks),
    )


def baseline(result: HazardResult) -> list[Block]:
    cohort = result.cohort()
    if not cohort.design.variables:
        return []
    event, weights = np.zeros(len(cohort.used), dtype=bool), np.zeros(len(cohort.used))
    event[cohort.used], weights[cohort.used] = cohort.rows.event, cohort.rows.weights
    return [
        baseline_table(
            cohort.frame,
            [variable.name for variable in cohort.design.variables],
            used=cohort.used,
            groups=[(Text("Event seen"), event), (Text("No event seen"), ~event)],
            weights=weights,
            categorical=[variable.name for variable in cohort.design.variables if variable.kind == "factor"],
        )
    ]


def survival(result: HazardResult) -> Table:
    """A step model's hazard is too rough to tabulate."""
    times = round_times(result.model)[1:]
    table = result.curves(times)[["time", *LIMITS]]
    table.insert(1, "at_risk", result.groups().everybody.at_risk(times))
    if result.settings["model"] not in STEP_MODELS:
        table[["hazard", "hazard_low", "hazard_high"]] = result.curves(times, "hazard")[LIMITS]
    headers = {
        "time": _wording.time_label(result.model),
        "at_risk": Text("At risk"),
        "estimate": Text("Survival"),
        "hazard": Text("Hazard"),
    }
    return Table(
        "survival",
        Text("The whole cohort over time."),
        table,
        headers,
        {"time": "g", "estimate": ".3f"},
        result.settings["confidence"],
        Text("At risk: had entered, and is known to have been free of the event at that time."),
    )


def peaks(result: HazardResult, found: pd.DataFrame) -> Iterator[Table]:
    if len(found):
        headers = {
            "time": Text("Time"),
            "hazard": _wording.hazard_label(result.model),
            "share": Text("Share of draws"),
            "claimed": Text("Claimed"),
        }
        caption = Text("Maxima of the cohort's hazard.")
        yield Table(
            "peaks",
            caption,
            found.drop(columns="group"),
            headers,
            {"share": ".1%"},
            result.settings["confidence"],
            Text("A peak is claimed if at least 95% of draws from the fit's uncertainty show it."),
        )


def tests(result: HazardResult) -> Iterator[Block]:
    if not result.model.design.terms:
        return
    try:
        table = result.tests()
    except CohortkitError:  # The tests' own Cox model can fail where a penalised fit does not.
        yield Text("The terms are not tested, because a model that the tests need has no finite fit.")
        return
    note = Text(
        "{model}: each adjusted test allows for the other terms.", model=MODEL_NAMES[table["model"].iloc[0]]
    )
    table["term"] = [Text("All terms") if term == ALL_TERMS else term for term in table["term"]]
    table["test"] = [TEST_NAMES[test] for test in table["test"]]
    headers: dict[str, Text | str] = {"test": Text("Test"), "statistic": "χ²", "df": Text("df")}
    yield Table(
        "tests",
        Text("Tests of each term."),
        table.drop(columns="model"),
        headers,
        {"statistic": ".2f"},
        note=note,
    )


def own_scores(result: HazardResult) -> list[Block]:
    scores = result.evaluate()[list(SCORE_FORMATS)]
    caption = Text("Scores on the rows that were fitted, which flatter the model.")
    shown = Text(
        "Calibration. Left: a probability drawn from each person's interval is uniform under a correct "
        "model. Right: mean predicted survival beside Turnbull's estimate, by predicted risk."
    )
    return [
        Table("scores", caption, scores, SCORE_HEADERS, SCORE_FORMATS, note=SCORE_NOTE),
        result.figure("calibration", shown),
    ]


def comparison(result: HazardResult) -> Iterator[Table]:
    if (table := result.model.comparison) is not None:
        table = table.drop(columns="per_row").assign(model=[MODEL_NAMES[name] for name in table["model"]])
        formats = SCORE_FORMATS | dict.fromkeys(
            ["log_likelihood", "difference", "difference_std_error"], ",.1f"
        )
        caption = Text("Held-out scores. A difference within two standard errors does not separate models.")
        yield Table("comparison", caption, table, SCORE_HEADERS, formats, note=SCORE_NOTE)


def candidates(result: HazardResult) -> Iterator[Table]:
    if (table := result.model.candidates) is not None:
        headers = {
            "hidden_units": Text("Hidden units"),
            "learning_rate": Text("Learning rate"),
            "weights": Text("Network weights"),
            "chosen": Text("Chosen"),
        }
        note = Text(
            "The count of weights decides the size. The learning rate shows only how far training got."
        )
        yield Table(
            "candidates",
            Text("Networks tried on the first imputation."),
            table,
            headers,
            {"learning_rate": "g"},
            note=note,
        )

"""What a hazard result prints, and its part of the report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cohortkit.errors import CohortkitError
from cohortkit.hazard import _wording
from cohortkit.hazard._classic import ALL_TERMS
from cohortkit.hazard._estimators import NETWORK_MODELS, SMOOTH_MODELS
from cohortkit.hazard._plots import MOST_PANELS
from cohortkit.hazard._times import round_times
from cohortkit.hazard._wording import MODEL_NAMES, RATIO_NAMES, contrast, ratio_column
from cohortkit.report import Block, Content, Figure, Table, baseline_table
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.hazard._result import HazardResult

MOST_EFFECTS_NAMED = 8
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


def summary(result: HazardResult) -> list[Block]:
    return [_row_types(result), _fit_line(result), _terms(result), *_comparison(result)]


def content(result: HazardResult) -> Content:
    model, settings, name = result.model, result.settings, result.settings["model"]
    findings, estimates = [*_effect_findings(result)], [_terms(result)]
    participants: list[Block] = [_row_types(result)]
    diagnostics: list[Block] = [_fit_line(result), *_comparison(result), *_candidates(result)]
    late_entry = model.first_time > settings["start"] or bool(settings["entry"])
    if result.has_subjects:
        late_entry = result.cohort().rows.truncated
        peaks = result.peaks() if name in SMOOTH_MODELS else None
        findings = [
            *_survival_findings(result),
            *findings,
            *([] if peaks is None else _peak_findings(result, peaks)),
        ]
        participants += _baseline(result)
        estimates += [
            _survival_table(result),
            *([] if peaks is None else _peak_table(result, peaks)),
            *_tests(result),
        ]
        diagnostics += _own_scores(result)
    return Content(
        findings=findings or [_fit_line(result)],
        participants=participants,
        estimates=estimates,
        figures=list(_figures(result)),
        diagnostics=diagnostics,
        assumptions=list(_wording.assumptions(settings, late_entry)),
        methods=list(_wording.methods(model, settings, late_entry)),
        references=_wording.references(model, name),
    )


def _row_types(result: HazardResult) -> Text:
    names = [
        Text("exact"),
        Text("left-censored"),
        Text("interval-censored"),
        Text("right-censored"),
        Text("without follow-up"),
    ]
    counts = zip(names, astuple(result.digest.row_types), strict=True)
    return Text(
        "Event times: {counts}. The median interval around an event is {width:.3g} wide, and follow-up "
        "ends at {end:.4g}.",
        counts=[Text("{count:,} {kind}", count=count, kind=name) for name, count in counts if count],
        width=result.digest.median_width,
        end=result.model.last_time,
    )


def _fit_line(result: HazardResult) -> Text:
    fit = result.glance().iloc[0]
    name = MODEL_NAMES[fit["model"]]
    if fit["model"] in ("turnbull", "cox", "proportional-odds") or result.settings["profiles"]:
        return Text("{model}: log-likelihood {value:,.2f}.", model=name, value=fit["log_likelihood"])
    return Text(
        "{model}: log-likelihood {value:,.2f} on {df:.3g} degrees of freedom, AIC {aic:,.1f}.",
        model=name,
        value=fit["log_likelihood"],
        df=fit["df"],
        aic=fit["aic"],
    )


def _terms(result: HazardResult) -> Table:
    table, at, confidence = result.tidy(), result.digest.at, result.settings["confidence"]
    if "risk_difference" in table:
        table["term"] = [contrast(row.compared, row.reference) for row in table.itertuples()]
        shown = ["term", "reference_risk", "compared_risk", "estimate", "conf_low", "conf_high"]
        shown += ["risk_difference", "risk_difference_low", "risk_difference_high", "p_value"]
        return Table(
            "terms",
            Text("Standardised risks by time {at:.4g}, had everybody had one value or the other.", at=at),
            table[shown],
            {
                "term": Text("Comparison"),
                "reference_risk": Text("Reference risk"),
                "compared_risk": Text("Compared risk"),
                "estimate": Text("Risk ratio"),
                "risk_difference": Text("Risk difference"),
            },
            {"reference_risk": ".3f", "compared_risk": ".3f"},
            confidence,
            Text("Some comparisons reach past the follow-up of people with those values.")
            if table["extrapolated"].any()
            else None,
        )
    if "time" in table:
        return Table(
            "terms",
            Text("Risk by time {at:.4g}.", at=at),
            table[["estimate", "conf_low", "conf_high"]],
            confidence=confidence,
        )
    ratio = ratio_column(table)
    shown = [
        "term",
        "estimate",
        "std_error",
        *([ratio, f"{ratio}_low", f"{ratio}_high"] if ratio else []),
        "p_value",
    ]
    scale = {
        "cox": Text("Coefficients are log hazard ratios."),
        "proportional-odds": Text("Coefficients are log odds ratios; a positive one is protective."),
    }.get(result.settings["model"], Text("Coefficients act on log time; a positive one delays the event."))
    return Table("terms", Text("Regression coefficients."), table[shown], RATIO_NAMES, {}, confidence, scale)


def _survival_findings(result: HazardResult) -> Iterator[Text]:
    risk = result.curves(result.digest.at, "risk").iloc[0]
    yield Text(
        "By time {at:.4g}, an estimated {risk:.1%} had had the event ({level:g}% CI {low:.1%} to "
        "{high:.1%}).",
        at=risk["time"],
        risk=risk["estimate"],
        level=100 * result.settings["confidence"],
        low=np.nan_to_num(risk["conf_low"]),
        high=np.nan_to_num(risk["conf_high"], nan=1.0),
    )
    median = result.quantiles(probabilities=0.5).iloc[0]
    if np.isinf(median["estimate"]):
        yield Text("Fewer than half had had the event by the end of follow-up, so there is no median time.")
    else:
        later = Text("beyond follow-up") if np.isinf(median["conf_high"]) else f"{median['conf_high']:.4g}"
        yield Text(
            "The median time to the event was {time:.4g} ({low:.4g} to {high}).",
            time=median["estimate"],
            low=median["conf_low"],
            high=later,
        )


def _effect_findings(result: HazardResult) -> Iterator[Text]:
    table = result.tidy()
    if (ratio := ratio_column(table)) is None:
        return
    stem = "conf" if ratio == "estimate" else ratio
    table = table[table[f"{stem}_low"].notna()]
    clear = (table[f"{stem}_low"] > 1) | (table[f"{stem}_high"] < 1)
    for _, row in table[clear].nsmallest(MOST_EFFECTS_NAMED, "p_value").iterrows():
        values = {"ratio": row[ratio], "low": row[f"{stem}_low"], "high": row[f"{stem}_high"]}
        if ratio == "estimate":
            yield Text(
                "With {compared}, the risk by that time was {ratio:.2f} times that with {reference} "
                "({low:.2f} to {high:.2f}): {after:.1%} against {before:.1%}.",
                compared=row["compared"],
                reference=row["reference"],
                after=row["compared_risk"],
                before=row["reference_risk"],
                **values,
            )
        else:
            yield Text(
                "{name} for {term}: {ratio:#.3g} ({low:#.3g} to {high:#.3g}).",
                name=RATIO_NAMES[ratio],
                term=row["term"],
                **values,
            )
    if not clear.all():
        yield Text(
            "The data neither show nor rule out an effect of {terms}.", terms=list(table["term"][~clear])
        )


def _peak_findings(result: HazardResult, peaks: pd.DataFrame) -> Iterator[Text]:
    for peak in peaks.itertuples():
        if peak.claimed:
            yield Text(
                "The hazard peaks near time {time:.3g} ({low:.3g} to {high:.3g}); {share:.0%} of draws "
                "from the fit's uncertainty show this peak.",
                time=peak.time,
                low=peak.time_low,
                high=peak.time_high,
                share=peak.share,
            )
        else:
            yield Text(
                "The estimated hazard has a maximum near time {time:.3g}, but only {share:.0%} of draws "
                "show it, so no peak is claimed there.",
                time=peak.time,
                share=np.floor(100 * peak.share) / 100,
            )
    if peaks.empty:
        yield Text("The estimated hazard has no peak within follow-up.")
    types = result.digest.row_types
    if not types.exact and not types.interval:
        yield Text(
            "Each event is known only to precede one visit. That says much more about survival than about "
            "the hazard's shape."
        )


def _baseline(result: HazardResult) -> list[Block]:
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


def _survival_table(result: HazardResult) -> Table:
    times = round_times(result.model)[1:]
    table = result.curves(times)[["time", "estimate", "conf_low", "conf_high"]]
    table.insert(1, "at_risk", result.groups().everybody.at_risk(times))
    hazard = result.curves(times, "hazard")
    table[["hazard", "hazard_low", "hazard_high"]] = hazard[["estimate", "conf_low", "conf_high"]]
    headers = {
        "time": _wording.time_label(result.model),
        "at_risk": Text("At risk"),
        "estimate": Text("Survival"),
        "hazard": Text("Hazard"),
    }
    return Table(
        "survival",
        Text("Survival and hazard in the whole cohort."),
        table,
        headers,
        {"time": "g", "estimate": ".3f"},
        result.settings["confidence"],
        Text("At risk: had entered, and is known to have been free of the event at that time."),
    )


def _peak_table(result: HazardResult, peaks: pd.DataFrame) -> Iterator[Table]:
    if len(peaks):
        headers = {
            "time": Text("Time"),
            "hazard": Text("Hazard"),
            "share": Text("Share of draws"),
            "claimed": Text("Claimed"),
        }
        caption = Text("Maxima of the cohort's hazard.")
        yield Table(
            "peaks",
            caption,
            peaks.drop(columns="group"),
            headers,
            {"share": ".1%"},
            result.settings["confidence"],
        )


def _tests(result: HazardResult) -> Iterator[Table]:
    if not result.model.design.terms:
        return
    try:
        table = result.tests()
    except CohortkitError:  # The tests' own Cox model can fail where a penalised fit does not.
        return
    note = Text("Adjusted tests were made in: {model}.", model=MODEL_NAMES[table["model"].iloc[0]])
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


def _own_scores(result: HazardResult) -> list[Block]:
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


def _comparison(result: HazardResult) -> Iterator[Table]:
    if (table := result.model.comparison) is not None:
        table = table.drop(columns="per_row").assign(model=[MODEL_NAMES[name] for name in table["model"]])
        formats = SCORE_FORMATS | dict.fromkeys(
            ["log_likelihood", "difference", "difference_std_error"], ",.1f"
        )
        caption = Text("Held-out scores. A difference within two standard errors does not separate models.")
        yield Table("comparison", caption, table, SCORE_HEADERS, formats, note=SCORE_NOTE)


def _candidates(result: HazardResult) -> Iterator[Table]:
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


def _figures(result: HazardResult) -> Iterator[Figure]:
    level, name = 100 * result.settings["confidence"], result.settings["model"]
    if result.has_subjects:
        caption = Text("Survival, with a pointwise {level:g}% band.", level=level)
        if name != "turnbull":
            caption = Text(
                "Survival, with a pointwise {level:g}% band, beside Turnbull's estimate. Its boxes show "
                "where the data leave that curve undetermined.",
                level=level,
            )
        yield result.figure("survival", caption)
        yield result.figure(
            "hazard",
            Text(
                "The hazard among those still free of the event, with a pointwise {level:g}% band.",
                level=level,
            ),
        )
    if ratio_column(result.digest.terms):
        yield result.figure("effects", Text("Effects, with {level:g}% intervals.", level=level))
        if result.has_subjects and name in NETWORK_MODELS:
            count, width = min(len(result.model.design.variables), MOST_PANELS), result.digest.median_width
            yield result.figure(
                "standardised",
                Text(
                    "Hazards with one variable set for everybody, for the first {count} in the formula. "
                    "The median interval around an event is {width:.3g} wide.",
                    count=count,
                    width=width,
                ),
            )
            yield result.figure(
                "hazard-ratio",
                Text(
                    "Hazard ratios over time, with pointwise {level:g}% bands. Proportional hazards would "
                    "make them flat.",
                    level=level,
                ),
            )

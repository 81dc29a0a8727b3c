"""The report's sentences: findings, assumptions and methods, from the fit and its settings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cohortkit.tables.design import Part
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.quantile._result import QuantileResult

_MOST_FINDINGS = 8

_COMPOSITE = (
    "Zou H, Yuan M. Composite quantile regression and the oracle model selection theory. "
    "Ann Stat. 2008;36:1108-1126."
)
_SINGLE = "Koenker R, Bassett G. Regression quantiles. Econometrica. 1978;46:33-50."
_VARYING = (
    "Kai B, Li R, Zou H. New efficient estimation and variable selection methods for semiparametric "
    "varying-coefficient partially linear models. Ann Stat. 2011;39:305-332."
)
_MISSING = (
    "Wang Q, Dinse GE. Linear regression analysis of survival data with missing censoring indicators. "
    "Lifetime Data Anal. 2011;17:256-279."
)
_CAPPED = "Powell JL. Censored regression quantiles. J Econom. 1986;32:143-155."


def counts(result: "QuantileResult") -> Text:
    facts = result.model.facts
    return Text(
        "Of {n:,.12g} people, {events:,.12g} are known to have had the event, and {blank:,.12g} have a "
        "blank status.",
        n=facts["n"],
        events=facts["events"],
        blank=facts["blank"],
    )


def all_could_be_blank(result: "QuantileResult") -> list[Text]:
    settings = result.settings
    if not result.model.facts["blank"] or settings["eligible"] is not None or settings["alive"] is not None:
        return []
    return [
        Text(
            "Nothing said which rows could be blank, so the analysis takes it that all could, survivors "
            "included. If only deaths can lack a status, say so with alive or eligible: otherwise the "
            "estimates are biased."
        )
    ]


def horizon(result: "QuantileResult") -> Text:
    model = result.model
    low, high = np.array([model.facts["horizon_low"], model.facts["horizon_high"]], dtype=float)
    if np.isinf(high):
        return Text("No horizon was set, so follow-up is assumed to outlast every event.")
    low, high = (_rounded(np.exp(value) if model.logged else value) for value in (low, high))
    time = model.logged or model.outcome
    if low == high:
        return Text(
            "Follow-up supports quantiles of {time} up to a horizon of {value}.",
            time=time,
            value=low,
        )
    return Text(
        "Follow-up supports quantiles of {time} up to a horizon of {low} to {high}, depending on the person.",
        time=time,
        low=low,
        high=high,
    )


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def findings(result: "QuantileResult") -> list[Text]:
    model, table = result.model, result.tidy()
    slopes = table[table["kind"] == "slope"]
    shown = slopes.sort_values("p_value", kind="stable").head(_MOST_FINDINGS).sort_index()
    sentences = [counts(result), *(_slope(result, row) for row in shown.itertuples())]
    if len(shown) < len(slopes):
        sentences.append(
            Text("The table of estimates gives the other {count} terms.", count=len(slopes) - len(shown))
        )
    alpha = 1 - result.confidence
    summaries = table[table["kind"].str.startswith("curve")].itertuples()
    for curve, smooth, row in zip(model.curves, model.design.smooths, summaries, strict=True):
        if smooth.x and smooth.x_part and row.kind == "curve mean":
            effect = _association(result, row, _change(result, smooth.x, [smooth.x_part]))
            sentences.append(Text("{effect} That is its average over {u}.", effect=effect, u=smooth.by))
        if np.isnan(curve.p_constant):
            continue
        subject = Text("The effect of {x}", x=smooth.x) if smooth.x else Text("The time to the event")
        if curve.p_constant <= alpha:
            sentences.append(
                Text("{subject} varies with {u} (p {p:p}).", subject=subject, u=smooth.by, p=curve.p_constant)
            )
        else:
            sentences.append(
                Text(
                    "{subject} shows no clear change with {u} (p {p:p}).",
                    subject=subject,
                    u=smooth.by,
                    p=curve.p_constant,
                )
            )
    if model.logged and len(shown):
        sentences.append(Text("A time ratio above 1 means a longer time to the event."))
    return [*sentences, horizon(result), *all_could_be_blank(result)]


def _slope(result: "QuantileResult", row: Any) -> Text:
    term = next(term for term in result.model.design.terms if row.term in term.names())
    return _association(result, row, _change(result, row.term, term.parts))


def _change(result: "QuantileResult", name: str, parts: Sequence[Part]) -> Text:
    if len(parts) > 1:
        return Text("The interaction {term}", term=name)
    if parts[0].kind == "factor":
        return Text("{term}, compared with {reference},", term=name, reference=parts[0].levels[0])
    if parts[0].kind in ("poly", "spline"):
        return Text("The term {term}", term=name)
    if name in result.model.indicators:
        return Text("Having {term} at 1 rather than 0", term=name)
    return Text("One unit more of {term}", term=name)


def _association(result: "QuantileResult", row: Any, change: Text) -> Text:
    model = result.model
    values = (
        [row.time_ratio, row.time_ratio_low, row.time_ratio_high]
        if model.logged
        else [row.estimate, row.conf_low, row.conf_high]
    )
    margin = min(values[0] - values[1], values[2] - values[0])
    digits = int(np.clip(1 - np.floor(np.log10(margin)), 2, 10)) if 0 < margin < np.inf else 3
    estimate, low, high = (f"{value:.{digits}f}" if abs(value) < 1e6 else f"{value:.2e}" for value in values)
    size: Text | str = estimate
    if not np.isnan(row.std_error):
        size = Text(
            "{estimate} ({level:g}% CI {low} to {high}; p {p:p})",
            estimate=estimate,
            level=100 * result.confidence,
            low=low,
            high=high,
            p=row.p_value,
        )
    if model.logged:
        return Text("{change} is associated with a time ratio of {size}.", change=change, size=size)
    return Text(
        "{change} is associated with a change in {outcome} of {size}.",
        change=change,
        outcome=model.outcome,
        size=size,
    )


def shared_slopes(result: "QuantileResult", p_value: float) -> Text:
    if p_value <= 1 - result.confidence:
        return Text(
            "The effects differ between quantile levels (p {p:p}), so the shared slopes are only an average. "
            "Report single levels as well.",
            p=p_value,
        )
    return Text(
        "There is no clear sign that the effects differ between quantile levels (p {p:p}).", p=p_value
    )


def tipping(result: "QuantileResult") -> Text:
    fragile = result.tipping_points().dropna(how="all", subset=["negative", "positive"])["term"].tolist()
    if fragile:
        return Text(
            "If the blanks are not at random, the conclusion can change for {terms}; see the tipping points.",
            terms=fragile,
        )
    return Text(
        "No conclusion changes when the odds of an event in blank rows are made up to 20 times higher or "
        "lower."
    )


def assumptions(result: "QuantileResult") -> list[Text]:
    facts, settings = result.model.facts, result.settings
    sentences = []
    if len(result.model.levels) > 1:
        sentences.append(Text("Each covariate has the same effect at every quantile level."))
    if settings["strata"]:
        sentences.append(
            Text(
                "Within strata of {strata}, censoring is unrelated to the event time and the covariates.",
                strata=settings["strata"],
            )
        )
    elif facts["censoring"] == "km":
        sentences.append(Text("Censoring is unrelated to the event time and to the covariates."))
    else:
        sentences.append(Text("Censoring is unrelated to the event time, given the covariates."))
    sentences.append(
        Text(
            "Other causes of death, if any, count as censoring: they too must be unrelated to the event "
            "time, given the covariates."
        )
    )
    if facts["blank"]:
        sentences.append(
            Text("Whether a status is blank depends only on the observed time and the covariates.")
        )
    if settings["cluster"] is None:
        return [*sentences, Text("The people are independent of each other.")]
    return [
        *sentences,
        Text("People with different values of {cluster} are independent.", cluster=settings["cluster"]),
    ]


def methods(result: "QuantileResult") -> list[Text]:
    model = result.model
    if len(model.levels) > 1:
        first = Text(
            "We modelled {outcome} by composite quantile regression (Zou and Yuan 2008), with slopes "
            "shared by the levels {levels:.3g}.",
            outcome=model.outcome,
            levels=model.levels.tolist(),
        )
    else:
        first = Text(
            "We modelled {outcome} by quantile regression (Koenker and Bassett 1978) at level {level:.3g}.",
            outcome=model.outcome,
            level=model.levels[0],
        )
    splines = [
        Text(
            "{term} was a cubic B-spline with {count:|interior knot|interior knots}.",
            term=curve.label,
            count=len(curve.basis.knots) - 2,
        )
        for curve in model.curves
    ]
    if model.curves:
        splines.insert(0, Text("The model was partially linear with varying coefficients (Kai et al. 2011)."))
    if model.curves and result.settings["knots"] is None:
        splines.append(Text("The number of knots minimised a Schwarz-type criterion."))
    sentences = [first, *splines, *_status(result), *_censoring(result), *_inference(result)]
    if result.has_blanks:
        sentences.append(
            Text("A sensitivity analysis shifted the log odds of an event in blank rows by -3 to 3.")
        )
    return sentences


def _uses_status_model(result: "QuantileResult") -> bool:
    return bool(result.model.facts.get("status_model", result.model.facts["blank"]))


def _status(result: "QuantileResult") -> list[Text]:
    settings = result.settings
    if settings["method"] == "complete-case":
        return [Text("Rows with a blank status were left out.")]
    if not _uses_status_model(result):
        return []
    chosen = str(result.model.facts.get("status_model", settings["status_model"]))
    use = {
        "imputation": Text("A blank status was replaced by its modelled probability."),
        "calibration": Text("Statuses, known or blank, were replaced by their modelled probabilities."),
        "augmented": Text(
            "Modelled statuses were augmented with residuals weighted by the inverse probability of being "
            "known."
        ),
    }
    columns = {
        "linear": Text("the time and the covariates"),
        "flexible": Text("natural splines of the time and of a pilot fit's residual"),
        "rich": Text(
            "natural splines of the time and of a pilot fit's residual, the covariates, and their "
            "products with that residual"
        ),
    }
    sentences = [
        use[settings["method"]],
        Text(
            "That probability (Wang and Dinse 2011) came from a logistic regression with ridge penalty "
            "{ridge:g} on {columns}.",
            ridge=settings["status_penalty"],
            columns=columns[chosen],
        ),
    ]
    if chosen == "flexible" and result.model.facts["censoring"] != "km":
        sentences.append(Text("The covariates entered it as main effects."))
    if chosen != "linear" and result.model.facts["periods"] not in (None, 1):
        sentences.append(Text("It allowed for the pilot's hazard of censoring in each period."))
    if settings["eligible"] is not None or settings["alive"] is not None:
        sentences.append(
            Text("It was fitted to, and used for, only the rows whose status could have been blank.")
        )
    return sentences


def _censoring(result: "QuantileResult") -> list[Text]:
    facts, settings = result.model.facts, result.settings
    if facts["censoring"] != "km":
        source = Text("a Cox model on the covariates with {count:|period|periods}", count=facts["periods"])
    elif settings["strata"]:
        source = Text("Kaplan–Meier curves within strata of {strata}", strata=settings["strata"])
    else:
        source = Text("a Kaplan–Meier curve")
    sentences = [
        Text(
            "Events were weighted by the inverse probability of being uncensored, from {source}.",
            source=source,
        )
    ]
    if facts["follow_up_fixed_by"]:
        sentences.append(
            Text(
                "The longest follow-up changed with {term}, and was treated as a known censoring time.",
                term=facts["follow_up_fixed_by"],
            )
        )
    if facts["floor"]:
        sentences.append(
            Text(
                "The loss was capped at a horizon (Powell 1986), no later than the last time at which that "
                "probability was at least {floor:g}.",
                floor=facts["floor"],
            )
        )
    elif settings["horizon"] is not None:
        sentences.append(Text("The loss was capped at a horizon (Powell 1986)."))
    return sentences if facts["floor"] and settings["horizon"] == "auto" else [*sentences, horizon(result)]


def _inference(result: "QuantileResult") -> list[Text]:
    facts, settings = result.model.facts, result.settings
    weighted = (
        [Text("{column} gave frequency weights.", column=settings["weights"])] if settings["weights"] else []
    )
    if not facts["draws"]:
        return [*weighted, Text("No intervals were computed.")]
    units = (
        Text("clusters of {cluster}", cluster=settings["cluster"])
        if settings["cluster"]
        else Text("individuals")
    )
    sentences = [
        Text(
            "Standard errors came from {draws:,} bootstrap samples of {units} (seed {seed}; {failed:,} "
            "failed), each with the weights estimated anew, and gave normal {level:g}% intervals.",
            draws=facts["draws"],
            units=units,
            seed=settings["seed"],
            failed=facts["failed_draws"],
            level=100 * result.confidence,
        )
    ]
    if settings["cluster"]:
        sentences.append(
            Text("They were widened to match Student's t, with clusters of unequal size counted as fewer.")
        )
    if result.shares_slopes and result.subjects and result.shared_slope_test()["p_value"].notna().any():
        sentences.append(
            Text("The shared slopes were tested against the differences between random halves of the sample.")
        )
    if result.model.curves:
        sentences.append(
            Text(
                "Simultaneous bands and tests of constancy used the largest standardised deviation over "
                "the central 90% of each curve's range."
            )
        )
    return [*weighted, *sentences]


def references(result: "QuantileResult") -> list[str]:
    cited = {
        _COMPOSITE: len(result.model.levels) > 1,
        _SINGLE: len(result.model.levels) == 1,
        _VARYING: bool(result.model.curves),
        _MISSING: _uses_status_model(result),
        _CAPPED: result.settings["horizon"] is not None,
    }
    return [reference for reference, used in cited.items() if used]

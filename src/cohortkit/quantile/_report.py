"""The tables and figures of a quantile fit's summary and report."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cohortkit.quantile import _wording
from cohortkit.quantile._plots import METHOD_NAMES, MOST_PANELS
from cohortkit.report import Block, Content, Figure, Table, baseline_table
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.quantile._result import QuantileResult

_ESTIMATE = ["estimate", "conf_low", "conf_high"]


def summary(result: "QuantileResult") -> list[Block]:
    return [
        _wording.counts(result),
        *_terms(result),
        _levels(result),
        _wording.horizon(result),
        *_wording.all_could_be_blank(result),
    ]


def content(result: "QuantileResult") -> Content:
    report = Content(
        findings=_wording.findings(result),
        estimates=[*_terms(result), _levels(result)],
        figures=_figures(result),
        diagnostics=[_weights(result), *_knots(result)],
        assumptions=_wording.assumptions(result),
        methods=_wording.methods(result),
        references=_wording.references(result),
    )
    if result.subjects is None:
        return report
    findings, diagnostics = list(report.findings), list(report.diagnostics)
    for check in (_shared_slopes, _blanks):
        sentences, blocks = check(result)
        findings += sentences
        diagnostics += blocks
    return replace(report, findings=findings, participants=_participants(result), diagnostics=diagnostics)


def _terms(result: "QuantileResult") -> list[Table]:
    table = result.tidy().query("kind != 'intercept'")
    notes = {
        "curve mean": Text("A varying coefficient's row gives its mean over the central 90% of its range."),
        "curve change": Text("A centred curve's row gives its change from the lower to the upper quartile."),
    }
    needed = [sentence for kind, sentence in notes.items() if (table["kind"] == kind).any()]
    note = Text("{sentences:prose}", sentences=needed) if needed else None
    if not result.settings["bootstrap"]:
        table = table.dropna(axis="columns", how="all")
    caption = Text("Effects on the quantiles of {outcome}.", outcome=result.model.outcome)
    order = [name for name in table.columns if name not in ("kind", "p_value", "p_constant")]
    table = table[order + [name for name in ("p_value", "p_constant") if name in table]]
    headers = {"time_ratio": Text("Time ratio"), "p_constant": Text("p, constant curve")}
    return (
        [Table("terms", caption, table, headers, {"p_constant": "p"}, result.confidence, note)]
        if len(table)
        else []
    )


def _levels(result: "QuantileResult") -> Table:
    model = result.model
    intercepts = result.tidy().query("kind == 'intercept'")[_ESTIMATE].reset_index(drop=True)
    frame = pd.concat([pd.Series(model.levels, name="level"), intercepts], axis=1).assign(
        below=model.share_below
    )
    headers = {
        "level": Text("Quantile level"),
        "estimate": Text("Intercept"),
        "below": Text("Fitted below the horizon"),
    }
    frame = frame.dropna(axis="columns", how="all")
    return Table(
        "levels",
        Text("Each level's intercept, and the share of people whose quantile lies within follow-up."),
        frame,
        headers,
        {"level": ".3g", "below": ".0%"},
        result.confidence,
    )


def _figures(result: "QuantileResult") -> list[Figure]:
    figures = []
    if result.subjects is not None:
        figures.append(
            result.figure("survival", Text("The share without the event over time, for everyone analysed."))
        )
    if result.model.terms:
        figures.append(
            result.figure("coefficients", Text("Each term's effect, with the other terms held fixed."))
        )
    if result.model.curves:
        caption = Text(
            "The curves over the central 90% of their range. The band holds a whole curve at once."
        )
        figures.append(result.figure("curves", caption))
    return figures


def _participants(result: "QuantileResult") -> list[Block]:
    subjects = result.subjects_for("this table")
    frame, positions, cohort = subjects.frame, subjects.positions, subjects.fitted.cohort
    status, people = np.full(len(frame), np.nan), np.zeros(len(frame))
    status[positions] = cohort.status
    analysed = subjects.fitted.estimate.rows
    people[positions[analysed]] = cohort.count[analysed]
    groups = [
        (Text("Event"), status == 1),
        (Text("Censored"), status == 0),
        (Text("Status blank"), np.isnan(status)),
    ]
    variables = result.model.design.variables
    table = baseline_table(
        frame,
        [variable.name for variable in variables],
        used=people > 0,
        groups=[(name, rows) for name, rows in groups if people[rows].any()],
        weights=people,
        categorical=[variable.name for variable in variables if variable.kind == "factor"],
    )
    return [table] if variables else []


def _weights(result: "QuantileResult") -> Table:
    names = {
        "mean_weight": Text("Mean weight"),
        "max_weight": Text("Largest weight"),
        "effective_n": Text("Effective sample size"),
        "objective": Text("Loss"),
        "draws": Text("Bootstrap draws"),
        "failed_draws": Text("Failed draws"),
    }
    caption = Text("The censoring weights and the fit. With a right censoring model the weights average 1.")
    return Table("weights", caption, result.glance()[list(names)], names, {"effective_n": ",.0f"})


def _knots(result: "QuantileResult") -> list[Table]:
    search = result.subjects.fitted.estimate.knot_search if result.subjects else ()
    frame = pd.DataFrame(search, columns=["knots", "criterion"])
    headers = {"knots": Text("Interior knots"), "criterion": Text("Criterion (lower is better)")}
    return (
        [Table("knots", Text("The choice of knots."), frame, headers, {"criterion": ".4f"})] if search else []
    )


def _first_terms(result: "QuantileResult", caption: Text) -> Text:
    if len(result.model.terms) <= MOST_PANELS:
        return caption
    return Text(
        "{sentences:prose}",
        sentences=[caption, Text("The first {count} terms are shown.", count=MOST_PANELS)],
    )


def _shared_slopes(result: "QuantileResult") -> tuple[list[Text], list[Block]]:
    if not result.shares_slopes:
        return [], []
    if result.single_levels()["level"].nunique() < 2:
        return [], [
            Text("Fewer than two levels can be fitted alone, so the shared slopes could not be checked.")
        ]
    caption = Text("Each level fitted alone, beside the shared slope. A small p says that the levels differ.")
    figure = result.figure("levels", _first_terms(result, caption))
    p_value = result.shared_slope_test()["p_value"].iloc[-1]
    return [] if np.isnan(p_value) else [_wording.shared_slopes(result, p_value)], [figure]


def _blanks(result: "QuantileResult") -> tuple[list[Text], list[Block]]:
    if not result.has_blanks:
        return [], []
    compared = result.compare_methods().set_index("method")
    columns = {"term": result.model.terms}
    for method in METHOD_NAMES:
        values = compared.loc[[method], _ESTIMATE].to_numpy().T
        columns |= dict(zip((method, f"{method}_low", f"{method}_high"), values, strict=True))
    note = Text("Complete case is biased, and shown for comparison. A dash marks a method that had no fit.")
    caption = Text("The four ways of handling a blank status.")
    shifted = Text(
        "Imputation when the blanks are not at random: the log odds of an event in blank rows are shifted "
        "from what the status model says."
    )
    blocks: list[Block] = [
        Table("methods", caption, pd.DataFrame(columns), METHOD_NAMES, {}, result.confidence, note),
        result.figure("methods", _first_terms(result, caption)),
        result.figure("sensitivity", _first_terms(result, shifted)),
    ]
    if result.sensitivity()["std_error"].isna().all():
        return [], blocks
    tipping = Table(
        "tipping_points",
        Text("Tipping points: the shifts nearest 0 that change whether an interval holds 0."),
        result.tipping_points(),
        {"negative": Text("Towards fewer events"), "positive": Text("Towards more events")},
        dict.fromkeys(("negative", "positive"), ".1f"),
        note=Text("A dash means that no shift between -3 and 3 does."),
    )
    return [_wording.tipping(result)], [*blocks, tipping]

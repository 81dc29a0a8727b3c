"""The words of a clock's summary and report."""

from typing import TYPE_CHECKING

import numpy as np

from cohortkit.clock._clocks.intervals import Interval
from cohortkit.clock._reporting import tables
from cohortkit.clock._reporting.labels import label
from cohortkit.clock._reporting.methods import assumptions, methods, references
from cohortkit.clock._validation.evaluation import DEMOGRAPHICS, PROBES
from cohortkit.report import Block, Content, Figure
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.clock._result import ClockResult

_MEASURED = {
    "nested": Text("by nested cross-validation"),
    "inner": Text("on the folds that also tuned it, which is optimistic"),
    "new data": Text("on these samples"),
    "recalibration": Text("after recalibration, leaving out one donor at a time"),
}
_INTERVAL_SOURCES = {
    "nested": Text("the held-out errors"),
    "inner": Text("the tuning folds"),
    "recalibration": Text("the recalibration samples"),
}


def summary(result: "ClockResult") -> list[Block]:
    evaluation = result.evaluation
    shown = [*tables.members(evaluation), *tables.groups(evaluation), *tables.risks(evaluation)[:1]]
    return [*_age_findings(result), *shown]


def content(result: "ClockResult") -> Content:
    evaluation, fresh = result.evaluation, result.subjects is not None
    return Content(
        findings=[*_age_findings(result), *_disease_findings(result)],
        participants=tables.participants(result) if fresh else [],
        estimates=[
            *tables.accuracy(evaluation),
            *tables.members(evaluation),
            *tables.groups(evaluation),
            *tables.risks(evaluation),
            *tables.probes(result),
        ],
        figures=_figures(result) if fresh else [],
        diagnostics=[*tables.subgroups(evaluation), *tables.studies(evaluation), *_diagnostics(result)],
        assumptions=assumptions(result),
        methods=methods(result),
        references=references(result),
    )


def _age_findings(result: "ClockResult") -> list[Text]:
    model, evaluation = result.model, result.evaluation
    overall, findings = evaluation.overall, []
    probes = len(model.clock.ensemble.panel.ids)
    if "mae" in overall:
        findings.append(
            Text(
                "The clock reads {probes:,} probes. Its mean absolute error in {n:,.0f} samples "
                "is {mae:.2f} years "
                "(SE {se:.2f}), measured {how}.",
                probes=probes,
                n=overall["n"],
                mae=overall["mae"],
                se=overall["mae_std_error"],
                how=_MEASURED[evaluation.kind],
            )
        )
    else:
        findings.append(Text("The clock reads {probes:,} probes.", probes=probes))
    if result.settings.get("cases_left_out"):
        findings.append(Text("That error is the controls'; cases are compared with them."))
    if len(evaluation.studies):
        findings.append(
            Text(
                "In a study or site that it was not trained on, the error is {mae:.2f} years.",
                mae=evaluation.studies["mae"].iloc[-1],
            )
        )
    findings += _interval_findings(result)
    if overall.get("without_age"):
        findings.append(
            Text(
                "Samples with too few probes to be given an age: {count:,.0f}.", count=overall["without_age"]
            )
        )
    return findings


def _interval_findings(result: "ClockResult") -> list[Text]:
    clock, overall, level = result.model.clock, result.evaluation.overall, result.model.confidence
    findings = []
    if "coverage" in overall and np.isfinite(overall["given_half_width"]):
        findings.append(
            Text(
                "The {level:g}% intervals given to these samples, typically ±{half_width:.1f} years, held "
                "{share:.1%} of their true ages.",
                level=100 * level,
                half_width=overall["given_half_width"],
                share=overall["coverage"],
            )
        )
    if clock.interval is not None:
        findings.append(_new_interval(clock.interval, level))
    if clock.thresholds is None:
        findings.append(
            Text(
                "A coefficient table has no training data to compare samples with, so its ages are unchecked."
            )
        )
    elif "samples" in overall:
        findings.append(
            Text(
                "Flagged as unlike the training data: {count:,.0f} of {total:,.0f} samples; about 2% of "
                "ordinary ones are, or more if the training set is small.",
                count=overall["unfamiliar"],
                total=overall["samples"],
            )
        )
    return findings


def _new_interval(interval: Interval, level: float) -> Text:
    values = {"level": 100 * level, "half_width": interval.typical(level)}
    if not np.isfinite(values["half_width"]):
        return Text("Too few errors are known to bound a {level:g}% interval.", level=values["level"])
    if interval.source == "studies":
        return Text(
            "A new sample may come from another study or site, so its {level:g}% interval comes from the "
            "errors in held-out ones: typically ±{half_width:.1f} years.",
            **values,
        )
    return Text(
        "The {level:g}% interval for a new sample is typically ±{half_width:.1f} years, from {source}.",
        source=_INTERVAL_SOURCES[interval.source],
        **values,
    )


def _disease_findings(result: "ClockResult") -> list[Text]:
    evaluation = result.evaluation
    findings = [
        Text(
            "In {group}, age acceleration differs from {reference} by {estimate:+.2f} years "
            "(95% CI {low:.2f} to {high:.2f}; p {p:p}).",
            group=row.term,
            reference=label(row.reference),
            estimate=row.estimate,
            low=row.conf_low,
            high=row.conf_high,
            p=row.p_value,
        )
        for row in evaluation.groups.itertuples()
        if np.isfinite(row.p_value)
    ]
    if len(evaluation.risks):
        rows = evaluation.risks.set_index(["disease", "model"])
        for disease in dict.fromkeys(evaluation.risks["disease"]):
            auc, std_error = rows.loc[(disease, PROBES), ["auc", "auc_std_error"]]
            findings.append(
                Text(
                    "For {disease} against controls, the probes give an AUC of {auc:.2f} (SE {se:.2f}).",
                    disease=label(disease),
                    auc=auc,
                    se=std_error,
                )
            )
            if (disease, DEMOGRAPHICS) in rows.index:
                findings[-1] = Text(
                    "{finding} Age and sex alone give {auc:.2f}.",
                    finding=findings[-1],
                    auc=rows["auc"][disease, DEMOGRAPHICS],
                )
    if "competition_score" in evaluation.overall and result.settings.get("train_on") != "controls":
        findings.append(
            Text(
                "The competition's score, which halves overestimates of cases, is {score:.2f}.",
                score=evaluation.overall["competition_score"],
            )
        )
    return findings


def _figures(result: "ClockResult") -> list[Figure]:
    evaluation, subjects, figures = result.evaluation, result.subjects_for("figures"), []
    if np.isfinite(subjects.predicted - subjects.people.ages).any():
        figures += [
            result.figure("ages", Text("Predicted against true age, with the line of equality.")),
            result.figure(
                "errors",
                Text(
                    "Error against age. Predictions shrink towards the mean age, so the raw "
                    "gap falls with age."
                ),
            ),
        ]
    elif np.isfinite(subjects.predicted).any():
        figures.append(result.figure("ages", Text("Predicted ages.")))
    if np.isfinite(subjects.acceleration).any():
        caption = Text("Age acceleration: predicted age less that of a typical control of the same age.")
        if len(evaluation.groups):
            caption = Text(
                "{caption} Boxes show the median and quartiles; whiskers reach up to 1.5 "
                "interquartile ranges.",
                caption=caption,
            )
        figures.append(result.figure("acceleration", caption))
    for number, disease in enumerate(dict.fromkeys(evaluation.risks.get("disease", [])), 1):
        caption = Text(
            "The model of {disease}: ROC curve, and calibration with 95% intervals.", disease=label(disease)
        )
        figures.append(result.figure("risk", caption, name=f"risk-{number}", disease=disease))
    return figures


def _diagnostics(result: "ClockResult") -> list[Block]:
    blocks: list[Block] = []
    if result.subjects:
        blocks += [*tables.flags(result), *tables.coverage(result)]
        if result.model.clock.thresholds is not None:
            caption = Text("Distance from the training data, on a log scale, and the threshold for a flag.")
            if result.evaluation.kind == "nested":
                caption = Text(
                    "Distance from the training data, on a log scale. The line is the final clock's "
                    "threshold; each fold had its own."
                )
            blocks.append(result.figure("familiarity", caption))
    if result.model.tunings and result.evaluation.kind in ("nested", "inner"):
        blocks.append(
            result.figure(
                "tuning", Text("Tuning curves. Dots mark the penalties chosen; their errors are optimistic.")
            )
        )
    return blocks

"""What a hazard result prints, and its part of the report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple
from typing import TYPE_CHECKING

from cohortkit.hazard import _findings, _report_tables, _wording
from cohortkit.hazard._classic import STEP_MODELS
from cohortkit.hazard._estimators import NETWORK_MODELS, SMOOTH_MODELS
from cohortkit.hazard._plots import MOST_PANELS
from cohortkit.hazard._wording import MODEL_NAMES, effects_of
from cohortkit.report import Block, Content, Figure
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.hazard._result import HazardResult


def summary(result: HazardResult) -> list[Block]:
    return [
        _row_types(result),
        _fit_line(result),
        _report_tables.terms(result),
        *_report_tables.comparison(result),
    ]


def content(result: HazardResult) -> Content:
    model, settings, name = result.model, result.settings, result.settings["model"]
    findings = [*_findings.effects(result)]
    estimates: list[Block] = [_report_tables.terms(result)]
    participants: list[Block] = [_row_types(result)]
    diagnostics: list[Block] = [
        _fit_line(result),
        *_report_tables.comparison(result),
        *_report_tables.candidates(result),
    ]
    late_entry = model.first_time > settings["start"] or bool(settings["entry"])
    if result.subjects:
        late_entry = result.cohort().rows.truncated
        peaks = result.peaks() if name in SMOOTH_MODELS else None
        findings = [
            *_findings.survival(result),
            *findings,
            *([] if peaks is None else _findings.peaks(result, peaks)),
        ]
        participants += _report_tables.baseline(result)
        estimates += [
            _report_tables.survival(result),
            *([] if peaks is None else _report_tables.peaks(result, peaks)),
            *_report_tables.tests(result),
        ]
        diagnostics += [] if settings["start"] else _report_tables.own_scores(result)
    return Content(
        findings=findings or [_fit_line(result)],
        participants=participants,
        estimates=estimates,
        figures=list(_figures(result)),
        diagnostics=diagnostics,
        assumptions=list(_wording.assumptions(settings, late_entry)),
        methods=list(_wording.methods(model, settings, late_entry)),
        references=_wording.references(model, settings),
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
    kinds = [Text("{count:,} {kind}", count=count, kind=name) for name, count in counts if count]
    end = _wording.moment(result.model, result.model.last_time)
    sentences = [Text("Event times: {kinds}. Follow-up ends at {moment}.", kinds=kinds, moment=end)]
    if result.digest.median_width:
        sentences.append(_width(result))
    return Text("{sentences:prose}", sentences=sentences)


def _width(result: HazardResult) -> Text:
    width = _wording.duration(result.model, result.digest.median_width)
    return Text("The intervals that hold an event have a median width of {width}.", width=width)


def _fit_line(result: HazardResult) -> Text:
    fit = result.glance().iloc[0]
    name = MODEL_NAMES[fit["model"]]
    if fit["model"] in STEP_MODELS or result.settings["profiles"]:
        return Text("{model}: log-likelihood {value:,.2f}.", model=name, value=fit["log_likelihood"])
    return Text(
        "{model}: log-likelihood {value:,.2f} on {df:.3g} degrees of freedom, AIC {aic:,.1f}.",
        model=name,
        value=fit["log_likelihood"],
        df=fit["df"],
        aic=fit["aic"],
    )


def _figures(result: HazardResult) -> Iterator[Figure]:
    level, name = 100 * result.settings["confidence"], result.settings["model"]
    if result.subjects:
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
    if effects := effects_of(result.digest.terms):
        caption = Text("{ratio} for each term, with its {level:g}% interval.", ratio=effects[0], level=level)
        yield result.figure("effects", caption)
        if result.subjects and name in NETWORK_MODELS:
            remarks = [Text("After a cross, people with those values were no longer followed.")]
            if len(result.model.design.variables) > MOST_PANELS:
                remarks.append(Text("The first {count} variables are shown.", count=MOST_PANELS))
            yield result.figure(
                "standardised",
                Text(
                    "Hazards with one variable set for everybody, with pointwise {level:g}% bands. "
                    "{remarks:prose}",
                    level=level,
                    remarks=[_width(result), *remarks] if result.digest.median_width else remarks,
                ),
            )
            yield result.figure(
                "hazard-ratio",
                Text(
                    "Hazard ratios over time, with pointwise {level:g}% bands. Proportional hazards would "
                    "make them flat. {remarks:prose}",
                    level=level,
                    remarks=remarks,
                ),
            )

"""What the printed summary and the report hold."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cohortkit.profiles import _prose, _report_tables, _tables
from cohortkit.profiles._auxiliary import Assignment
from cohortkit.profiles._plots import BRANCHES
from cohortkit.report import Block, Content, Figure
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.profiles._result import ProfilesResult


def summary(result: ProfilesResult) -> list[Block]:
    model, columns = result.model, ["log_likelihood", "bic", "entropy", "smallest_class"]
    columns += [*(["bootstrap_p"] if result.settings["bootstrap"] else []), "notes"]
    estimates = _tables.parameter_table(model, model.estimate.mixture, None, 0.95)
    shown = estimates[estimates["parameter"].isin(["proportion", "mean", "probability"])]
    shown = shown.assign(
        term=shown["term"].astype(object).mask(shown["parameter"] == "proportion", Text("Share"))
    )
    spec = ",.3f" if np.all(model.measurement.scales > 0.05) else ""
    return [
        _report_tables.by_model(model, "models", Text("Models compared."), columns),
        _prose.choice(model),
        *_prose.broader_choice(model),
        _prose.search(model),
        _report_tables.by_profile(
            model, "profiles", Text("Each profile's share, means and probabilities."), shown, spec=spec
        ),
        *_report_tables.auxiliaries(result),
    ]


def content(result: ProfilesResult, assignment: Assignment | None) -> Content:
    model = result._complete_model()
    estimates = [
        *_report_tables.model_tables(model),
        *_report_tables.parameters(result),
        *_report_tables.auxiliaries(result),
    ]
    diagnostics = [_report_tables.search_table(model), *_report_tables.diagnostics(result)]
    clustering = result.compare_clustering() if assignment and model.fit.classes > 1 else None
    if assignment:
        diagnostics += _report_tables.local_dependence(result)
    if clustering is not None:
        diagnostics.append(_report_tables.agreement(model, clustering))
    return Content(
        findings=_prose.findings(result, clustering),
        participants=[_report_tables.baseline(result, assignment)] if assignment else [],
        estimates=estimates,
        figures=_figures(result, with_subjects=assignment is not None),
        diagnostics=diagnostics,
        assumptions=_prose.assumptions(result),
        methods=_prose.methods(result, compared=clustering is not None),
        references=_prose.references(result, compared=clustering is not None),
    )


def _figures(result: ProfilesResult, with_subjects: bool) -> list[Figure]:
    model, level = result.model, 100 * result.settings["confidence"]
    figures = [
        result.figure("profiles", Text("The profiles, with {level:g}% confidence intervals.", level=level))
    ]
    if len(model.fits) > 1:
        caption = Text("Information criteria of each admissible model; smaller is better.")
        figures.append(result.figure("criteria", caption))
    if model.measurement.continuous:
        figures.append(
            result.figure(
                "densities",
                Text(
                    "Each profile's fitted density, scaled by its share. The thin line is their sum, and "
                    "grey bars show the data."
                ),
            )
        )
    if with_subjects:
        caption = Text(
            "The last {branches} branches of two hierarchical clusterings of {rows}. The dashed line cuts "
            "as many clusters as there are profiles.",
            branches=BRANCHES,
            rows=_report_tables.clustered_rows(model),
        )
        figures.append(result.figure("dendrogram", caption))
    return figures

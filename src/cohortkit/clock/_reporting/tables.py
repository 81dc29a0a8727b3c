"""The tables of a clock's report. Each function gives none where its table does not apply."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cohortkit.clock._clocks.age import UNCHECKED
from cohortkit.clock._model import Evaluation
from cohortkit.clock._reporting.labels import label, stage
from cohortkit.report import Table, baseline_table
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.clock._result import ClockResult

_MOST_STUDIES_LISTED = 30
_HEADERS: dict[str, Text | str] = {
    "model": Text("Model"),
    "weight": Text("Weight"),
    "mae": "MAE",
    "mae_std_error": Text("SE"),
    "median_error": Text("Median error"),
    "rmse": "RMSE",
    "bias": Text("Bias"),
    "slope": Text("Slope"),
    "difference": Text("MAE above the clock's"),
    "by": Text("Grouping"),
    "level": Text("Group"),
    "unfamiliar": Text("Flagged"),
    "disease": Text("Disease"),
    "cases": Text("Cases"),
    "auc": "AUC",
    "auc_std_error": Text("SE"),
    "pr_auc": "PR-AUC",
    "brier": Text("Brier score"),
    "log_loss": Text("Log loss"),
    "calibration_intercept": Text("Calibration intercept"),
    "calibration_slope": Text("Calibration slope"),
}
_ERRORS = ["n", "mae", "mae_std_error", "median_error", "rmse", "r", "bias", "slope"]
_FORMATS = dict.fromkeys(
    [*_ERRORS[1:], "weight", "difference", "calibration_intercept", "calibration_slope"], ".2f"
)
_FORMATS |= dict.fromkeys(["r", "auc", "auc_std_error", "pr_auc", "brier", "log_loss"], ".3f") | {
    "unfamiliar": ".0%"
}


def _labelled(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    return frame.assign(**{name: [label(value) for value in frame[name]] for name in columns})


def accuracy(evaluation: Evaluation) -> list[Table]:
    if "mae" not in evaluation.overall:
        return []
    frame = pd.DataFrame([evaluation.overall])[_ERRORS]
    note = Text(
        "MAE: mean absolute error, with its standard error (SE). RMSE: root mean square error. r: "
        "correlation with true age. Bias: mean of predicted minus true age. Slope: of predicted on true age."
    )
    return [
        Table(
            "accuracy", Text("Error of the predicted ages, in years."), frame, _HEADERS, _FORMATS, note=note
        )
    ]


def members(evaluation: Evaluation) -> list[Table]:
    if not len(evaluation.members):
        return []
    columns = ["model", "weight", "mae", "mae_std_error", "difference", "difference_low", "difference_high"]
    caption = Text("The clock beside its members and a baseline, on the same samples, in years.")
    frame = evaluation.members[columns].assign(model=evaluation.members["model"].map(stage))
    return [Table("members", caption, frame, _HEADERS, _FORMATS, confidence=0.95)]


def subgroups(evaluation: Evaluation) -> list[Table]:
    if not len(evaluation.subgroups):
        return []
    frame = _labelled(evaluation.subgroups[["by", "level", *_ERRORS]], "by")
    return [Table("subgroups", Text("Error within subgroups, in years."), frame, _HEADERS, _FORMATS)]


def studies(evaluation: Evaluation) -> list[Table]:
    if not len(evaluation.studies):
        return []
    frame = evaluation.studies[["level", *_ERRORS, "unfamiliar"]]
    frame = frame.assign(level=[*frame["level"][:-1], label("all")])
    caption = Text("Error in each study when it is held out of training, in years.")
    return [Table("studies", caption, frame, _HEADERS | {"level": Text("Study")}, _FORMATS)]


def groups(evaluation: Evaluation) -> list[Table]:
    if not len(evaluation.groups):
        return []
    caption = Text(
        "Age acceleration compared with {reference}, in years, adjusted for age and any recorded sex.",
        reference=label(evaluation.groups["reference"].iloc[0]),
    )
    frame = evaluation.groups.drop(columns="reference")
    formats = dict.fromkeys(["estimate", "std_error"], ".2f")
    return [Table("acceleration", caption, frame, {"term": Text("Group")}, formats, confidence=0.95)]


def risks(evaluation: Evaluation) -> list[Table]:
    if not len(evaluation.risks):
        return []
    frame = _labelled(evaluation.risks, "disease", "model")
    ranking = ["disease", "model", "n", "cases", "auc", "auc_std_error", "pr_auc"]
    calibration = ["disease", "model", "brier", "log_loss", "calibration_intercept", "calibration_slope"]
    note = Text(
        "Perfect calibration has an intercept of 0 and a slope of 1. There is no slope where the "
        "probabilities are constant, or separate the groups completely."
    )
    areas = Text("AUC: area under the ROC curve. PR-AUC: area under the precision-recall curve.")
    return [
        Table("risks", Text("Telling cases from controls."), frame[ranking], _HEADERS, _FORMATS, note=areas),
        Table(
            "calibration",
            Text("Accuracy of the disease probabilities."),
            frame[calibration],
            _HEADERS,
            _FORMATS,
            note=note,
        ),
    ]


def probes(result: "ClockResult", count: int = 15) -> list[Table]:
    terms = result.tidy().iloc[1:]
    if not terms["importance"].abs().sum() > 0:
        return []
    frame = terms.loc[
        terms["importance"].abs().nlargest(count).index, ["term", "estimate", "importance", "reference_beta"]
    ]
    headers = {
        "term": Text("Probe"),
        "estimate": Text("Years per unit of beta"),
        "importance": Text("Years per SD"),
        "reference_beta": Text("Mean beta"),
    }
    note = Text(
        "The coefficients are penalised and share correlated signal, so they are not "
        "effects of single probes."
    )
    return [Table("probes", Text("The probes with the most weight."), frame, headers, note=note)]


def flags(result: "ClockResult") -> list[Table]:
    reasons, counts = np.unique(result.subjects_for("this table").ages.reason, return_counts=True)
    rows = [
        (label(reason), n) for reason, n in zip(reasons, counts, strict=True) if reason not in ("", UNCHECKED)
    ]
    frame = pd.DataFrame(rows, columns=["reason", "n"])
    return (
        [Table("flags", Text("Why samples were flagged."), frame, {"reason": Text("Reason")})] if rows else []
    )


def coverage(result: "ClockResult") -> list[Table]:
    ages = result.subjects_for("this table").ages
    shares = ((Text("Probes"), ages.probes_observed), (Text("Weight"), ages.weight_observed))
    frame = pd.DataFrame([(name, *np.quantile(share, [0, 0.5, 1])) for name, share in shares])
    frame.columns = ["share", "least", "median", "most"]
    headers = {
        "share": Text("Share observed"),
        "least": Text("Minimum"),
        "median": Text("Median"),
        "most": Text("Maximum"),
    }
    formats = dict.fromkeys(frame.columns[1:], ".1%")
    return [Table("coverage", Text("How much of the clock each sample has."), frame, headers, formats)]


def participants(result: "ClockResult") -> list[Table]:
    subjects = result.subjects_for("this table")
    people = subjects.people
    columns = {label("age"): people.ages, label("sex"): people.sex}
    if people.disease is not None and len(set(people.disease[~people.controls])) > 1:
        columns[Text("Disease")] = people.disease
    if people.study is not None and len(set(people.study)) <= _MOST_STUDIES_LISTED:
        columns[label("study")] = people.study
    frame = pd.DataFrame({str(name): values for name, values in columns.items() if values is not None})
    described = list(frame.columns[frame.notna().any()])
    groups = (
        []
        if people.controls.all()
        else [(Text("Controls"), people.controls), (people.others, ~people.controls)]
    )
    return [baseline_table(frame, described, used=subjects.used, groups=groups)] if described else []

"""The figures of a clock."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cohortkit.clock._clocks.age import UNCHECKED
from cohortkit.clock._model import Subjects
from cohortkit.clock._reporting.labels import label, stage
from cohortkit.compute import Bools, Floats
from cohortkit.errors import InputError
from cohortkit.report import COLOURS, Canvas, series_style
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.clock._result import ClockResult

_GUIDE = {"color": "0.35", "linewidth": 0.8, "linestyle": "-"}


def ages(result: "ClockResult", canvas: Canvas) -> None:
    """Predicted against true age; or the predicted ages alone, if none is known."""
    subjects = result.subjects_for("this plot")
    true, predicted = subjects.people.ages, subjects.predicted
    if not (known := np.isfinite(true - predicted)).any():
        axes = canvas.axes()
        axes.hist(predicted[np.isfinite(predicted)], bins="sturges", color=COLOURS[0], edgecolor="white")
        axes.yaxis.get_major_locator().set_params(integer=True)
        canvas.label(axes, x=Text("Predicted age (years)"), y=Text("Number of samples"))
        return
    axes = canvas.axes(width=4.4, height=4.4)
    both = np.concatenate([true[known], predicted[known]])
    limits = both.min() - 0.04 * np.ptp(both) - 0.5, both.max() + 0.04 * np.ptp(both) + 0.5
    axes.plot(limits, limits, **_GUIDE)
    _scatter(canvas, axes, subjects, true, predicted)
    overall = result.evaluation.overall
    title = Text(
        "MAE {mae:.2f} years, R² {r_squared:.2f}", mae=overall["mae"], r_squared=overall["r_squared"]
    )
    if result.settings.get("cases_left_out"):
        title = Text("In controls: {measures}", measures=title)
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    canvas.label(axes, x=Text("Age (years)"), y=Text("Predicted age (years)"), title=title)


def errors(result: "ClockResult", canvas: Canvas) -> None:
    """The raw gap against true age, with the line that acceleration is measured from."""
    subjects = result.subjects_for("this plot")
    true, gap = subjects.people.ages, subjects.predicted - subjects.people.ages
    if not (known := np.isfinite(gap)).any():
        raise InputError("This plot needs samples with a known and a predicted age.")
    axes = canvas.axes()
    axes.axhline(0, **_GUIDE)
    if (line := result.model.clock.expected) is not None:
        ends = np.array([true[known].min(), true[known].max()])
        axes.plot(ends, line.at(ends) - ends, "k--", zorder=3, label=str(Text("Typical control")))
    _scatter(canvas, axes, subjects, true, gap)
    canvas.label(axes, x=Text("Age (years)"), y=Text("Predicted minus true age (years)"))


def _scatter(canvas: Canvas, axes: Any, subjects: Subjects, x: Floats, y: Floats) -> None:
    shown, controls = np.isfinite(x + y), subjects.people.controls
    flagged = ~np.isin(subjects.ages.reason, ["", UNCHECKED])
    size = float(np.clip(300 / np.sqrt(shown.sum()), 3, 22))

    def draw(chosen: Bools, name: Text, **style: Any) -> None:
        if count := int((chosen := chosen & shown).sum()):
            text = Text("{name} (n = {count:,})", name=name, count=count)
            axes.scatter(x[chosen], y[chosen], label=str(text), **({"s": size} | style))

    plain = Text("Samples") if controls.all() else Text("Controls")
    draw(controls, plain, color=COLOURS[0], alpha=0.65, linewidths=0)
    draw(~controls, subjects.people.others, marker="^", color=COLOURS[1], edgecolors="0.3", linewidths=0.3)
    draw(
        flagged, Text("Flagged"), s=3.5 * size, marker="s", facecolors="none", edgecolors="k", linewidths=0.6
    )
    canvas.legend()


def acceleration(result: "ClockResult", canvas: Canvas) -> None:
    """Acceleration by disease; or its histogram, if none is labelled."""
    subjects = result.subjects_for("this plot")
    values, disease = subjects.acceleration, subjects.people.disease
    if not (known := np.isfinite(values)).any():
        raise InputError("This plot needs samples with an acceleration.")
    groups, name = result.evaluation.groups, Text("Age acceleration (years)")
    if not len(groups):
        axes = canvas.axes(height=3)
        axes.hist(values[known], bins=min(40, 5 + known.sum() // 15), color=COLOURS[0], edgecolor="white")
        axes.yaxis.get_major_locator().set_params(integer=True)
        canvas.label(axes, x=name, y=Text("Number of samples"))
        return
    levels = [groups["reference"].iloc[0], *groups["term"]]
    parts = [values[known & (disease == level)] for level in levels]
    axes = canvas.axes(width=6, height=1.2 + 0.45 * len(levels))
    axes.axvline(0, **_GUIDE)
    axes.boxplot(
        parts,
        orientation="horizontal",
        widths=0.55,
        patch_artist=True,
        boxprops={"facecolor": COLOURS[3]},
        medianprops={"color": "black"},
        flierprops={"markersize": 3, "markeredgewidth": 0.5},
        tick_labels=[
            str(Text("{name} (n = {count:,})", name=label(level), count=len(part)))
            for level, part in zip(levels, parts, strict=True)
        ],
    )
    axes.invert_yaxis()
    canvas.label(axes, x=name)


def tuning(result: "ClockResult", canvas: Canvas) -> None:
    """The inner-fold error along each learner's penalties."""
    tunings = result.model.tunings
    if not (families := list(dict.fromkeys(name.removesuffix("-log") for name in tunings))):
        raise InputError("This clock has no tuned penalty to plot.")
    for family, axes in zip(families, canvas.panels(len(families), sharey=True), strict=True):
        for index, name in enumerate(name for name in tunings if name.removesuffix("-log") == family):
            curve, style = tunings[name], series_style(index)
            scale = Text("Log-linear age") if name.endswith("-log") else Text("Age")
            axes.plot(curve.penalties, curve.errors, label=str(scale), **style)
            axes.plot(curve.penalties[curve.best], curve.errors[curve.best], "o", color=style["color"])
        axes.set_xscale("log")
        y = Text("Inner-fold MAE (years)") if family == families[0] else ""
        canvas.label(axes, x=Text("Penalty"), y=y, title=str(stage(family)).capitalize())
    if len(tunings) > len(families):
        canvas.legend()


def familiarity(result: "ClockResult", canvas: Canvas) -> None:
    """Each sample's distance from the training data."""
    subjects, thresholds = result.subjects_for("this plot"), result.model.clock.thresholds
    if thresholds is None:
        raise InputError("A coefficient table has no training data to measure a distance from.")
    axes = canvas.axes(height=3.2)
    axes.axhline(
        thresholds.distance, color="black", linestyle="--", linewidth=1, label=str(Text("Threshold"))
    )
    _scatter(canvas, axes, subjects, subjects.ages.predicted, np.maximum(subjects.ages.distance, 0.05))
    axes.set_yscale("log")
    canvas.label(axes, x=Text("Predicted age (years)"), y=Text("Distance from the training data"))


def risk(result: "ClockResult", canvas: Canvas, disease: str | None = None) -> None:
    """One disease model's ROC curve and calibration; by default the last, which pools the diseases."""
    subjects, evaluation = result.subjects_for("this plot"), result.evaluation
    diseases = list(dict.fromkeys(evaluation.risks.get("disease", [])))
    if not diseases or disease not in (None, *diseases):
        raise InputError(
            f"This plot needs a disease with a model and known cases: {', '.join(diseases) or 'none has'}."
        )
    disease = disease or diseases[-1]
    left, right = canvas.panels(2, height=3.5)
    labels, chances = subjects.outcomes[disease], subjects.risks[disease]
    known = np.isfinite(labels + chances)
    level = np.unique(-chances[known], return_inverse=True)[1]
    hits, alarms = (np.append(0, np.bincount(level, labels[known] == each).cumsum()) for each in (1, 0))
    auc = evaluation.risks.loc[evaluation.risks["disease"] == disease, "auc"].iloc[0]
    left.plot(alarms / alarms[-1], hits / hits[-1], label=f"AUC {auc:.2f}", **series_style(0))
    canvas.legend(left, loc="lower right")
    canvas.label(left, x=Text("1 − specificity"), y=Text("Sensitivity"), title=label(disease))
    bins = evaluation.calibration[evaluation.calibration["disease"] == disease]
    reach = np.abs(bins[["conf_low", "conf_high"]].to_numpy().T - bins["observed"].to_numpy())
    right.errorbar(bins["predicted"], bins["observed"], reach, fmt="o", color=COLOURS[0], elinewidth=1)
    canvas.label(
        right, x=Text("Predicted probability"), y=Text("Observed share of cases"), title=Text("Calibration")
    )
    for axes in (left, right):
        axes.plot([0, 1], [0, 1], zorder=1, **_GUIDE)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")

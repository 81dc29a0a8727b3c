"""The figures of a hazard result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cohortkit.compute import Floats
from cohortkit.compute.ranks import weighted_quantiles
from cohortkit.errors import InputError
from cohortkit.hazard._classic import StepFit, fit_turnbull
from cohortkit.hazard._curves import CurveKind, survivors
from cohortkit.hazard._effects import LIMITS
from cohortkit.hazard._estimators import SMOOTH_MODELS
from cohortkit.hazard._groups import EVERYBODY, Choice, Group
from cohortkit.hazard._scores import CALIBRATION_LEVELS, calibration_curve, probability_spans, with_density
from cohortkit.hazard._times import curve_times, round_times
from cohortkit.hazard._wording import (
    MODEL_NAMES,
    RATIO_NAMES,
    contrast,
    duration,
    effects_of,
    hazard_label,
    moment,
    time_label,
)
from cohortkit.report import GUIDE, Canvas, forest, numbers_at_risk, series_style
from cohortkit.tables import Data
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.hazard._result import HazardResult

MOST_PANELS = 6
PANEL_POINTS = 40
MOST_GROUPS_WITH_BANDS = 4
GREY = "#555555"
ABOVE_PANEL: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "columns": 2, "borderpad": 0}
AXIS_NAMES = {
    "survival": Text("Share free of the event"),
    "cumulative-hazard": Text("Cumulative hazard"),
}


def survival(
    result: HazardResult,
    canvas: Canvas,
    *,
    by: Choice = None,
    standardise: Choice = None,
    data: Data | None = None,
) -> None:
    """Population survival. Observed groups are drawn beside their Turnbull curves."""
    axes, groups = _curve_axes(result, canvas, "survival", by, standardise, data)
    if standardise is None and result.settings["model"] != "turnbull":
        for index, group in enumerate(groups):
            _turnbull(axes, result, group, GREY if len(groups) == 1 else series_style(index)["color"])
        axes.plot([], [], color=GREY, linestyle="-", linewidth=0.7, label=str(MODEL_NAMES["turnbull"]))
    axes.set_ylim(max(axes.get_ylim()[0], 0.0), 1.005)
    canvas.legend()


def hazard(
    result: HazardResult,
    canvas: Canvas,
    *,
    by: Choice = None,
    standardise: Choice = None,
    data: Data | None = None,
) -> None:
    """Population hazards, with the peaks that are claimed."""
    axes, _ = _curve_axes(result, canvas, "hazard", by, standardise, data)
    if result.settings["model"] in SMOOTH_MODELS:
        peaks = result.peaks(by=by, standardise=standardise, data=data)
        if len(peaks := peaks[peaks["claimed"]]):
            axes.plot(peaks["time"], peaks["hazard"], "v", color="black", label=str(Text("Supported peak")))
    canvas.label(axes, title=_width_note(result))
    canvas.legend()


def cumulative_hazard(
    result: HazardResult,
    canvas: Canvas,
    *,
    by: Choice = None,
    standardise: Choice = None,
    data: Data | None = None,
) -> None:
    """Minus the logarithm of population survival."""
    _curve_axes(result, canvas, "cumulative-hazard", by, standardise, data)
    canvas.legend()


def effects(result: HazardResult, canvas: Canvas) -> None:
    """A forest plot of the ratios in ``tidy()``."""
    if (found := effects_of(result.tidy())) is None:
        raise InputError("The model has no covariate, so it has no effects to plot.")
    name, table = found
    labels = table["term"]
    if "risk_difference" in table:
        name = Text("Risk ratio by {moment}", moment=moment(result.model, result.digest.at))
        labels = [contrast(row.compared, row.reference) for row in table.itertuples()]
    axes = canvas.axes(height=1.0 + 0.28 * len(table))
    forest(axes, labels, table[LIMITS], ratios=True)
    level = 100 * result.settings["confidence"]
    canvas.label(axes, x=Text("{name} ({level:g}% CI)", name=name, level=level))


def standardised(
    result: HazardResult, canvas: Canvas, *, variables: Sequence[str] = (), data: Data | None = None
) -> None:
    """A panel of standardised hazards for each variable."""
    names, times = _variables(result, variables), _panel_times(result, data)
    for name, axes in zip(names, canvas.panels(len(names), height=2.3), strict=True):
        _draw_curves(axes, result, result.curves(times, "hazard", standardise=name, data=data), "hazard")
        canvas.legend(axes, **ABOVE_PANEL)


def hazard_ratio(
    result: HazardResult, canvas: Canvas, *, variables: Sequence[Choice] = (), data: Data | None = None
) -> None:
    """A panel of hazard ratios over time for each variable."""
    names, times = _variables(result, variables), _panel_times(result, data)
    for name, axes in zip(names, canvas.panels(len(names), height=2.3), strict=True):
        table = result.hazard_ratios(name, times, data=data)
        axes.axhline(1, **GUIDE)
        labels = [str(contrast(row.compared, row.reference)) for row in table.itertuples()]
        _draw_series(axes, table.assign(group=labels))
        axes.set_yscale("log")
        axes.minorticks_off()
        _time_axis(axes, result)
        canvas.label(axes, y=RATIO_NAMES["hazard_ratio"])
        canvas.legend(axes, **ABOVE_PANEL)


def calibration(result: HazardResult, canvas: Canvas, *, data: Data | None = None) -> None:
    """The probability transform, and predicted survival against Turnbull's by thirds of risk."""
    groups, fit = result.groups(data), with_density(result.model.fit)
    rows, x = groups.cohort.rows, groups.cohort.x
    uniform, thirds = canvas.panels(2, height=3.0)
    observed = calibration_curve(*probability_spans(fit, rows, x), rows.weights)
    uniform.plot(
        [0, 1], [0, 1], color=GREY, linewidth=0.7, linestyle=":", label=str(Text("Perfect calibration"))
    )
    uniform.plot(
        CALIBRATION_LEVELS, observed, label=str(MODEL_NAMES[result.settings["model"]]), **series_style(0)
    )
    canvas.label(uniform, x=Text("Predicted probability"), y=Text("Observed share"))
    risk = fit.curve("cumulative", x, np.array([groups.time]))[:, 0]
    third = np.searchsorted(weighted_quantiles(risk, rows.weights, [1 / 3, 2 / 3]) * (1 + 1e-9), risk)
    times, present = curve_times(result.model, "survival", rows), np.unique(third)
    names = [Text("Lower risk"), Text("Middle risk"), Text("Higher risk")]
    for index, name in zip(present, {1: [Text("All")], 2: names[::2], 3: names}[len(present)], strict=True):
        group, style = groups.among("", third == index), series_style(index)
        within = times[times <= group.follow_up]
        thirds.plot(within, np.exp(-survivors(fit, group.people, within)[0]), label=str(name), **style)
        _turnbull(thirds, result, group, style["color"])
    thirds.plot([], [], color=GREY, linestyle="-", linewidth=0.7, label=str(MODEL_NAMES["turnbull"]))
    _time_axis(thirds, result)
    thirds.set_ylim(0, 1.005)
    canvas.label(thirds, y=AXIS_NAMES["survival"])
    canvas.legend(uniform, loc="upper left")
    canvas.legend(thirds, loc="lower left")


PLOTS: dict[str, Any] = {
    "survival": survival,
    "hazard": hazard,
    "cumulative-hazard": cumulative_hazard,
    "effects": effects,
    "standardised": standardised,
    "hazard-ratio": hazard_ratio,
    "calibration": calibration,
}


def _curve_axes(
    result: HazardResult, canvas: Canvas, kind: CurveKind, by: Choice, standardise: Choice, data: Data | None
) -> tuple[Any, list[Group]]:
    if by is None and standardise is None and result.settings["model"] == "turnbull":
        variables = result.model.design.variables
        by = variables[0].name if len(variables) == 1 else None
    populations = result.groups(data)
    groups = populations.choose(by, standardise)
    counted = groups if standardise is None else [populations.everybody]
    axes = canvas.axes(width=5.6, height=3.5 + 0.16 * len(counted))
    _draw_curves(axes, result, result.curves(kind=kind, by=by, standardise=standardise, data=data), kind)
    if any(group.follow_up < result.model.last_time for group in groups):
        axes.plot([], [], "x", color=GREY, label=str(Text("Extrapolated from here")))
    times = round_times(result.model)
    counts = {"" if group.label == EVERYBODY else group.label: group.at_risk(times) for group in counted}
    numbers_at_risk(axes, times, counts)
    return axes, groups


def _draw_curves(axes: Any, result: HazardResult, table: pd.DataFrame, kind: CurveKind) -> None:
    _draw_series(axes, table.replace({"group": {EVERYBODY: str(MODEL_NAMES[result.settings["model"]])}}))
    _time_axis(axes, result)
    if kind != "survival":
        # A band that explodes where few are left must not flatten the curve.
        tallest = table["estimate"][np.isfinite(table["estimate"])].max()
        axes.set_ylim(0, min(axes.get_ylim()[1], 2.5 * tallest) if tallest > 0 else 1)
    Canvas.label(axes, y=AXIS_NAMES.get(kind, hazard_label(result.model)))


def _draw_series(axes: Any, table: pd.DataFrame) -> None:
    """Lines with bands. Past a group's follow-up its line is faint, and has no band."""
    table = table.replace(np.inf, np.nan)
    series = table.groupby("group", sort=False)
    for index, (label, curve) in enumerate(series):
        style, seen = series_style(index), curve[~curve["extrapolated"]]
        axes.plot(seen["time"], seen["estimate"], label=label, **style)
        if series.ngroups <= MOST_GROUPS_WITH_BANDS:
            axes.fill_between(
                seen["time"],
                seen["conf_low"],
                seen["conf_high"],
                color=style["color"],
                alpha=0.16,
                linewidth=0,
            )
        if len(seen) < len(curve):
            beyond = curve.iloc[max(len(seen) - 1, 0) :]
            axes.plot(beyond["time"], beyond["estimate"], alpha=0.35, linewidth=1.0, **style)
            axes.plot(beyond["time"].iloc[0], beyond["estimate"].iloc[0], "x", color=style["color"])


def _turnbull(axes: Any, result: HazardResult, group: Group, colour: str) -> None:
    """Where the estimate is undetermined, it is a box."""
    if not group.rows.event.any():
        axes.plot(
            [result.model.first_time, group.follow_up], [1, 1], color=colour, linestyle="-", linewidth=0.7
        )
        return
    times, low, high = _corners(fit_turnbull(group.rows, start=result.settings["start"]), group.follow_up)
    for bound in (low, high):
        axes.plot(times, bound, color=colour, linestyle="-", linewidth=0.7)
    axes.fill_between(times, low, high, color=colour, alpha=0.3, linewidth=0)


def _corners(fit: StepFit, end: float) -> tuple[Floats, Floats, Floats]:
    ends = np.concatenate([[0.0, end], fit.lower, fit.upper])
    ends = np.unique(ends[ends <= end])
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, 1000).round().astype(int))]
    times = np.minimum(np.outer(ends, [1 - 1e-9, 1 + 1e-9]).ravel(), end)
    return (times, *fit.bounds(times))


def _time_axis(axes: Any, result: HazardResult) -> None:
    ticks = round_times(result.model)
    axes.set(xticks=ticks, xlim=(min(result.model.first_time, ticks[0]), result.model.last_time))
    Canvas.label(axes, x=time_label(result.model))


def _variables(result: HazardResult, chosen: Sequence[Any]) -> list[Any]:
    names = [chosen] if isinstance(chosen, str | dict) else list(chosen)
    names = names or [variable.name for variable in result.model.design.variables[:MOST_PANELS]]
    if not names:
        raise InputError("The model has no covariate, so there is nothing to compare.")
    return names


def _panel_times(result: HazardResult, data: Data | None) -> Floats:
    times = curve_times(result.model, "hazard", result.cohort(data).rows)
    return np.asarray(times[np.linspace(0, len(times) - 1, PANEL_POINTS).round().astype(int)])


def _width_note(result: HazardResult) -> Text | str:
    if not (width := result.digest.median_width):
        return ""
    return Text("Median width of an event's interval: {width}", width=duration(result.model, width))

"""The figures of a quantile fit."""

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cohortkit.errors import InputError, check_choice
from cohortkit.report import COLOURS, GUIDE, Canvas, forest, numbers_at_risk, series_style
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.quantile._result import QuantileResult

METHOD_NAMES = {
    "imputation": Text("Imputation"),
    "calibration": Text("Calibration"),
    "complete-case": Text("Complete case"),
    "augmented": Text("Augmented"),
}
MOST_PANELS = 12
_SURVIVAL_POINTS = 1000
_TITLE_CHARACTERS = 20


def effects(result: "QuantileResult", canvas: Canvas, terms: Sequence[str] | None = None) -> None:
    if result.model.curves:
        curves(result, canvas, terms)
    elif result.model.terms:
        coefficients(result, canvas, terms)
    else:
        survival(result, canvas)


def coefficients(result: "QuantileResult", canvas: Canvas, terms: Sequence[str] | None = None) -> None:
    table = result.tidy().set_index("term").loc[_chosen(result.model.terms, terms, most=40)]
    logged = result.model.logged is not None
    names = (
        ["time_ratio", "time_ratio_low", "time_ratio_high"]
        if logged
        else ["estimate", "conf_low", "conf_high"]
    )
    axes = canvas.axes(height=1.0 + 0.3 * len(table))
    forest(axes, table.index, table[names], ratios=logged)
    label = Text("Time ratio") if logged else _effect(result)
    canvas.label(axes, x=_with_interval(result, label))


def curves(result: "QuantileResult", canvas: Canvas, terms: Sequence[str] | None = None) -> None:
    table, model = result.curves(), result.model
    chosen = _chosen([curve.label for curve in model.curves], terms)
    smooths = {smooth.label: smooth for smooth in model.design.smooths}
    panels, level = canvas.panels(len(chosen), height=3.2), 100 * result.confidence
    for axes, label in zip(panels, chosen, strict=True):
        curve, smooth = table[table["term"] == label], smooths[label]
        axes.axhline(0, **GUIDE)
        axes.plot(curve["u"], curve["estimate"], label=str(Text("Estimate")), **series_style(0))
        if curve["std_error"].notna().any():
            _shade(axes, curve["u"], curve, label=str(Text("{level:g}% pointwise interval", level=level)))
            edge: dict[str, Any] = {"color": COLOURS[0], "linestyle": "--", "linewidth": 0.9}
            axes.plot(
                curve["u"],
                curve["band_low"],
                label=str(Text("{level:g}% simultaneous band", level=level)),
                **edge,
            )
            axes.plot(curve["u"], curve["band_high"], **edge)
        y = (
            Text("Change in {outcome}\nper unit of {x}", outcome=model.outcome, x=smooth.x)
            if smooth.x
            else _effect(result)
        )
        canvas.label(axes, x=smooth.by, y=y, title=label)
        axes.margins(x=0)
    canvas.legend()


def survival(result: "QuantileResult", canvas: Canvas) -> None:
    """The Kaplan-Meier curve, with the working status in place of the status."""
    fitted, model = result.subjects_for("this plot").fitted, result.model
    weighting = fitted.estimate.weighting
    sample, scale = weighting.sample, np.exp if model.logged else np.asarray
    times, index = np.unique(scale(fitted.cohort.y[fitted.estimate.rows]), return_inverse=True)
    at_risk = np.bincount(index, sample.people)[::-1].cumsum()[::-1]
    blank, start = np.isnan(sample.status), min(0.0, times[0])
    readings = [(Text("Kaplan–Meier estimate"), weighting.weights.statuses.imputed)]
    if blank.any():
        readings = [
            (Text("Blanks imputed"), weighting.weights.statuses.imputed),
            (Text("Blanks as events"), np.where(blank, 1.0, sample.status)),
            (Text("Blanks as censored"), np.where(blank, 0.0, sample.status)),
        ]
    axes = canvas.axes(height=3.8)
    shown = np.unique(np.linspace(0, len(times) - 1, _SURVIVAL_POINTS).astype(int))
    for number, (name, status) in enumerate(readings):
        left = np.cumprod(1 - np.bincount(index, sample.people * status) / at_risk)
        axes.step(
            [start, *times[shown]], [1, *left[shown]], where="post", label=str(name), **series_style(number)
        )
    horizons = weighting.weights.horizon
    if np.isfinite(horizons[0]):
        name = Text("Horizon") if horizons.min() == horizons.max() else Text("Median horizon")
        axes.axvline(scale(np.median(horizons)), color="0.45", linewidth=0.9, linestyle="-.", label=str(name))
    axes.set(ylim=(0, 1.02), xlim=(start, times[-1] + 0.02 * (times[-1] - start)))
    canvas.label(axes, x=model.logged or model.outcome, y=Text("Share without the event"))
    ticks = [tick for tick in axes.get_xticks() if start <= tick <= times[-1]]
    numbers_at_risk(axes, ticks, {"": at_risk[np.searchsorted(times, ticks)]})
    canvas.legend()


def levels(result: "QuantileResult", canvas: Canvas, terms: Sequence[str] | None = None) -> None:
    table, shared = result.single_levels(), result.tidy().set_index("term")["estimate"]
    p_values = result.shared_slope_test().set_index("term")["p_value"]
    for axes, term, own in _term_panels(result, canvas, table, terms):
        margins = own["conf_high"] - own["estimate"]
        axes.axhline(shared[term], label=str(Text("Shared by all levels")), **series_style(1))
        name = _with_interval(result, Text("One level alone"))
        axes.errorbar(
            own["level"], own["estimate"], margins, fmt="o", color=COLOURS[0], linewidth=1, label=str(name)
        )
        title = (
            _wrapped(term)
            if np.isnan(p_values[term])
            else Text("{term}\np {p:p}", term=_wrapped(term), p=p_values[term])
        )
        canvas.label(axes, x=Text("Quantile level"), y=_side_label(result, axes), title=title)
        axes.set_xlim(0, min(1, 1.2 * result.model.levels[-1]))
        axes.locator_params(nbins=4)
    canvas.legend()


def methods(result: "QuantileResult", canvas: Canvas, terms: Sequence[str] | None = None) -> None:
    table = result.compare_methods().dropna(subset="estimate")
    for axes, term, own in _term_panels(result, canvas, table, terms, height=1.9, sharey=True):
        names = [str(METHOD_NAMES[method]) for method in own["method"]]
        forest(axes, names, own[["estimate", "conf_low", "conf_high"]])
        canvas.label(axes, x=_effect(result, narrow=True), title=_wrapped(term))
        axes.locator_params("x", nbins=3)


def sensitivity(result: "QuantileResult", canvas: Canvas, terms: Sequence[str] | None = None) -> None:
    tipping = result.tipping_points().set_index("term")
    for axes, term, own in _term_panels(result, canvas, result.sensitivity(), terms):
        axes.axhline(0, **GUIDE)
        axes.plot(own["shift"], own["estimate"], label=str(Text("Estimate")), **series_style(0))
        _shade(
            axes,
            own["shift"],
            own,
            label=str(Text("{level:g}% pointwise interval", level=100 * result.confidence)),
        )
        for shift in tipping.loc[term].dropna():
            axes.axvline(shift, color=COLOURS[4], linestyle=":", label=str(Text("Tipping point")))
        canvas.label(axes, x=Text("Shift in log odds"), y=_side_label(result, axes), title=_wrapped(term))
        axes.locator_params(nbins=4)
    canvas.legend()


PLOTS: dict[str, Callable[..., None]] = {
    draw.__name__: draw for draw in (effects, coefficients, curves, survival, levels, methods, sensitivity)
}


def _chosen(available: list[str], terms: Sequence[str] | None, most: int = MOST_PANELS) -> list[str]:
    if not available:
        raise InputError("The formula has no term to plot.")
    chosen = available[:most] if terms is None else [terms] if isinstance(terms, str) else list(terms)
    for term in chosen:
        check_choice("terms", term, available)
    return chosen


def _term_panels(
    result: "QuantileResult",
    canvas: Canvas,
    table: pd.DataFrame,
    terms: Sequence[str] | None,
    height: float = 2.4,
    **shared: bool,
) -> list[tuple[Any, str, pd.DataFrame]]:
    chosen = _chosen(result.model.terms, terms)
    layout: dict[str, Any] = {"columns": 2 if len(chosen) == 4 else 3, "height": height, **shared}
    panels = canvas.panels(len(chosen), **layout)
    return [(axes, term, table[table["term"] == term]) for axes, term in zip(panels, chosen, strict=True)]


def _wrapped(term: str) -> str:
    return textwrap.fill(term, _TITLE_CHARACTERS)


def _effect(result: "QuantileResult", *, narrow: bool = False) -> Text:
    if narrow and len(result.model.outcome) > _TITLE_CHARACTERS // 2:
        return Text("Effect on\n{outcome}", outcome=result.model.outcome)
    return Text("Effect on {outcome}", outcome=result.model.outcome)


def _side_label(result: "QuantileResult", axes: Any) -> Text | str:
    """A row of panels is labelled once."""
    place = axes.get_subplotspec()
    return _effect(result, narrow=True) if place is None or place.is_first_col() else ""


def _with_interval(result: "QuantileResult", name: Text) -> Text:
    if not result.settings["bootstrap"]:
        return name
    return Text("{name} ({level:g}% CI)", name=name, level=100 * result.confidence)


def _shade(axes: Any, x: Any, table: pd.DataFrame, label: str) -> None:
    axes.fill_between(
        x, table["conf_low"], table["conf_high"], color=COLOURS[0], alpha=0.2, linewidth=0, label=label
    )

"""Figures of a profile analysis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from textwrap import fill, shorten
from typing import TYPE_CHECKING, Any

import numpy as np

from cohortkit.compute import Floats
from cohortkit.errors import InputError, as_list, check_choice
from cohortkit.profiles._cautions import describe
from cohortkit.profiles._comparison import PROFILES
from cohortkit.profiles._model import ProfilesModel
from cohortkit.report import Canvas, series_style
from cohortkit.text import Text

if TYPE_CHECKING:
    from cohortkit.profiles._result import ProfilesResult

MOST_PANELS = 12
BRANCHES = 30
_MOST_TICKS_ACROSS = 10
_LETTERS_ACROSS = 66
CRITERIA = {"aic": "AIC", "bic": "BIC", "sabic": "SABIC", "caic": "CAIC", "icl": "ICL", "awe": "AWE"}
METHOD_NAMES = {
    PROFILES: Text("Latent profiles"),
    "average linkage": Text("Average linkage"),
    "Ward": Text("Ward"),
    "k-means": Text("k-means"),
}


def profile_name(label: object) -> Text | str:
    return label if isinstance(label, str) else Text("Profile {number}", number=label)


def default_scale(model: ProfilesModel) -> str:
    """Raw units where the indicators share a scale, so that one axis suits them all."""
    centres, scales = model.measurement.centres, model.measurement.scales
    alike = not len(scales) or (scales.max() < 2 * scales.min() and np.ptp(centres) < 3 * scales.min())
    return "raw" if alike else "z"


def profiles(result: ProfilesResult, canvas: Canvas, scale: str | None = None) -> None:
    model, measurement, table = result.model, result.model.measurement, result.tidy()
    scale = scale or default_scale(model)
    check_choice("scale", scale, ("raw", "z"))

    def values(parameter: str) -> Floats:
        rows = table.loc[table["parameter"] == parameter, ["estimate", "conf_low", "conf_high"]]
        return np.asarray(rows.to_numpy().T.reshape(3, model.fit.classes, -1))

    parts: list[tuple[Sequence[str], Floats, Text]] = []
    if measurement.continuous and scale == "z":
        z = (values("mean") - measurement.centres) / measurement.scales
        parts.append((measurement.continuous, z, Text("Mean (SDs from the overall mean)")))
    elif measurement.continuous:
        parts.append((measurement.continuous, values("mean"), Text("Mean (original units)")))
    if measurement.categorical:
        shown = measurement.telling_categories
        names = [f"{name}: {level}" for name, level in np.array(measurement.categories)[shown]]
        parts.append((names, values("probability")[:, :, shown], Text("Probability")))
    counts = [len(ticks) for ticks, _, _ in parts]
    if sum(counts) <= _MOST_TICKS_ACROSS:
        panels = canvas.panels(len(parts), width=7.0, height=3.5, width_ratios=np.add(counts, 0.5))
    else:
        panels = canvas.panels(len(parts), columns=1, width=7.0, height=3.5 if len(parts) == 1 else 3.0)
    for axes, (ticks, (estimate, low, high), label) in zip(panels, parts, strict=True):
        for k in range(model.fit.classes):
            x = np.arange(len(ticks)) + min(0.05, 0.4 / model.fit.classes) * (k - (model.fit.classes - 1) / 2)
            style = series_style(k, markers=True)
            axes.plot(x, estimate[k], **style)
            axes.vlines(x, low[k], high[k], color=style["color"], linewidth=0.9)
        _name_ticks(axes, ticks, sum(counts) if sum(counts) <= _MOST_TICKS_ACROSS else len(ticks))
        canvas.label(axes, y=label)
    if measurement.categorical:
        panels[-1].set_ylim(-0.03, 1.03)
    _profile_legend(model, canvas, panels[0])


def _profile_legend(model: ProfilesModel, canvas: Canvas, axes: Any) -> None:
    """The profiles are the last lines on `axes`."""
    pairs = zip(model.labels, model.estimate.mixture.proportions, strict=True)
    labels = [fill(f"{profile_name(label)} ({share:.0%})", 30) for label, share in pairs]
    canvas.legend(entries=dict(zip(labels, axes.lines[-len(labels) :], strict=True)))


def _name_ticks(axes: Any, names: Sequence[str], across: int) -> None:
    """`across` ticks share the width of the figure."""
    step = 1 + len(names) // 45
    labels = [name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}" for name in names[::step]]
    slanted = max(map(len, labels)) * across > _LETTERS_ACROSS
    slant = {
        "rotation": 40 if len(labels) < 25 else 90,
        "ha": "right",
        "va": "center",
        "rotation_mode": "anchor",
    }
    axes.set_xticks(range(0, len(names), step), labels, **(slant if slanted else {}))
    axes.set_xlim(-0.4, len(names) - 0.6)


def criteria(result: ProfilesResult, canvas: Canvas, which: Sequence[str] | None = None) -> None:
    table, model = result.glance(tests=False), result.model
    which = as_list(which) or ["bic", "aic", "sabic", "icl"][: _room_for(canvas, 4)]
    structures = list(dict.fromkeys(fit.structure for fit in model.fits))
    panels = canvas.panels(len(which), height=2.5 if len(which) > 2 else 3.2)
    for axes, criterion in zip(panels, which, strict=True):
        check_choice("which", criterion, CRITERIA)
        for index, structure in enumerate(structures):
            rows, label = (
                table[table["model"] == structure.number],
                str(describe(structure, model.measurement)),
            )
            axes.plot(rows["classes"], rows[criterion], label=label, **series_style(index, markers=True))
        ring = {"marker": "o", "markersize": 11, "fillstyle": "none", "color": "black", "linestyle": "none"}
        axes.plot(model.fit.classes, table[criterion].iloc[model.chosen], label=str(Text("selected")), **ring)
        axes.set_xticks(sorted(set(table["classes"]))[:: 1 + table["classes"].nunique() // 16])
        axes.margins(0.06, 0.09)
        axes.locator_params(axis="y", nbins=5)
        canvas.label(axes, x=Text("Number of classes"), y=CRITERIA[criterion])
    canvas.legend()


def _room_for(canvas: Canvas, wanted: int) -> int:
    """As many panels as wanted, or as the user's axes allow."""
    return min(wanted, canvas.given or wanted)


def densities(result: ProfilesResult, canvas: Canvas, indicators: Sequence[str] | None = None) -> None:
    model, measurement, mixture = result.model, result.model.measurement, result.model.estimate.mixture
    if not measurement.continuous:
        raise InputError("Densities need a continuous indicator. Plot the profiles instead.")
    names = as_list(indicators) or measurement.continuous[: _room_for(canvas, MOST_PANELS)]
    panels = canvas.panels(
        len(names), columns=2 if len(names) in (2, 4) else 3, height=2.4 if len(names) > 3 else 3.0
    )
    for axes, name in zip(panels, names, strict=True):
        check_choice("indicators", name, measurement.continuous)
        j = measurement.continuous.index(name)
        centre, scale = measurement.centres[j], measurement.scales[j]
        means, sds = centre + scale * mixture.means[:, j], scale * np.sqrt(mixture.variances[:, j])
        if result.subjects:
            data = result.subjects.cohort.data
            _histogram(
                axes, centre + scale * data.values[j, data.observed[j]], data.weights[data.observed[j]]
            )
        x = np.sort(np.outer(sds, np.linspace(-3.2, 3.2, 81)) + means[:, None], axis=None)
        curves = (
            mixture.proportions
            * np.exp(-0.5 * ((x[:, None] - means) / sds) ** 2)
            / (sds * np.sqrt(2 * np.pi))
        )
        axes.plot(x, curves.sum(axis=1), color="0.45", linestyle="-", linewidth=0.7)
        for k, curve in enumerate(curves.T):
            axes.plot(x, curve, **series_style(k))
        axes.set_ylim(bottom=0)
        axes.locator_params(nbins=5)
        canvas.label(
            axes, x=fill(shorten(name, 80, placeholder="…") if " " in name else name, 36), y=Text("Density")
        )
    _profile_legend(model, canvas, panels[0])


def _histogram(axes: Any, values: Floats, weights: Floats) -> None:
    """Bins span whole steps of a rating scale; otherwise its values would form a comb."""
    points, counts = np.unique(values.round(9), return_counts=True)
    width = np.ptp(points) / min(30, 2 + np.sqrt(len(values)))
    common = points[counts >= max(2, 0.01 * len(values))]
    step = np.diff(common).min() if len(common) > 1 else 0.0
    width = step * max(1, round(width / step)) if step else width
    edges = np.arange(points[0] - step / 2, points[-1] + width, width)
    axes.stairs(
        *np.histogram(values, edges if len(edges) < 200 else 60, weights=weights, density=True),
        fill=True,
        color="0.87",
    )


def dendrogram(result: ProfilesResult, canvas: Canvas, standardise: bool = True) -> None:
    from scipy.cluster import hierarchy

    trees, classes = result._comparison("the dendrogram", standardise).trees, result.model.fit.classes
    methods = list(trees)[: _room_for(canvas, len(trees))]
    for axes, method in zip(canvas.panels(len(methods), height=3.2), methods, strict=True):
        tree = trees[method]
        shape = hierarchy.dendrogram(tree, BRANCHES, "lastp", no_plot=True)
        # One line with gaps, and plain texts: an artist for each link and a tick for each leaf draw slowly.
        x, y = (
            np.pad(shape[part], [(0, 0), (0, 1)], constant_values=np.nan) for part in ("icoord", "dcoord")
        )
        axes.plot(x.ravel(), y.ravel(), color="black", linestyle="-", linewidth=0.8)
        sizes = [1 if leaf <= len(tree) else int(tree[leaf - len(tree) - 1, 3]) for leaf in shape["leaves"]]
        below = {"transform": axes.get_xaxis_transform(), "rotation": 90, "ha": "center", "va": "top"}
        for place, size in enumerate(sizes):
            axes.text(5 + 10 * place, -0.015, size, fontsize=6.5, in_layout=False, **below)
        axes.set_xticks([])
        axes.xaxis.labelpad = 9 + 4 * len(str(max(sizes)))
        if 1 < classes <= len(tree):
            axes.axhline(tree[[-classes, 1 - classes], 2].mean(), **series_style(1))
        axes.set_ylim(bottom=0)
        unit = Text("Distance (SDs)") if standardise else Text("Distance (original units)")
        canvas.label(axes, x=Text("Subjects in each branch"), y=unit, title=METHOD_NAMES[method])


PLOTS: dict[str, Callable[..., None]] = {
    "profiles": profiles,
    "criteria": criteria,
    "densities": densities,
    "dendrogram": dendrogram,
}

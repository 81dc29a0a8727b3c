"""What several analyses draw alike."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cohortkit.report._canvas import COLOURS
from cohortkit.text import Text

GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.7, "linestyle": "-", "zorder": 1}
"""The style of a line that marks no effect."""


def forest(axes: Any, names: Iterable[object], limits: ArrayLike, *, ratios: bool = False) -> None:
    """Estimates with intervals, from the top down. `limits` has a row of estimate, low and high for each."""
    values = np.asarray(limits, dtype=float).T
    if ratios:
        values = np.where((values > 1e-12) & (values < 1e12), values, np.nan)
        axes.set_xscale("log")
    places = np.arange(values.shape[1])
    axes.axvline(1 if ratios else 0, **GUIDE)
    axes.plot(values[0], places, "s", color=COLOURS[0], linestyle="none")
    axes.hlines(places, values[1], values[2], color=COLOURS[0], linewidth=1.2)
    axes.set_yticks(places, [str(name) for name in names])
    axes.set_ylim(len(places) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def numbers_at_risk(axes: Any, times: ArrayLike, counts: Mapping[str, ArrayLike]) -> None:
    """A line of `counts` for each group under the time axis. A single group's name is empty."""

    def write(text: object, place: float, line: int, shift: float = 0.0, align: str = "center") -> None:
        where = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        offset = (shift, -42 - 11 * line)
        axes.annotate(str(text), (place, 0), offset, fontsize=8, ha=align, annotation_clip=False, **where)

    left = axes.get_xlim()[0]
    write(Text("At risk"), left, 0, -18, "right")
    for line, (name, numbers) in enumerate(counts.items(), start=0 if "" in counts else 1):
        write(name, left, line, -18, "right")
        for time, number in zip(np.ravel(times), np.ravel(numbers), strict=True):
            write(f"{number:,.0f}", time, line)

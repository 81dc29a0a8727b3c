"""The one figure style, and the canvas that plot functions draw on."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import cycle, islice
from math import ceil
from typing import Any

import numpy as np
from rich.cells import cell_len

from cohortkit.errors import InputError
from cohortkit.report._fonts import font_families
from cohortkit.text import Text

# From Okabe and Ito's palette, in an order that alternates dark and light for grey print.
COLOURS = ("#0072B2", "#E69F00", "#000000", "#56B4E9", "#D55E00", "#009E73", "#CC79A7", "#808080")
_DASHES = ("-", "--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)), (0, (1, 3)))
_MARKERS = "os^DvPX*h"
_PAGE_INCHES = 7.0
_MOST_VECTOR_POINTS = 2000
_LEGEND_KEY_INCHES, _LEGEND_LETTER_INCHES = 0.6, 0.056
_UNLABELLED = ("_child", "_nolegend_", "_container")

_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handlelength": 2.6,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "text.parse_math": False,  # a column called $x$ is not mathematics
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cohortkit",
}


def series_style(index: int, *, markers: bool = False) -> dict[str, Any]:
    """Keywords for the line of series `index`, which differs from the others in grey too."""
    style = {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}
    return style | ({"marker": _MARKERS[index % len(_MARKERS)]} if markers else {})


class Canvas:
    """Hands a plot function its axes: the user's, or those of a new figure of a journal's width."""

    def __init__(self, given: Any = None) -> None:
        self._given = None if given is None else list(np.ravel(given))
        self.figure: Any = None
        self._panels: list[Any] = []

    @property
    def given(self) -> int:
        """How many axes the user passed."""
        return len(self._given or ())

    def axes(self, *, width: float = 5.2, height: float = 3.4) -> Any:
        """The axes of a plot with one panel. Sizes are in inches."""
        return self.panels(1, width=width, height=height)[0]

    def panels(
        self, count: int, *, columns: int = 2, width: float | None = None, height: float = 2.8, **shared: Any
    ) -> list[Any]:
        """`count` axes in a grid. `height` is a row's; `shared` goes to ``Figure.subplots``."""
        columns = min(columns, count)
        rows = ceil(count / columns)
        if self._given is not None:
            self.figure = self._given[0].get_figure(root=True)
            if len(self._given) == 1 < count and (place := self._given[0].get_subplotspec()):
                first, *others = islice(place.subgridspec(rows, columns, wspace=0.35, hspace=0.45), count)
                self._given[0].set_subplotspec(first)
                self._given += [self._given[0].figure.add_subplot(other) for other in others]
            if len(self._given) < count:
                raise InputError(f"This plot has {count} panels, so ax needs {count} axes, or one to divide.")
            self._panels = self._given[:count]
            return self._panels
        from cohortkit.report._notebook_figure import NotebookFigure

        size = (width or (_PAGE_INCHES if columns > 1 else 5.2), height * rows)
        self.figure = NotebookFigure(figsize=size, layout="constrained")
        grid = list(self.figure.subplots(rows, columns, squeeze=False, **shared).flat)
        for spare in grid[count:]:
            spare.remove()
        self._panels = grid[:count]
        return self._panels

    def legend(
        self, axes: Any = None, *, entries: Mapping[str, Any] | None = None, columns: int = 0, **place: Any
    ) -> None:
        """A legend of the labelled artists, or of `entries`: inside `axes`, or one above all panels.

        `place` goes to ``Axes.legend``. The user's figure may have no room above, so there the first
        panel takes it.
        """
        entries = entries or _labelled(self._panels if axes is None else [axes])
        handles, labels = list(entries.values()), list(entries)
        if axes is None and not self.given:
            columns = columns or _columns_across(labels, self.figure.get_figwidth())
            self.figure.legend(handles, labels, loc="outside upper center", ncols=columns)
        else:
            host = self._panels[0] if axes is None else axes
            host.legend(
                handles, labels, ncols=(axes is not None and columns) or 1 + len(labels) // 7, **place
            )

    @staticmethod
    def label(axes: Any, *, x: Text | str = "", y: Text | str = "", title: Text | str = "") -> None:
        """Name the axes, with their units."""
        axes.set(
            **{key: str(text) for key, text in {"xlabel": x, "ylabel": y, "title": title}.items() if text}
        )


def _labelled(panels: list[Any]) -> dict[str, Any]:
    # matplotlib's own search skips every label that starts with an underscore, as a user's may.
    return {
        label: artist
        for axes in panels
        for artist in (*axes.lines, *axes.collections, *axes.patches, *axes.containers)
        if (label := artist.get_label()) and not label.startswith(_UNLABELLED)
    }


def _columns_across(labels: list[str], inches: float) -> int:
    """As few rows as the figure's width allows, evenly filled."""
    widest = max((cell_len(line) for label in labels for line in label.splitlines()), default=0)
    room = max(int(inches / (_LEGEND_KEY_INCHES + widest * _LEGEND_LETTER_INCHES)), 1)
    return ceil(len(labels) / ceil(len(labels) / room)) if labels else 1


def draw_figure(draw: Callable[[Canvas], None], given: Any = None) -> Any:
    """Run a plot function in the house style, and return its figure."""
    canvas = Canvas(given)
    with house_style():
        draw(canvas)
        for axes in canvas._given or canvas.figure.axes:
            _finish(axes)
    return canvas.figure


@contextmanager
def house_style() -> Iterator[None]:
    import matplotlib
    from cycler import cycler

    lines = cycler(color=COLOURS, linestyle=list(islice(cycle(_DASHES), len(COLOURS))))
    style: Any = _STYLE | {"font.family": font_families(), "axes.prop_cycle": lines}
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # a notebook's dark theme or tight layout must not reach a report
        matplotlib.rcParams.update(style)
        yield


def _finish(axes: Any) -> None:
    from matplotlib import ticker

    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatter):  # it writes mathematics
            low, high = sorted(axis.get_view_interval())
            if high < 5 * low:
                axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
            elif high < 500 * low:
                axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
        if isinstance(axis.get_minor_formatter(), ticker.LogFormatter):
            axis.set_minor_formatter(ticker.NullFormatter())
    for points in axes.collections:
        if len(points.get_offsets()) > _MOST_VECTOR_POINTS:
            points.set_rasterized(True)
    for line in axes.lines:
        if len(line.get_xdata()) > _MOST_VECTOR_POINTS and line.get_marker() not in ("None", "", None):
            line.set_rasterized(True)

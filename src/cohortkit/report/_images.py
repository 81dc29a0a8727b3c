"""A figure as SVG and PNG."""

import warnings
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from io import BytesIO

from cohortkit.compute import forked_map
from cohortkit.errors import CohortkitWarning, warn
from cohortkit.report._canvas import draw_figure, house_style
from cohortkit.report._document import Document, Figure
from cohortkit.report._fonts import find_new_fonts

_DPI = 300
_MISSING_GLYPH = r"Glyph \d+ .* missing from"


@dataclass(frozen=True)
class Image:
    """`png` is None where it was not asked for, or would have had boxes for characters."""

    svg: bytes
    png: bytes | None
    inches: float


Images = dict[Figure, Image]


def render_figures(document: Document, *, png: bool) -> Images:
    images = _render_all(list(document.blocks(Figure)), png)
    if png and any(image.png is None for image in images.values()) and find_new_fonts():
        images = _render_all(list(images), png)
    if png and (lacking := [figure.name for figure, image in images.items() if image.png is None]):
        warn(
            f"No installed font can draw the figures {', '.join(lacking)}, so they are SVG only. "
            "Install Noto Sans CJK SC (on Debian and Ubuntu, fonts-noto-cjk) to get them as PNG and in Word.",
            CohortkitWarning,
        )
    return images


def _render_all(figures: list[Figure], png: bool) -> Images:
    if figures:
        import_module("matplotlib.figure")  # once, rather than on each core
    return dict(zip(figures, forked_map(partial(_render, png=png), figures), strict=True))


def _render(figure: Figure, png: bool) -> Image:
    vector, raster = BytesIO(), BytesIO()
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING_GLYPH)
        drawn = draw_figure(figure.draw)
        # Laid out once here, rather than by an extra drawing before each format.
        drawn.get_layout_engine().execute(drawn)
        drawn.set_layout_engine(None)
        drawn.savefig(vector, format="svg", dpi=_DPI, metadata={"Date": None, "Creator": None})
        if png:
            warnings.filterwarnings("error", _MISSING_GLYPH)
            try:
                drawn.savefig(raster, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
            except UserWarning:
                png = False
    return Image(vector.getvalue(), raster.getvalue() if png else None, drawn.get_figwidth())

"""The installed fonts that figures use. matplotlib brings none for Chinese."""

from contextlib import suppress
from functools import cache

_LATIN = ("Arial", "Liberation Sans")
_CHINESE = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "SimHei",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Noto Sans CJK JP",
    "Arial Unicode MS",
    "Droid Sans Fallback",
)


@cache
def font_families() -> list[str]:
    """Families in the order in which to look for a glyph."""
    return [*_installed(_LATIN)[:1], "DejaVu Sans", *_installed(_CHINESE)[:1], "sans-serif"]


def find_new_fonts() -> bool:
    """Look for fonts installed since matplotlib listed them, and say whether that changed our choice."""
    from matplotlib import font_manager

    before = font_families()
    for path in set(font_manager.findSystemFonts()) - {
        font.fname for font in font_manager.fontManager.ttflist
    }:
        with suppress(OSError, RuntimeError):  # bitmap fonts
            font_manager.fontManager.addfont(path)
    font_families.cache_clear()
    return font_families() != before


def _installed(families: tuple[str, ...]) -> list[str]:
    from matplotlib.font_manager import fontManager

    names = set(fontManager.get_font_names())
    return [family for family in families if family in names]

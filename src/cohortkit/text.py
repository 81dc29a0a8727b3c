"""Sentences that are worded in English and shown in the reader's language."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal, get_args

from cohortkit.errors import check_choice

Language = Literal["en", "zh"]

_language: ContextVar[Language] = ContextVar("language", default="en")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Text:
    """An English template and its values; ``str`` renders it in the current language.

    The template is always a literal, because it is the key in ``locales/``. Fields take the usual format
    specifications and two more: ``p {value:p}`` gives "p = 0.03" or "p < 0.001", and ``{n:|row|rows}`` gives
    "1 row" or "3 rows". A value may be another `Text`, or a list, which is joined with commas or, by
    ``{sentences:prose}``, into a paragraph.
    """

    __slots__ = ("template", "values")

    def __init__(self, template: str, /, **values: Any) -> None:
        self.template = template
        self.values = values

    def __str__(self) -> str:
        return _Fields().vformat(
            catalogue(_language.get()).get(self.template, self.template), (), self.values
        )

    def __repr__(self) -> str:
        return f"Text({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self.template)


class _Fields(Formatter):
    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, str]:
        # No attribute access: templates also come from saved models.
        return kwargs[field_name], field_name

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "prose":
            return str(Text(" ")).join(map(str, value))
        if isinstance(value, list | tuple):
            return str(Text(", ")).join(self.format_field(item, format_spec) for item in value)
        if isinstance(value, Text):
            return str(value)
        if format_spec == "p":
            return "< 0.001" if value < 0.001 else f"= {value:.3f}"
        if format_spec.startswith("|"):
            _, one, many = format_spec.split("|")
            return f"{value:,.12g} {one if value == 1 else many}"
        text = format(value, format_spec)
        # Three digits of 1,312 days are 1310, not 1.31e+03.
        return f"{float(text):.0f}" if format_spec.endswith("g") and "e+0" in text else text


def shown(text: object) -> str:
    """Text with its control characters spelt out: a terminal would obey them, and XML forbids them."""
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], str(text))


@cache
def catalogue(language: Language) -> dict[str, str]:
    """Every translation into `language`, by its English template."""
    entries: dict[str, str] = {}
    for path in sorted((Path(__file__).parent / "locales" / language).glob("*.toml")):
        entries |= tomllib.loads(path.read_text(encoding="utf-8"))
    return entries


def current_language() -> Language:
    return _language.get()


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """Render every `Text` in `language` inside the block."""
    check_choice("language", language, get_args(Language))
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)

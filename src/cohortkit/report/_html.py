"""A document as one self-contained page, or as a fragment for a notebook."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from typing import Any

from cohortkit.report._captions import numbering
from cohortkit.report._document import Document
from cohortkit.report._images import Images, render_figures
from cohortkit.report._panels import panels
from cohortkit.text import Text, current_language, shown


def as_page(document: Document, images: Images) -> str:
    return _render("page.html", document=document, images=images, labels=numbering(document))


def as_fragment(document: Document) -> str:
    return _render("body.html", document=document, images=render_figures(document, png=False), labels={})


def index_page(title: Text, introduction: Text, entries: Sequence[tuple[str, Text, Text, str]]) -> str:
    """A page of links. Each entry is a relative address, a heading, a sentence and a command."""
    return _render("index.html", document=Document(title, []), introduction=introduction, entries=entries)


def _render(template: str, **values: object) -> str:
    return str(_environment().get_template(template).render(language=current_language(), **values))


def _heading(text: str) -> list[str]:
    """A column's name, and the bracket that ends it, which should stay on one line."""
    return re.split(r"(?<= )(?=\([^()]{1,14}\)$)", text)


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader

    environment = Environment(
        loader=PackageLoader("cohortkit.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "base64": lambda data: b64encode(data).decode(),
        "heading": _heading,
        "kind": lambda block: type(block).__name__,
        "panels": panels,
        "shown": shown,
    }
    return environment

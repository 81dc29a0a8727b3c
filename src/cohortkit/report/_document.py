"""What a report is made of. A `Text` is translated; a plain string is the user's and is shown as typed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TypeVar

import pandas as pd

from cohortkit.report._canvas import Canvas
from cohortkit.text import Language, Text, speaking


@dataclass(frozen=True, eq=False)
class Table:
    """A table of raw values: numbers, the user's strings and `Text`.

    The standard columns (`term`, `estimate`, `std_error`, `p_value`, `n`, `aic`, ...) need no header.
    Given a `confidence`, each `conf_low` and `conf_high` (or `X_low` and `X_high`) joins its `estimate`
    (or `X`) in one cell. `formats` holds format specifications by column, such as ``".1%"`` or ``"p"``.
    A table too wide for a page is cut into panels, each of which repeats the first `keys` columns.
    """

    name: str
    caption: Text
    frame: pd.DataFrame
    headers: Mapping[str, Text | str] = field(default_factory=dict)
    formats: Mapping[str, str] = field(default_factory=dict)
    confidence: float | None = None
    note: Text | None = None
    keys: int = 1


@dataclass(frozen=True, eq=False)
class Figure:
    """A figure, drawn only when it is rendered. `name` is its file's."""

    name: str
    caption: Text
    draw: Callable[[Canvas], None]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text | str]
    numbered: bool = False


Block = Text | Bullets | Table | Figure
Kind = TypeVar("Kind", Table, Figure)


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. A section without blocks is not shown."""

    title: Text
    blocks: Sequence[Block]


@dataclass(frozen=True, repr=False)
class Document:
    """A report, such as a study's or a comparison's. It prints its paragraphs and tables."""

    title: Text
    sections: Sequence[Section]
    subtitle: Text | str = ""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table's values, by name."""
        from cohortkit.report._cells import plain_frame

        return {table.name: plain_frame(table.frame) for table in self.blocks(Table)}

    def blocks(self, kind: type[Kind]) -> Iterator[Kind]:
        return (block for section in self.sections for block in section.blocks if isinstance(block, kind))

    def report(self, path: str | PathLike[str], *, language: Language = "en") -> None:
        """Write ``.html`` or ``.docx``; or the tables alone as ``.xlsx`` or ``.tex``."""
        from cohortkit.report._files import write_file

        with speaking(language):
            write_file(self, Path(path))

    def __repr__(self) -> str:
        from cohortkit.report._terminal import as_plain_text

        return as_plain_text(self)

    def _repr_html_(self) -> str:
        from cohortkit.report._html import as_fragment

        return as_fragment(self)

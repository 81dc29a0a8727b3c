"""The result that prints, plots and reports, and the order that every analysis's report keeps."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from os import PathLike
from typing import Any, ClassVar, TypeVar

import pandas as pd

import cohortkit
from cohortkit.errors import InputError, check_choice
from cohortkit.report._canvas import draw_figure
from cohortkit.report._document import Block, Bullets, Document, Figure, Section, Table
from cohortkit.results import Result
from cohortkit.text import Language, Text, speaking

Model = TypeVar("Model")
Subjects = TypeVar("Subjects")


@dataclass(frozen=True, kw_only=True)
class Content:
    """An analysis's part of its report. A loaded result leaves out what needs subjects.

    `findings` are plain sentences, `participants` follow the account of rows (`baseline_table` belongs
    there), and `methods` are the sentences of one paragraph, written from the settings that were used.
    """

    findings: Sequence[Text]
    participants: Sequence[Block] = ()
    estimates: Sequence[Block]
    figures: Sequence[Figure]
    diagnostics: Sequence[Block]
    assumptions: Sequence[Text]
    methods: Sequence[Text]
    references: Sequence[str]


class Reported(Result[Model, Subjects]):
    """A result that can present itself."""

    title: Text
    plots: ClassVar[Mapping[str, Callable[..., None]]]
    """``draw(result, canvas, **options)`` by kind; the first is the default."""

    @abstractmethod
    def _summary(self) -> Sequence[Block]:
        """The few lines and tables that are printed. They are cheap to compute."""

    @abstractmethod
    def _content(self) -> Content: ...

    def _subtitle(self) -> Text | str:
        return str(self.settings.get("formula", ""))

    def plot(
        self, kind: str | None = None, *, ax: Any = None, language: Language = "en", **options: Any
    ) -> Any:
        """Draw one of `plots` and return its matplotlib figure. `ax` is divided among its panels."""
        kind = next(iter(self.plots)) if kind is None else kind
        check_choice("kind", kind, self.plots)
        known = list(signature(self.plots[kind]).parameters)[2:]
        if unknown := sorted(options.keys() - known):
            takes = ", ".join([*known, "ax", "language"])
            raise InputError(f"The {kind} plot has no option {unknown[0]}. It takes {takes}.")
        with speaking(language):
            return draw_figure(partial(self.plots[kind], self, **options), ax)

    def report(self, path: str | PathLike[str], *, language: Language = "en") -> None:
        """Write the report as ``.html`` or ``.docx``; or its tables alone as ``.xlsx`` or ``.tex``."""
        with speaking(language):
            self.document().report(path, language=language)

    def summary(self, *, warnings: bool = True) -> Document:
        """What printing the result shows."""
        notes = list(self.record.notes)
        if warnings:
            notes += [Text("Warning: {text}", text=text) for text in self.record.warnings]
        blocks = [self._account_of_rows(), *self._summary(), Bullets(notes)]
        return Document(self.title, [Section(self.title, blocks)], self._subtitle())

    def document(self) -> Document:
        """The full report, ready to render."""
        content = self._content()
        software = Text("The analysis used cohortkit {version}.", version=cohortkit.__version__)
        sections = [
            Section(Text("Findings"), [Bullets(content.findings)]),
            Section(Text("Cautions"), [Bullets(self.record.warnings)] if self.record.warnings else []),
            Section(Text("Who was analysed"), [*self._participants(), *content.participants]),
            Section(Text("Estimates"), content.estimates),
            Section(Text("Figures"), content.figures),
            Section(Text("Diagnostics"), content.diagnostics),
            Section(Text("Assumptions"), [Bullets(content.assumptions)]),
            Section(Text("Methods"), [Text("{sentences:prose}", sentences=[*content.methods, software])]),
            Section(Text("References"), [Bullets(content.references, numbered=True)]),
        ]
        return Document(self.title, sections, self._subtitle())

    def figure(self, kind: str, caption: Text, *, name: str = "", **options: Any) -> Figure:
        """One of `plots` as a block of a report."""
        return Figure(name or kind, caption, partial(self.plots[kind], self, **options))

    def _account_of_rows(self) -> Text:
        rows = self.rows
        if not rows.left_out:
            return Text("Rows: {read:,} read, all used.", read=rows.read)
        return Text(
            "Rows: {read:,} read, {used:,} used, {dropped:,} left out ({reasons}).",
            read=rows.read,
            used=rows.used,
            dropped=rows.read - rows.used,
            reasons=[
                Text("{reason}: {count:,}", reason=reason, count=count) for reason, count in rows.left_out
            ],
        )

    def _participants(self) -> list[Block]:
        rows = self.rows
        if not rows.left_out:
            return [self._account_of_rows(), Bullets(self.record.notes)]
        steps = [
            (Text("Read"), rows.read),
            *((Text("Left out: {reason}", reason=reason), count) for reason, count in rows.left_out),
            (Text("Analysed"), rows.used),
        ]
        frame = pd.DataFrame(steps, columns=["rows", "n"])
        table = Table("rows", Text("Rows read, left out and analysed."), frame, {"rows": Text("Rows")})
        return [table, Bullets(self.record.notes)]

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

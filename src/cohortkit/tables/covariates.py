"""A formula's right side on one table: which rows are blank, and then the design of the rows used."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortkit.compute import Bools
from cohortkit.errors import InputError
from cohortkit.tables._dates import holds_dates
from cohortkit.tables._expressions import Evaluator
from cohortkit.tables._rank import check_independent
from cohortkit.tables._source import listed, quoted, value_labels
from cohortkit.tables._syntax import Node
from cohortkit.tables._terms import Product
from cohortkit.tables.columns import as_text, is_categorical
from cohortkit.tables.design import Arrays, Design, Part, Smooth, Term, Variable, blank_rows
from cohortkit.tables.limits import MAX_DESIGN_COLUMNS, check_limit

_FACTOR_CALLS = ("C", "factor", "as.factor")
# The calls that wrap one expression, each with the name of its second argument, if it has one.
_WRAPPERS = dict.fromkeys(_FACTOR_CALLS, "ref") | {"center": "", "scale": "", "poly": "degree", "ns": "df"}
_SMOOTH_CALLS = ("vc", "s")
_HIGHEST_DEGREE = 10


class Covariates:
    """The terms of a formula, read from a table.

    Attributes
    ----------
    blanks
        For each column that the terms read, the mask of its blank rows.
    """

    def __init__(self, terms: Sequence[Product], frame: pd.DataFrame) -> None:
        self._evaluator = Evaluator(frame)
        self._smooths = [term[0] for term in terms if len(term) == 1 and _is_smooth(term[0])]
        self._terms = [term for term in terms if len(term) > 1 or not _is_smooth(term[0])]
        nodes = [node for term in self._terms for node in term]
        nodes += [node for smooth in self._smooths for node in _smooth_arguments(smooth) if node]
        self._is_factor = {node: self._read(node) for node in dict.fromkeys(nodes)}
        names = dict.fromkeys(name for node in nodes for name in _subject(node).names())
        self.blanks: dict[str, Bools] = {name: blank_rows(self._evaluator, name) for name in names}

    def fit(self, used: Bools | None = None) -> tuple[Design, Arrays]:
        """Fix the levels and scales on the ``used`` rows, and give the design with its values in them.

        By default the rows with no blank are used. Constant and collinear columns are refused.
        """
        if used is None:
            used = np.ones(len(self._evaluator.frame), dtype=bool)
            for blank in self.blanks.values():
                used &= ~blank
        if not used.any():
            empty = [name for name, blank in self.blanks.items() if blank.all()]
            cause = f"{listed(empty)} is blank throughout" if empty else "each has a blank"
            raise InputError(f"No row can be used: {cause}.")
        parts = {node: self._part(node, used) for node in self._is_factor}
        design = Design(
            tuple(self._variable(name, used) for name in self.blanks),
            _coded_terms([[parts[node] for node in term] for term in self._terms]),
            tuple(smooth for node in self._smooths for smooth in _smooths(node, parts)),
        )
        arrays = design.assemble(self._evaluator, None if used.all() else used)
        check_independent(arrays.matrix, design.columns)
        return design, arrays

    def _read(self, node: Node) -> bool:
        """Evaluate one part of a term, and say whether it is a factor."""
        if _is_smooth(node):
            raise InputError(f"{node.written()} cannot be part of an interaction, or of another smooth.")
        subject = _subject(node)
        if node.kind == "call" and node.text in _FACTOR_CALLS:
            self._evaluator.factor(subject, as_typed=True)
            return True
        if node.kind == "name" and self._holds_categories(node.text):
            self._evaluator.factor(node)
            return True
        try:
            self._evaluator.numbers(subject)
        except InputError as error:
            if node.kind != "name" or self._evaluator.frame[node.text].nunique() > 12:
                raise
            raise InputError(f"{error} If the values are categories, write C({node.text}).") from None
        return False

    def _holds_categories(self, name: str) -> bool:
        frame, series = self._evaluator.frame, self._evaluator.series(name)
        if series.dtype.kind in "fiub" and not value_labels(frame, name):
            return False
        return not holds_dates(series) and is_categorical(frame, name)

    def _variable(self, name: str, used: Bools) -> Variable:
        if name in self._evaluator.factors:
            return Variable(name, "factor", self._levels(Node("name", name), used, self._reference_of(name)))
        return Variable(name, "date" if self._evaluator.quantities[name].is_date else "number")

    def _reference_of(self, name: str) -> Node | None:
        calls = (node for node, is_factor in self._is_factor.items() if is_factor and node.kind == "call")
        return next((_reference(call) for call in calls if _subject(call).text == name), None)

    def _levels(self, subject: Node, used: Bools, reference: Node | None) -> tuple[str, ...]:
        """A factor's levels in the rows used, with the reference first."""
        levels = self._evaluator.factor(subject).within(used).levels
        if reference is None:
            return levels
        wanted = as_text(float(reference.text)) if reference.kind == "number" else reference.text
        codes = self._evaluator.codes_of(subject.text, levels)
        first = dict(zip(codes, levels, strict=False)).get(wanted, wanted)
        if first not in levels:
            raise InputError(
                f"The reference level {quoted(wanted)} is not in {quoted(subject.written())}, "
                f"which holds {listed(levels)}."
            )
        return (first, *(level for level in levels if level != first))

    def _part(self, node: Node, used: Bools) -> Part:
        subject = _subject(node)
        label, source = subject.written(), subject.written(ticks=True)
        if self._is_factor[node]:
            levels = self._levels(subject, used, _reference(node))
            self._check_levels(label, levels, int(used.sum()))
            return Part(label, source, "factor", (), levels, self._evaluator.codes_of(subject.text, levels))
        if subject is node:
            return Part(label, source)
        if node.text == "poly":
            return Part(label, source, "poly", tuple(map(float, range(1, _degree(node) + 1))))
        values = self._evaluator.numbers(subject)[used]
        if node.text == "ns":
            knots = np.unique(np.quantile(values, np.linspace(0, 1, _degree(node) + 1)))
            if len(knots) <= _degree(node):
                raise InputError(f"{quoted(label)} has too few distinct values for {node.written()}.")
            return Part(f"ns({label})", source, "spline", tuple(knots.tolist()))
        scale = float(values.std(ddof=1)) if node.text == "scale" and np.ptp(values) > 0 else 1.0
        return Part(node.written(), source, "scaled", (float(values.mean()), scale))

    @staticmethod
    def _check_levels(label: str, levels: tuple[str, ...], n: int) -> None:
        if len(levels) < 2:
            raise InputError(
                f"{quoted(label)} is constant in the rows used (always {listed(levels)}), so it has no "
                "effect to estimate. Leave it out."
            )
        if len(levels) > max(n / 2, 10):
            raise InputError(
                f"{quoted(label)} has {len(levels)} levels in {n} rows, too many for a factor. "
                "If it identifies people, leave it out or give it as the cluster."
            )


def _is_smooth(node: Node) -> bool:
    return node.kind == "call" and node.text in _SMOOTH_CALLS


def _subject(node: Node) -> Node:
    """The expression inside a wrapper such as C() or scale(); any other node is its own subject."""
    if node.kind != "call" or node.text not in _WRAPPERS:
        return node
    plain, keywords = node.split_arguments()
    option = _WRAPPERS[node.text]
    if not plain or not set(keywords) <= {option} or len(node.arguments) > 1 + bool(option):
        raise InputError(
            f"{quoted(node.written())} has arguments that it does not take. "
            'Write C(x), C(x, ref="level"), scale(x), center(x), poly(x, 2) or ns(x, 3).'
        )
    return plain[0]


def _second_argument(node: Node) -> Node | None:
    plain, keywords = node.split_arguments()
    return next(iter([*plain[1:], *keywords.values()]), None)


def _reference(node: Node) -> Node | None:
    reference = _second_argument(node)
    return Node("string", reference.written()) if reference and reference.arguments else reference


def _degree(node: Node) -> int:
    degree = _second_argument(node)
    if degree is None or not degree.text.isdecimal() or not 1 <= int(degree.text) <= _HIGHEST_DEGREE:
        raise InputError(f"{quoted(node.written())} needs a second argument from 1 to {_HIGHEST_DEGREE}.")
    return int(degree.text)


def _smooth_arguments(node: Node) -> tuple[Node | None, Node]:
    """The x, if any, and the u of a smooth."""
    plain, keywords = node.split_arguments()
    arguments = [*plain, *keywords.values()]
    if node.text == "s" and len(plain) == len(arguments) == 1:
        return None, plain[0]
    if node.text == "vc" and len(arguments) == 2 and set(keywords) <= {"by"}:
        return arguments[0], arguments[1]
    raise InputError(f"{quoted(node.written())} must be written vc(x, by=u) or s(u).")


def _smooths(node: Node, parts: dict[Node, Part]) -> list[Smooth]:
    x, by = _smooth_arguments(node)
    by_part = parts[by]
    if by_part.kind not in ("number", "scaled"):
        raise InputError(
            f"In {node.written()}, {quoted(by.written())} must be one column of numbers. "
            "For an effect that differs between groups, write an interaction: x * group."
        )
    if x is None:
        return [Smooth(node.written(), None, by_part.label, None, by_part)]
    return [
        Smooth(f"vc({name}, by={by_part.label})", name, by_part.label, parts[x], by_part, column)
        for column, name in enumerate(parts[x].names())
    ]


def _coded_terms(products: list[list[Part]]) -> tuple[Term, ...]:
    """Give each term its columns. A factor loses its first level where earlier terms already cover it."""
    terms: list[Term] = []
    start = 0
    for index, parts in enumerate(products):
        coded = tuple(
            replace(part, first=0)
            if part.kind == "factor" and not _covered(set(parts) - {part}, products[:index])
            else part
            for part in parts
        )
        # With a column for every cell of its factors, a term sums to its numbers, or to the intercept.
        firsts = {part.first for part in coded if part.kind == "factor"}
        numeric = {part for part in parts if part.kind != "factor"}
        is_single = all(len(part.names()) == 1 for part in numeric)
        has_spare = firsts == {0} and is_single and _covered(numeric, products[:index])
        width = math.prod(len(part.names()) for part in coded) - has_spare
        check_limit("The formula", start + width, "columns", MAX_DESIGN_COLUMNS, "Use fewer terms or levels.")
        terms.append(Term(":".join(part.label for part in coded), coded, start, start + width))
        start += width
    return tuple(terms)


def _covered(margin: set[Part], earlier: list[list[Part]]) -> bool:
    """Whether the product of ``margin`` lies in the span of the intercept or of an earlier term."""
    return not margin or any(
        margin <= set(parts) and all(part.kind == "factor" for part in set(parts) - margin)
        for parts in earlier
    )

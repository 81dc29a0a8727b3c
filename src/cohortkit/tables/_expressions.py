"""Arithmetic on columns, from a fixed list of operations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats
from cohortkit.errors import InputError
from cohortkit.tables._cells import DASHES
from cohortkit.tables._dates import compact_days, days, holds_compact_dates, holds_dates
from cohortkit.tables._source import find_column, listed, name_rows, quoted, value_labels
from cohortkit.tables._syntax import COMPARISONS, Node
from cohortkit.tables.columns import Categories, as_text, categories, series_numbers

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "pmax": np.maximum,
    "pmin": np.minimum,
    "sqrt": np.sqrt,
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}


@dataclass(frozen=True)
class Quantity:
    """Numbers, or dates as days since 1970."""

    values: Floats
    is_date: bool = False


@dataclass
class Evaluator:
    """Evaluates expressions on a frame, reading each column once.

    ``fixed`` gives columns one value for every row. ``known_levels`` holds a fitted model's levels.
    """

    frame: pd.DataFrame
    fixed: Mapping[str, object] = field(default_factory=dict)
    known_levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    quantities: dict[str, Quantity] = field(default_factory=dict)
    factors: dict[str, Categories] = field(default_factory=dict)
    _series: dict[str, pd.Series] = field(default_factory=dict)

    def series(self, name: str) -> pd.Series:
        """A column as the frame holds it. Taking one out is a large part of a small fit's time."""
        if name not in self._series:
            self._series[name] = self.frame[name]
        return self._series[name]

    def column(self, name: str) -> Quantity:
        """A column of numbers or dates."""
        if name not in self.quantities:
            if name in self.fixed:
                value = self.fixed[name]
                source = pd.DataFrame({name: [value]})
                single = Evaluator(source).column(name)
                self.quantities[name] = Quantity(np.full(len(self.frame), single.values[0]), single.is_date)
            else:
                found = find_column(self.frame, name)
                series = self.series(found)
                is_date = holds_dates(series)
                values = days(self.frame, found) if is_date else series_numbers(self.frame, found, series)
                self.quantities[name] = Quantity(values, is_date)
        return self.quantities[name]

    def factor(self, node: Node, *, as_typed: bool = False) -> Categories:
        """A column, or the result of an expression, as categories."""
        if node.kind != "name":
            label = node.written()
            return categories(pd.DataFrame({label: self.numbers(node)}), label)
        name = node.text
        if name not in self.factors:
            if name in self.fixed:
                everyone = np.zeros(len(self.frame), dtype=np.int64)
                self.factors[name] = Categories(everyone, (as_text(self.fixed[name]),))
            else:
                self.factors[name] = categories(self.frame, name, as_typed=as_typed)
        return self.factors[name]

    def numbers(self, node: Node) -> Floats:
        """An expression's value in every row, with NaN where one of its columns is blank."""
        return self.quantity(node).values

    def quantity(self, node: Node) -> Quantity:
        """As ``numbers``, and whether the values are dates."""
        match node.kind:
            case "name":
                return self.column(node.text)
            case "number" if np.isfinite(float(node.text)):
                return Quantity(np.full(len(self.frame), float(node.text)))
            case "group":
                return self.quantity(node.arguments[0])
            case "prefix":
                signs = {"-": np.negative, "+": np.positive, "!": np.logical_not}
                return Quantity(self._apply(node, signs[node.text], self.numbers(node.arguments[0])))
            case "call":
                return self._call(node)
            case "chain" if all(sign in _OPERATORS for sign in node.signs):
                return self._chain(node)
        raise InputError(f"{quoted(node.written())} cannot stand where the formula needs a number.")

    def _call(self, node: Node) -> Quantity:
        if node.text not in _FUNCTIONS:
            raise InputError(
                f"The formula has {quoted(node.written())}, but {quoted(node.text)} is not one of the "
                f"functions that can stand there: {', '.join(_FUNCTIONS)}."
            )
        picks_one = node.text in ("pmin", "pmax")
        if len(node.arguments) != 1 + picks_one:
            raise InputError(f"{node.text}() takes {'two arguments' if picks_one else 'one argument'}.")
        operands = [self.quantity(argument) for argument in node.arguments]
        is_date = operands[0].is_date
        if any(operand.is_date != (is_date and (picks_one or node.text == "I")) for operand in operands):
            raise _misused_date(node)
        values = self._apply(node, _FUNCTIONS[node.text], *(operand.values for operand in operands))
        return Quantity(values, is_date)

    def _chain(self, node: Node) -> Quantity:
        if node.signs[0] in COMPARISONS and len(node.signs) > 1:
            raise InputError(f"Write {quoted(node.written())} as two comparisons joined by &.")
        if node.signs[0] in ("==", "!=") and node.arguments[1].kind == "string":
            return Quantity(self._has_level(node))
        left = self.quantity(node.arguments[0])
        for sign, argument in zip(node.signs, node.arguments[1:], strict=True):
            right = self.quantity(argument)
            if sign == "-" and holds_compact_dates(left.values) and holds_compact_dates(right.values):
                left, right = (self._as_dates(node, side) for side in (left, right))
            dates = left.is_date + right.is_date
            if dates and not (sign == "+" if dates == 1 else sign in ("-", *COMPARISONS)):
                raise _misused_date(node)
            left = Quantity(self._apply(node, _OPERATORS[sign], left.values, right.values), dates == 1)
        return left

    def _as_dates(self, node: Node, compact: Quantity) -> Quantity:
        values = compact_days(compact.values)
        if (impossible := np.isnan(values) & ~np.isnan(compact.values)).any():
            raise InputError(
                f"{node.written()} subtracts dates written like 20240131, but "
                f"{as_text(compact.values[impossible][0])} in {name_rows(self.frame, impossible)} is not one."
            )
        return Quantity(values, is_date=True)

    def _has_level(self, node: Node) -> Floats:
        subject, level = node.arguments[0], node.arguments[1].text
        column = self.factor(subject, as_typed=subject.text in self.known_levels)
        if subject.text in self.known_levels:
            column = self.in_levels(subject, column, self.known_levels[subject.text])
        elif level not in column.levels:
            raise InputError(
                f"{quoted(subject.written())} never holds {quoted(level)}. It holds {listed(column.levels)}."
            )
        return column.spread([(name == level) == (node.signs[0] == "==") for name in column.levels])

    def in_levels(
        self, node: Node, column: Categories, levels: tuple[str, ...], codes: tuple[str, ...] = ()
    ) -> Categories:
        """Categories numbered as a fitted model's ``levels``, or their ``codes``. Any other is refused."""
        position = dict.fromkeys(DASHES, -1)
        position |= {level: index for names in (codes, levels) for index, level in enumerate(names)}
        for level in column.levels:
            if level not in position:
                raise InputError(
                    f"{quoted(node.written())} is {quoted(level)} in "
                    f"{name_rows(self.frame, column.rows_with(level))}, a level that the model has not seen. "
                    f"It knows {listed(levels)}."
                )
        return Categories(np.array([*(position[level] for level in column.levels), -1])[column.codes], levels)

    def _apply(self, node: Node, operation: Callable[..., Any], *operands: Floats) -> Floats:
        """Apply an operation. Blanks stay blank, and nothing else may turn blank or infinite."""
        with np.errstate(all="ignore"):
            values: Floats = operation(*operands).astype(float, copy=False)
        for operand in operands:
            np.copyto(values, np.nan, where=np.isnan(operand))
        if not np.isfinite(values).all():
            undefined: Bools = np.isnan(values) & ~np.isnan(operands).any(axis=0)
            undefined |= np.isinf(values) & np.isfinite(operands).all(axis=0)
            if undefined.any():
                raise self._undefined(node, undefined, operands[-1])
        return values

    def _undefined(self, node: Node, rows: Bools, operand: Floats) -> InputError:
        message = (
            f"{node.written()} has no finite value in {name_rows(self.frame, rows)}, where "
            f"{node.arguments[-1].written()} is {operand[rows][0]:g}."
        )
        if node.text.startswith("log"):
            message += (
                f" Correct the data, or add an offset: {node.text}({node.arguments[0].written()} + 0.5)."
            )
        return InputError(message)

    def codes_of(self, name: str, levels: tuple[str, ...]) -> tuple[str, ...]:
        """The codes behind a labelled column's levels; empty if it has no labels."""
        codes = {label.strip(): as_text(code) for code, label in value_labels(self.frame, name).items()}
        return tuple(codes.get(level, level) for level in levels) if codes else ()


def _misused_date(node: Node) -> InputError:
    return InputError(
        f"{quoted(node.written())} treats a date as a number. Subtract one date from another to get days, "
        "as in end - start, and check that both columns are written as dates."
    )

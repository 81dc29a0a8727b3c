"""A fitted right side: plain data that builds the same columns from any table.

These classes are stored in saved models, so their fields are part of the file format.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats
from cohortkit.compute.splines import natural_basis
from cohortkit.errors import InputError
from cohortkit.tables._expressions import Evaluator
from cohortkit.tables._source import listed, quoted
from cohortkit.tables._syntax import parse
from cohortkit.tables.columns import refuse_infinite
from cohortkit.tables.limits import MAX_DESIGN_CELLS, check_limit

# Columns are turned into rows a block at a time, so that the block stays in the processor's cache.
_BLOCK_CELLS = 32_768


@dataclass(frozen=True)
class Variable:
    """A column that the formula reads. ``kind`` is number, date or factor; a factor has ``levels``."""

    name: str
    kind: str
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Part:
    """One of the things that a term multiplies: the expression ``source``, and how it becomes columns.

    ``kind`` is number; scaled, whose ``constants`` are the centre and the scale; poly, with the powers;
    spline, with the knots; or factor, which has a column for each of ``levels`` from position ``first``
    on. A factor's ``codes`` are the numbers behind labelled levels.
    """

    label: str
    source: str
    kind: str = "number"
    constants: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    first: int = 1

    def names(self) -> list[str]:
        """The names of the part's columns."""
        if self.kind == "factor":
            return [f"{self.label}[{level}]" for level in self.levels[self.first :]]
        if self.kind == "poly":
            return [self.label + (f"^{power:g}" if power != 1 else "") for power in self.constants]
        if self.kind == "spline":
            return [f"{self.label}[{piece}]" for piece in range(1, len(self.constants))]
        return [self.label]


@dataclass(frozen=True)
class Term:
    """A term of the formula. Its columns in the design matrix are ``start:stop``."""

    label: str
    parts: tuple[Part, ...]
    start: int
    stop: int

    def names(self) -> list[str]:
        """The names of the term's columns."""
        products = [":".join(names) for names in itertools.product(*(part.names() for part in self.parts))]
        return products[len(products) - (self.stop - self.start) :]


@dataclass(frozen=True)
class Smooth:
    """``vc(x, by=u)``, or ``s(u)`` where ``x`` is None. ``x`` and ``by`` are names to show.

    A factor x gives one smooth for each level after its first; ``column`` says which this is.
    """

    label: str
    x: str | None
    by: str
    x_part: Part | None
    by_part: Part
    column: int = 0


@dataclass(frozen=True)
class Arrays:
    """A design's values: the matrix, with no intercept, and each smooth's ``(x, u)``."""

    matrix: Floats
    smooths: tuple[tuple[Floats | None, Floats], ...]


@dataclass(frozen=True)
class Design:
    """The columns that a formula's right side gave when a model was fitted."""

    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    smooths: tuple[Smooth, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the matrix's columns."""
        return tuple(name for term in self.terms for name in term.names())

    def build(self, frame: pd.DataFrame, fixed: Mapping[str, object] | None = None) -> Arrays:
        """The same columns for each row of another table, with NaN where a variable is blank.

        ``fixed`` gives variables one value for everybody. A level that the fit never saw is refused.
        """
        names = [variable.name for variable in self.variables]
        if strangers := [name for name in fixed or {} if name not in names]:
            raise InputError(f"The model has no variable {quoted(strangers[0])}. It has {listed(names)}.")
        levels = {variable.name: variable.levels for variable in self.variables if variable.levels}
        evaluator = Evaluator(frame, fixed or {}, levels)
        arrays = self.assemble(evaluator, None)
        for variable in self.variables:
            quantity = evaluator.quantities.get(variable.name)
            if quantity is None or variable.name in (fixed or {}):
                continue
            if quantity.is_date != (variable.kind == "date") and not np.isnan(quantity.values).all():
                held = "dates" if variable.kind == "date" else "numbers"
                raise InputError(f"Column {quoted(variable.name)} must hold {held}, as it did in the fit.")
            blank_rows(evaluator, variable.name)
        return arrays

    def assemble(self, evaluator: Evaluator, used: Bools | None) -> Arrays:
        """The design's values in the ``used`` rows of the evaluator's frame, or in all."""
        n, width = len(evaluator.frame), self.terms[-1].stop if self.terms else 0
        check_limit("The design matrix", n * width, "cells", MAX_DESIGN_CELLS, "Use fewer terms or levels.")
        columns = [column for term in self.terms for column in _term_columns(term, evaluator, used)]
        rows = np.ones(n, dtype=bool) if used is None else used
        smooths = tuple(
            (
                _part_columns(smooth.x_part, evaluator, used)[smooth.column][rows] if smooth.x_part else None,
                _part_columns(smooth.by_part, evaluator, used)[0][rows],
            )
            for smooth in self.smooths
        )
        return Arrays(stack_columns(columns, n, used), smooths)


def blank_rows(evaluator: Evaluator, name: str) -> Bools:
    """Where a column that has been read is blank. A covariate that is infinite is refused."""
    if name not in evaluator.quantities:
        return evaluator.factors[name].codes < 0
    values = evaluator.quantities[name].values
    blank: Bools = ~np.isfinite(values)
    if blank.any():
        refuse_infinite(evaluator.frame, name, values)
    return blank


def stack_columns(columns: list[Floats], n: int, used: Bools | None = None) -> Floats:
    """Columns of ``n`` values side by side, row by row in memory, keeping the ``used`` rows."""
    matrix = np.empty((n if used is None else np.count_nonzero(used), len(columns)))
    step = max(_BLOCK_CELLS // max(len(columns), 1), 256)
    filled = 0
    for start in range(0, n if columns else 0, step):
        block = np.array([column[start : start + step] for column in columns]).T
        if used is not None:
            block = block[used[start : start + step]]
        matrix[filled : filled + len(block)] = block
        filled += len(block)
    return matrix


def _term_columns(term: Term, evaluator: Evaluator, used: Bools | None) -> Iterator[Floats]:
    products = list(itertools.product(*(_part_columns(part, evaluator, used) for part in term.parts)))
    for columns in products[len(products) - (term.stop - term.start) :]:
        yield reduce(np.multiply, columns)


def _part_columns(part: Part, evaluator: Evaluator, used: Bools | None) -> list[Floats]:
    node = parse(part.source)
    if part.kind == "factor":
        column = evaluator.factor(node, as_typed=True)
        column = column if used is None else column.within(used)
        column = evaluator.in_levels(node, column, part.levels, part.codes)
        return [column.spread(indicator) for indicator in np.eye(len(part.levels))[part.first :]]
    values = evaluator.numbers(node)
    if part.kind == "scaled":
        centre, scale = part.constants
        return [(values - centre) / scale]
    if part.kind == "poly":
        return [values**power for power in part.constants]
    if part.kind == "spline":
        return list(natural_basis(values, np.array(part.constants)).T)
    return [values]

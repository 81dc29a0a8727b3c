"""A table's values as the strings that a reader sees, the same in every format."""

import re
from dataclasses import dataclass
from math import floor, isfinite, log10
from numbers import Integral, Real
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.compute import Floats
from cohortkit.report._document import Table
from cohortkit.text import Text, shown

_STANDARD_HEADERS: dict[str, Text | str] = {
    "term": Text("Term"),
    "estimate": Text("Estimate"),
    "std_error": Text("SE"),
    "conf_low": Text("Lower limit"),
    "conf_high": Text("Upper limit"),
    "p_value": "p",
    "converged": Text("Converged"),
    "log_likelihood": Text("Log-likelihood"),
    "aic": "AIC",
    "bic": "BIC",
}
_BLANK = "–"


@dataclass(frozen=True)
class Cells:
    headers: list[str]
    rows: list[tuple[str, ...]]
    numeric: list[bool]


def header(table: Table, column: str) -> str:
    return shown(table.headers.get(column, _STANDARD_HEADERS.get(column, column)))


def separate_headers(table: Table) -> dict[str, str]:
    """Every column's header, for a format in which the limits keep columns of their own."""
    headers = {name: header(table, name) for name in table.frame.columns}
    for name in table.frame.columns:
        if table.confidence and (pair := _limits(table.frame, name)):
            values = {"name": headers[name], "level": 100 * table.confidence}
            headers[pair[0]] = str(Text("{name}, lower {level:g}% limit", **values))
            headers[pair[1]] = str(Text("{name}, upper {level:g}% limit", **values))
    return headers


def plain_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with each `Text` rendered."""
    plain = frame.copy()
    for name in frame.columns[frame.dtypes == "object"]:
        plain[name] = frame[name].map(lambda value: str(value) if isinstance(value, Text) else value)
    return plain


def cells(table: Table) -> Cells:
    frame = table.frame
    limits = {name: pair for name in frame.columns if table.confidence and (pair := _limits(frame, name))}
    absorbed = {name for pair in limits.values() for name in pair}
    headers, columns = [], []
    numeric: list[bool] = []
    for name in frame.columns.drop(absorbed):
        spec = table.formats.get(name, "p" if name == "p_value" else "")
        if name in limits and frame[limits[name][0]].notna().any():
            level = 100 * (table.confidence or 0)
            headers.append(str(Text("{name} ({level:g}% CI)", name=header(table, name), level=level)))
            columns.append(_intervals(frame[[name, *limits[name]]].to_numpy(dtype=float), spec))
        else:
            headers.append(header(table, name))
            columns.append(_column(frame[name], spec))
        numeric.append(frame[name].dtype.kind in "fiu" or (len(numeric) > 0 and _look_numeric(columns[-1])))
    return Cells(headers, list(zip(*columns, strict=True)), numeric)


def _limits(frame: pd.DataFrame, name: str) -> tuple[str, str] | None:
    stem = "conf" if name == "estimate" else name
    pair = f"{stem}_low", f"{stem}_high"
    return pair if set(pair) <= set(frame.columns) else None


def _look_numeric(column: list[str]) -> bool:
    return all(re.match(r"[-<–]?[\d.]|–?$", cell) for cell in column)


def _column(column: pd.Series, spec: str) -> list[str]:
    values = column.tolist()
    if spec or column.dtype.kind != "f":
        return [_cell(value, spec) for value in values]
    if (column.dropna() % 1 == 0).all():
        return [_cell(value, ",.0f") for value in values]
    return list(map(_cell, values, _even_formats(column.to_numpy(dtype=float, na_value=np.nan), least=2)))


def _intervals(rows: Floats, spec: str) -> list[str]:
    with np.errstate(invalid="ignore"):
        margins = np.abs(rows[:, 1:] - rows[:, :1]).min(axis=1)
    # Two digits of the nearer margin: more would be noise. Without one, each number has its own three.
    formats = _even_formats(np.where(margins > 0, 10 * margins, np.nan), least=1)
    return [_interval(row, spec or own) for row, own in zip(rows, formats, strict=True)]


def _even_formats(sizes: Floats, least: int) -> list[str]:
    """A format for each size, which is the column's usual one wherever that is within a digit of its own."""
    wanted = [_decimals(size, least) for size in sizes]
    usual = median_high([count for count in wanted if count is not None] or [least])
    return [
        f",.{usual if abs(count - usual) <= 1 else count}f" if count is not None else _odd_format(size, usual)
        for size, count in zip(sizes, wanted, strict=True)
    ]


def _odd_format(size: float, usual: int) -> str:
    return f",.{usual}f" if size == 0 else ".2e" if isfinite(size) else ""


def _decimals(size: float, least: int) -> int | None:
    """The decimals that show three digits of `size`; None if it has no such number."""
    return max(least, 2 - floor(log10(abs(size)))) if 1e-5 <= abs(size) < 1e12 else None


def _cell(value: Any, spec: str) -> str:
    if isinstance(value, bool | np.bool_):
        return str(Text("yes") if value else Text("no"))
    if value is None or value is pd.NA or value != value:
        return _BLANK
    if not isinstance(value, Real):
        return shown(value)
    if isinstance(value, Integral) and not spec:
        return f"{int(value):,}"
    number = float(value)
    if not isfinite(number):
        return "∞" if number > 0 else "-∞"
    if spec == "p":
        return "<0.001" if number < 0.001 else f"{number:.3f}"
    text = format(number, spec or _even_formats(np.array([number]), least=2)[0])
    return text.removeprefix("-") if not text.strip("-0.%") else text


def _interval(values: Floats, spec: str) -> str:
    if np.isnan(values[1:]).all():
        return _cell(values[0], spec)
    return "{} ({}, {})".format(*(_part(value, spec) for value in values))


def _part(value: float, spec: str) -> str:
    """A limit that would round to 0 keeps a digit, since its sign is the point of the interval."""
    text = _cell(value, ".2e" if abs(value) >= 1e9 else spec)
    return text if text.strip("0.") or abs(value) < 1e-9 else f"{value:.1g}"

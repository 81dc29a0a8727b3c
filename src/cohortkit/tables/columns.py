"""Single columns as checked arrays. Every refusal names the column and the row."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError
from cohortkit.tables._cells import (
    DASHES,
    MISSING,
    Decimal,
    NotANumberError,
    is_blank_label,
    is_blank_number,
    is_number,
    parse_numbers,
    trimmed,
)
from cohortkit.tables._source import find_column, folded, name_rows, quoted, reading_of, value_labels
from cohortkit.tables.limits import MAX_LEVELS

# Such as <0.01, 45%, 12 mg and (3.5).
_DECORATED_NUMBER = re.compile(r"[<>≤≥=~($¥€£ ]*[+-]?[\d.,]*\d[^\d]{0,12}")
_FEW_LEVELS = 10
_MISSING_CODES = (-99, -999, -9999, -99999)


@dataclass(frozen=True)
class Categories:
    """A column of categories: ``levels[codes[i]]`` is row i's value, and a code of -1 is a blank."""

    codes: Ints
    levels: tuple[str, ...]

    def rows_with(self, level: str) -> Bools:
        """The mask of the rows that hold a level."""
        return np.asarray(self.codes == self.levels.index(level))

    def spread(self, per_level: Any) -> Floats:
        """One number for each level, as one for each row, with NaN in blank rows."""
        return np.append(np.asarray(per_level, dtype=float), np.nan)[self.codes]

    def within(self, used: Bools) -> "Categories":
        """The same categories with only the levels of the ``used`` rows; the other rows are blank."""
        codes = np.where(used, self.codes, -1)
        counts = Categories(codes, self.levels).counts()
        return _merged(
            codes, [level if count else None for level, count in zip(self.levels, counts, strict=True)]
        )

    def counts(self) -> Ints:
        """How many rows hold each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]


def as_text(value: object) -> str:
    """A value as its owner would write it: 2.0 is ``2``."""
    if isinstance(value, float | np.floating) and abs(float(value)) < 1e15 and value == int(value):
        return str(int(value))
    return trimmed(str(value))


def cells(frame: pd.DataFrame, name: str) -> Categories:
    """A column's distinct values as text, in order of first appearance."""
    codes, values = pd.factorize(frame[find_column(frame, name)])
    texts = [as_text(value) for value in (values.to_numpy() if values.dtype.kind == "f" else values.tolist())]
    return _merged(codes, [None if text.lower() in MISSING else text for text in texts])


def _merged(codes: Ints, names: list[str | None], order: list[str] | None = None) -> Categories:
    """Categories in which equal names are one level, and None is blank."""
    levels = tuple(name for name in dict.fromkeys(order or names) if name is not None)
    position: dict[str | None, int] = {level: index for index, level in enumerate(levels)}
    return Categories(np.array([position.get(name, -1) for name in [*names, None]])[codes], levels)


def numbers(frame: pd.DataFrame, name: str, *, infinite: bool = False) -> Floats:
    """A column as numbers, with NaN for blanks.

    Numbers stored as text are read. Other text is refused, and so is infinity unless ``infinite``.
    """
    name = find_column(frame, name)
    values = series_numbers(frame, name, frame[name]).copy()
    if not infinite:
        refuse_infinite(frame, name, values)
    return values


def series_numbers(frame: pd.DataFrame, name: str, series: pd.Series) -> Floats:
    """As ``numbers``, but infinity passes, and the array may be the frame's own: do not write to it."""
    values: Floats
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        values = series.to_numpy().astype(float, copy=False)
    elif series.dtype.kind in "fiub":
        values = series.to_numpy(dtype=float, na_value=np.nan)
    elif series.dtype.kind == "m":
        values = (series / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)
    else:
        values = _text_numbers(frame, name, cells(frame, name))
    _refuse_missing_codes(frame, name, values)
    return values


def _refuse_missing_codes(frame: pd.DataFrame, name: str, values: Floats) -> None:
    """Refuse a code that stands for a blank: one labelled so, or a -99 far below every other value."""
    labels = value_labels(frame, name)
    codes = [code for code, label in labels.items() if not isinstance(code, str) and is_blank_label(label)]
    if (values <= -99).any():
        lowest = np.nanmin(values)
        if lowest in _MISSING_CODES and not ((values > lowest) & (values < lowest / 5)).any():
            codes.append(lowest)
    for code in codes:
        if (rows := values == code).any():
            raise InputError(
                f"Column {quoted(name)} has {as_text(code)} in {name_rows(frame, rows)}, which looks like a "
                f"code for a missing value. Empty those cells, or give --missing={as_text(code)}."
            )


def refuse_infinite(frame: pd.DataFrame, name: str, values: Floats) -> None:
    """Refuse a column that holds infinity."""
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"Column {quoted(name)} is infinite in {name_rows(frame, infinite)}. "
            "Give a finite number, or leave the cell empty."
        )


def _text_numbers(frame: pd.DataFrame, name: str, column: Categories) -> Floats:
    if column.levels and {level.lower() for level in column.levels} <= {"true", "false"}:
        return column.spread([level.lower() == "true" for level in column.levels])
    reading = reading_of(frame)
    decimal = Decimal(reading.get("decimal"), reading.get("decimal_stated", False))
    try:
        return column.spread(parse_numbers(column.levels, decimal))
    except NotANumberError as error:
        cell = column.levels[error.position]
        found = f"Column {quoted(name)} has {quoted(cell)} in {name_rows(frame, column.rows_with(cell))}"
        if error.ambiguous:
            raise InputError(
                f"{found}, and it is unclear whether the point or the comma marks decimals. "
                "Write the column's numbers in one way, and name the mark with --decimal."
            ) from None
        if cell[0] in "<>≤≥＜＞":
            raise InputError(
                f"{found}, which is a bound and not a number. Put a value in its place, or empty the cell."
            ) from None
        raise InputError(f"{found}, which is not a number. Correct it, or empty the cell.") from None


def is_categorical(frame: pd.DataFrame, name: str) -> bool:
    """Whether a column holds categories: words, a pandas categorical, or codes that all have labels.

    Numbers with a few words among them are not categories, so that ``numbers`` names the words.
    """
    name = find_column(frame, name)
    series = frame[name]
    if isinstance(series.dtype, pd.CategoricalDtype):
        return True
    labels = value_labels(frame, name)
    if series.dtype.kind in "fiubmM":
        return bool(labels) and bool(series.dropna().isin(list(labels)).all())
    column = cells(frame, name)
    return bool(labels and set(column.levels) <= set(map(as_text, labels))) or not _meant_as_numbers(column)


def _meant_as_numbers(column: Categories) -> bool:
    # The first few thousand distinct values tell as much as a million would.
    counted = zip(column.levels[:5000], column.counts().tolist(), strict=False)
    counts = {level: count for level, count in counted if not is_blank_number(level)}
    if {level.lower() for level in counts} <= {"true", "false"}:
        return True
    plain = [level for level in counts if is_number(level)]
    if 2 * len(plain) > len(counts) or 2 * sum(counts[level] for level in plain) >= sum(counts.values()):
        return True
    decorated = sum(bool(_DECORATED_NUMBER.fullmatch(level)) for level in counts)
    return decorated > _FEW_LEVELS and decorated > 0.9 * len(counts)


def categories(frame: pd.DataFrame, name: str, *, as_typed: bool = False) -> Categories:
    """A column as categories, with value labels in place of their codes.

    Levels are in the order of a pandas categorical, or else sorted, numbers by value. Unless ``as_typed``,
    a dash is a blank, and levels that differ only in case, width, spacing or a full stop are refused.
    """
    name = find_column(frame, name)
    column = cells(frame, name)
    if len(column.levels) > MAX_LEVELS:
        raise InputError(
            f"Column {quoted(name)} has {len(column.levels):,} different values, and the limit for "
            f"categories is {MAX_LEVELS}. If it identifies people, leave it out or give it as the cluster."
        )
    if not as_typed:
        _refuse_twins(frame, name, column)
        # Beside + a dash is a negative test, and anywhere else a blank.
        if not any(sign in level for level in column.levels for sign in "+＋±"):
            column = _merged(column.codes, [None if level in DASHES else level for level in column.levels])
    if isinstance(frame[name].dtype, pd.CategoricalDtype):
        order = [text for text in map(as_text, frame[name].cat.categories) if text in column.levels]
    else:
        order = sorted(column.levels, key=_natural_order)
    labels = {as_text(code): trimmed(label) for code, label in value_labels(frame, name).items()}
    if len(set(labels.values())) < len(labels):
        labels = {code: f"{label} ({code})" for code, label in labels.items()}
    return _merged(
        column.codes,
        [labels.get(level, level) for level in column.levels],
        [labels.get(level, level) for level in order],
    )


def _natural_order(level: str) -> tuple[float, list[Any], str]:
    """Numbers by value, then words, with ``stage 2`` before ``stage 10``."""
    try:
        return float(level), [], level
    except ValueError:
        pieces = re.split(r"([0-9]{1,18})", level.casefold())
        return np.inf, [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], level


def _refuse_twins(frame: pd.DataFrame, name: str, column: Categories) -> None:
    seen: dict[str, str] = {}
    for index in np.argsort(-column.counts(), kind="stable"):
        level = column.levels[index]
        usual = seen.setdefault(folded(level).rstrip(".。"), level)
        is_genotype = len(level) == len(usual) == 2 and level[0].lower() == level[1].lower()
        if usual != level and not is_genotype:
            raise InputError(
                f"Column {quoted(name)} has {quoted(level)} in {name_rows(frame, column.rows_with(level))} "
                f"and {quoted(usual)} elsewhere. Spell them alike, or give them clearly different names."
            )


def identifiers(frame: pd.DataFrame, name: str) -> list[str | None]:
    """A column of ids as they were typed, with None for blanks."""
    column = cells(frame, name)
    names: list[str | None] = np.array([*column.levels, None], dtype=object)[column.codes].tolist()
    return names


def weights(frame: pd.DataFrame, name: str | None) -> Floats | None:
    """A column of weights, none negative, with NaN for blanks; None where no column is named."""
    if name is None:
        return None
    values = numbers(frame, name)
    if (negative := values < 0).any():
        raise InputError(f"The weight {quoted(name)} is negative in {name_rows(frame, negative)}.")
    if not (values > 0).any():
        raise InputError(f"The weight {quoted(name)} is zero or blank in every row.")
    return values


def clusters(frame: pd.DataFrame, name: str | None) -> Ints | None:
    """Each row's cluster as a number from 0, with -1 for blanks; None where no column is named."""
    if name is None:
        return None
    series = frame[find_column(frame, name)]
    codes: Ints = pd.factorize(series)[0] if series.dtype.kind in "fiu" else cells(frame, name).codes
    return codes


def clusters_used(codes: Ints | None, used: Bools, name: str | None) -> Ints | None:
    """The `clusters` of the rows that a fit uses, numbered anew."""
    if codes is None:
        return None
    labels, renumbered = np.unique(codes[used], return_inverse=True)
    if len(labels) < 2:
        raise InputError(f"Column {quoted(str(name))} names fewer than two clusters in the rows used.")
    return renumbered

"""Finds rows of totals or of repeated names, which every reader would take for more patients."""

import re

import numpy as np
import pandas as pd

from cohortkit.errors import InputError
from cohortkit.tables._cells import is_number, simplified
from cohortkit.tables._source import listed, name_rows, quoted

_WORDS = (
    *("total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "mean", "average", "median"),
    *("合计", "总计", "共计", "小计", "总和", "总数", "汇总", "平均", "平均值", "均值"),
)
_SPELLINGS = {case(word) for word in _WORDS for case in (str.lower, str.upper, str.title, str.capitalize)}
_SUMMARY = re.compile(rf"(?:{'|'.join(_WORDS)})(?: ?[:(].*)?|total .*")
_LAST_ROWS = 5


def is_summary_word(cell: str) -> bool:
    """Whether a cell says Total, Mean, 合计 or the like."""
    text = simplified(cell)
    return bool(_SUMMARY.fullmatch(text if text.isascii() else text.replace(" ", "")))


def refuse_summary_rows(frame: pd.DataFrame, *, throughout: bool) -> None:
    """Refuse a table that ends in a row labelled as a summary.

    ``throughout`` looks in every row, and also refuses a last row that sums the others without a label.
    """
    start = max(len(frame) - _LAST_ROWS, 1)
    for name in _worded(frame):
        column = frame[name]
        last = enumerate(column.array[start:].tolist(), start)
        positions = [position for position, cell in last if isinstance(cell, str) and is_summary_word(cell)]
        # pandas is quick to search its own strings, but a set is quicker with Python's.
        if throughout and (column.dtype != object or not _SPELLINGS.isdisjoint(column.tolist())):
            positions += np.flatnonzero(column.isin(_SPELLINGS))[:1].tolist()
        for position in positions:
            if _is_label(frame, name, position):
                raise _refusal(
                    frame, position, f"has {quoted(column.iloc[position])} in column {quoted(name)}"
                )
    if throughout and len(summed := _summed_columns(frame, len(frame) - 1)) >= 2:
        raise _refusal(frame, len(frame) - 1, f"holds the totals of {listed(summed)}")


def refuse_repeated_header(frame: pd.DataFrame) -> None:
    """Refuse a row that repeats the column names, as where files were pasted together."""
    worded = _worded(frame)
    if 2 * len(worded) > frame.shape[1]:
        repeats = sum(frame[name].to_numpy(dtype=object, na_value=None) == name for name in worded)
        if (rows := np.asarray(repeats) > max(frame.shape[1] / 2, 1)).any():
            raise InputError(
                f"The column names, such as {quoted(worded[0])}, appear again in {name_rows(frame, rows)}. "
                "Keep one row of names and one table in a file."
            )


def _worded(frame: pd.DataFrame) -> list[str]:
    return [
        name for name, dtype in zip(frame.columns, frame.dtypes.tolist(), strict=True) if dtype.kind == "O"
    ]


def _is_label(frame: pd.DataFrame, name: str, position: int) -> bool:
    """Whether a word such as Total labels its row. It may be a level, as of the extent of an operation."""
    word, filled = frame[name].iloc[position], frame[name].dropna()
    others = filled[filled != word]
    if len(others) and all(is_number(str(cell)) for cell in others.iloc[:50]):
        return True
    is_rare = len(filled) - len(others) == 1
    if is_rare and _summed_columns(frame, position):
        return True
    if frame.iloc[position].first_valid_index() != name:
        return False
    holds_ids = others.nunique() > max(len(frame) / 2, 3)
    return holds_ids or (is_rare and position >= len(frame) - _LAST_ROWS)


def _summed_columns(frame: pd.DataFrame, position: int) -> list[str]:
    """The columns whose value in this row is the sum of at least three values above it."""
    summed = []
    for name, column in frame.items():
        if column.dtype.kind in "fiu":
            values = column.to_numpy(dtype=float, na_value=np.nan)
            if np.isnan(values[position]) or (values[:position] >= values[position]).any():
                continue
            above = values[:position][np.isfinite(values[:position])]
            if np.count_nonzero(above) >= 3 and np.isclose(values[position], above.sum()):
                summed.append(name)
    return summed


def _refusal(frame: pd.DataFrame, position: int, finding: str) -> InputError:
    advice = "Delete it, or end the table with --last-row." if "reading" in frame.attrs else "Drop it."
    return InputError(
        f"The table's {name_rows(frame, position)} {finding}, so it looks like a summary and not like "
        f"a subject. {advice}"
    )

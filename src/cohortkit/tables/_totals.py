"""Finds rows of totals or of repeated names, which every reader would take for more patients."""

import re

import numpy as np
import pandas as pd

from cohortkit.errors import InputError
from cohortkit.tables._cells import is_number, simplified
from cohortkit.tables._source import listed, name_rows, quoted

_SUMMARY = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|mean|average|median"
    r"|[合总共小]\s*计|总和|总数|汇总|平均值?|均值)"
    r"\s*(?:\(.*\))?\s*:?"
)
_LAST_ROWS = 5


def is_summary_word(cell: str) -> bool:
    """Whether a cell says Total, Mean, 合计 or the like."""
    return bool(_SUMMARY.fullmatch(simplified(cell)))


def refuse_summary_rows(frame: pd.DataFrame, *, unlabelled: bool) -> None:
    """Refuse a table that ends in a row labelled as a summary or, if asked, in one that sums the others."""
    start = max(len(frame) - _LAST_ROWS, 1)
    worded = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    for name in worded:
        for position, cell in enumerate(frame[name].iloc[start:].tolist(), start):
            if isinstance(cell, str) and is_summary_word(cell) and _is_label(frame, name, position):
                raise _refusal(frame, position, f"has {quoted(cell)} in column {quoted(name)}")
    if unlabelled and len(summed := _summed_columns(frame, len(frame) - 1)) >= 2:
        raise _refusal(frame, len(frame) - 1, f"holds the totals of {listed(summed)}")


def refuse_repeated_header(frame: pd.DataFrame) -> None:
    """Refuse a row that repeats the column names, as where files were pasted together."""
    worded = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    if 2 * len(worded) > frame.shape[1]:
        repeats = sum(frame[name].to_numpy(dtype=object, na_value=None) == name for name in worded)
        if (rows := np.asarray(repeats) > max(frame.shape[1] / 2, 1)).any():
            raise InputError(
                f"The column names, such as {quoted(worded[0])}, appear again in {name_rows(frame, rows)}. "
                "Keep one row of names and one table in a file."
            )


def _is_label(frame: pd.DataFrame, name: str, position: int) -> bool:
    """Whether a word such as Total labels its row. It may be a level, as of the extent of an operation."""
    column = frame[name]
    above = column.iloc[:position].dropna()
    if all(is_number(str(cell)) for cell in above.iloc[:50]) or _summed_columns(frame, position):
        return True
    is_first_cell = frame.iloc[position].first_valid_index() == name
    return bool(is_first_cell and not (above == column.iloc[position]).any())


def _summed_columns(frame: pd.DataFrame, position: int) -> list[str]:
    """The columns whose value in this row is the sum of at least three values above it."""
    summed = []
    for name, column in frame.items():
        if column.dtype.kind in "fiu":
            values = column.to_numpy(dtype=float, na_value=np.nan)
            above = values[:position][np.isfinite(values[:position])]
            total = above.sum()
            if np.count_nonzero(above) >= 3 and total > above.max() and np.isclose(values[position], total):
                summed.append(name)
    return summed


def _refusal(frame: pd.DataFrame, position: int, finding: str) -> InputError:
    advice = "Delete it, or end the table with --last-row." if "reading" in frame.attrs else "Drop it."
    return InputError(
        f"The table's {name_rows(frame, position)} {finding}, so it looks like a summary and not like "
        f"a subject. {advice}"
    )

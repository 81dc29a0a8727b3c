"""The tables whose columns mean the same in every analysis."""

from collections.abc import Mapping, Sequence
from math import erfc, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats


def normal_multiplier(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches to each side."""
    return NormalDist().inv_cdf(0.5 + confidence / 2)


def wald_table(terms: Sequence[str], estimate: Floats, std_error: Floats, confidence: float) -> pd.DataFrame:
    """The columns of ``tidy()`` for estimates that are roughly normal. A NaN error gives no interval."""
    reach = normal_multiplier(confidence) * std_error
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.abs(estimate / std_error)
    return pd.DataFrame(
        {
            "term": list(terms),
            "estimate": estimate,
            "std_error": std_error,
            "conf_low": estimate - reach,
            "conf_high": estimate + reach,
            "p_value": np.array([erfc(score / sqrt(2)) for score in scores]),
        }
    )


def ratios(logs: Any) -> Any:
    """Ratios from their logarithms. A limit too large for a float is infinite, without a warning."""
    with np.errstate(over="ignore"):
        return np.exp(logs)


def subject_table(frame: pd.DataFrame, used: Bools, columns: Mapping[str, Any]) -> pd.DataFrame:
    """The table of ``augment()``: every input row and column, then `used` and `columns`.

    Each of `columns` has a value per used row, and is blank in the others, or a value per input row.
    """
    ours = {"used": pd.Series(used)} | {name: _spread(values, used) for name, values in columns.items()}
    return beside_input(frame, pd.DataFrame(ours))


def beside_input(frame: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Join by position. An input column that clashes with one of ours gets the suffix ``_input``."""
    taken = {*frame.columns, *ours.columns}
    renamed = {}
    for name in ours.columns.intersection(frame.columns):
        free = f"{name}_input"
        while free in taken:
            free += "_input"
        taken.add(free)
        renamed[name] = free
    return pd.concat([frame.rename(columns=renamed), ours.set_axis(frame.index)], axis=1)


def _spread(values: Any, used: Bools) -> pd.Series:
    column = pd.Series(values).reset_index(drop=True)
    if len(column) == len(used):
        return column
    if column.dtype.kind in "biu":
        column = column.convert_dtypes()
    return column.set_axis(np.flatnonzero(used)).reindex(range(len(used)))

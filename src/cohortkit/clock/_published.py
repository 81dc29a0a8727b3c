"""Clocks that are just a table of coefficients: the two that ship with the package, and users' own."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from cohortkit.clock._data import Ids
from cohortkit.clock._data.ids import site_of
from cohortkit.compute import Floats
from cohortkit.errors import InputError
from cohortkit.tables import Data, as_frame, find_column, identifiers, name_rows, numbers, quoted

CITATIONS = {
    "horvath2013": "Horvath S. DNA methylation age of human tissues and cell types. Genome Biol. "
    "2013;14:R115.",
    "hannum2013": "Hannum G, Guinney J, Zhao L, et al. Genome-wide methylation profiles reveal quantitative "
    "views of human aging rates. Mol Cell. 2013;49:359-367.",
}
# As Horvath's and biolearn's own tables head them.
_OTHER_HEADINGS = {
    "term": ("CpGmarker", "probe", "cpg"),
    "coefficient": ("CoefficientTraining", "estimate", "weight"),
}
_INTERCEPTS = ("intercept", "(intercept)")
# Horvath's clocks of 2013 and 2018, by their probe count and intercept. A table does not name its scale.
_LOG_LINEAR = {353: 0.6955, 391: -0.4471}


@dataclass(frozen=True, eq=False)
class CoefficientTable:
    """Age is `intercept + coefficients @ betas`, taken back from the log-linear scale if `log_linear`.

    `reference` holds the beta that stands in for each absent probe, or NaN.
    """

    name: str
    probes: Ids
    coefficients: Floats
    intercept: float
    reference: Floats
    log_linear: bool
    citation: str | None = None


def is_coefficient_table(model: object) -> bool:
    """Whether this names or holds a table, rather than a saved model."""
    if isinstance(model, str | PathLike):
        path = Path(model).expanduser()
        return str(model).lower() in CITATIONS or (
            path.suffix.lower() != ".npz" and not _is_saved_model(path)
        )
    return isinstance(model, CoefficientTable) or hasattr(model, "columns")


def coefficient_table(source: Data, *, log_linear: bool | None = None) -> CoefficientTable:
    """Load a published clock or a table of your own.

    Parameters
    ----------
    source
        ``"horvath2013"``, ``"hannum2013"``, or a file or frame with the columns ``term`` and ``coefficient``,
        and optionally ``reference_beta``. One term must be ``intercept``.
    log_linear
        Whether the sum is on Horvath's log-linear scale of age. By default only his own tables are.
    """
    if isinstance(source, CoefficientTable):
        return source if log_linear is None else replace(source, log_linear=log_linear)
    name = Path(source).stem if isinstance(source, str | PathLike) else "table"
    citation = CITATIONS.get(str(source).lower()) if isinstance(source, str | PathLike) else None
    if citation:
        name = name.lower()
        source = Path(__file__).parent / "published" / f"{name}.csv"
    elif isinstance(source, str | PathLike) and not Path(source).expanduser().exists():
        raise InputError(f"The model {source} is neither a file nor one of {', '.join(CITATIONS)}.")
    table = as_frame(source)
    terms = np.array([site_of(term or "") for term in identifiers(table, _heading(table, "term"))])
    values = numbers(table, _heading(table, "coefficient"))
    has_reference = "reference_beta" in map(str.lower, table.columns)
    reference = numbers(table, "reference_beta") if has_reference else np.full(len(table), np.nan)
    is_intercept = np.isin(np.char.lower(terms), _INTERCEPTS)
    _check(table, terms, values, reference, is_intercept)
    intercept, used = float(values[is_intercept][0]), ~is_intercept & (values != 0)
    if log_linear is None:
        log_linear = abs(_LOG_LINEAR.get(int(used.sum()), np.inf) - intercept) < 1e-3
    return CoefficientTable(name, terms[used], values[used], intercept, reference[used], log_linear, citation)


def _is_saved_model(path: Path) -> bool:
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return b"header.npy" in file.read(64)


def _heading(table: pd.DataFrame, name: str) -> str:
    present = {column.lower(): column for column in table.columns}
    found = (present[each.lower()] for each in (name, *_OTHER_HEADINGS[name]) if each.lower() in present)
    return next(found, None) or find_column(table, name)


def _check(
    table: pd.DataFrame, terms: Ids, values: Floats, reference: Floats, is_intercept: np.ndarray
) -> None:
    if (blank := (terms == "") | np.isnan(values)).any():
        raise InputError(
            f"The coefficient table lacks a term or its coefficient in {name_rows(table, blank)}."
        )
    if (repeated := pd.Index(terms).duplicated()).any():
        term = terms[repeated][0]
        raise InputError(
            f"The coefficient table repeats {quoted(term)}, in {name_rows(table, terms == term)}."
        )
    if is_intercept.sum() != 1 or not values[~is_intercept].any():
        raise InputError(
            "A coefficient table needs probes and one row whose term is intercept, even if it is 0."
        )
    if (outside := (reference < 0) | (reference > 1)).any():
        raise InputError(f"reference_beta is not between 0 and 1 in {name_rows(table, outside)}.")

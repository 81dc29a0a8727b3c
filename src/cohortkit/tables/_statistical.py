"""SPSS, Stata and SAS files."""

import mmap
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.compute import forked_map, worker_count
from cohortkit.errors import InputError
from cohortkit.tables._dates import DAY_SECONDS, from_seconds
from cohortkit.tables._options import Options
from cohortkit.tables._source import remember_labels
from cohortkit.tables.limits import MAX_CELLS, MAX_ROWS, check_shape


@dataclass(frozen=True)
class _TimeFormat:
    """Formats whose numbers count units of ``seconds``: since ``origin`` or, without one, as a duration."""

    pattern: str
    seconds: float
    origin: str | None = None


# pyreadstat knows only some of these, and wraps a duration around at 24 hours.
_SPSS_TIMES = (
    _TimeFormat("[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR", 1, "1582-10-14"),
    _TimeFormat("[DM]?TIME", 1),
)
_STATA_TIMES = (
    _TimeFormat("%-?t?d.*", DAY_SECONDS, "1960-01-01"),
    _TimeFormat("%-?t[cC].*", 0.001, "1960-01-01"),
)
_SAS_TIMES = (
    _TimeFormat(
        "DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JULIAN|MINGUO|"
        "YEAR|QTR|MONTH|NENGO|NLDATE[LMSW]?|EURDF(DD|DE|MY|WDX|WKX)|(B|E|IS)8601DA",
        DAY_SECONDS,
        "1960-01-01",
    ),
    _TimeFormat(
        "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX)|NLDATM[LMSW]?|EURDFDT|(B|E|IS)8601D[NTXZ]",
        1,
        "1960-01-01",
    ),
    _TimeFormat("TIME|TIMEAMPM|TOD|HHMM|MMSS|(B|E|IS)8601TM", 1),
)
#: For each suffix, pyreadstat's function and the formats of times.
STATISTICAL_READERS = {
    ".sav": ("read_sav", _SPSS_TIMES),
    ".zsav": ("read_sav", _SPSS_TIMES),
    ".por": ("read_por", _SPSS_TIMES),
    ".dta": ("read_dta", _STATA_TIMES),
    ".sas7bdat": ("read_sas7bdat", _SAS_TIMES),
    ".xpt": ("read_xport", _SAS_TIMES),
}
_WIDTH = "0123456789."
_BYTES_WORTH_PROCESSES = 5_000_000
_TRANSPORT_MEMBER = b"HEADER RECORD*******MEMB"


def read_statistical(path: Path, options: Options) -> pd.DataFrame:
    """Read an SPSS, Stata or SAS file. Codes stay in the frame, and their labels go to ``attrs``."""
    import pyreadstat

    suffix = path.suffix.lower()
    if suffix == ".xpt":
        _check_transport(path)
    function, times = STATISTICAL_READERS[suffix]
    keywords = {"encoding": options.encoding} if options.encoding and suffix != ".por" else {}
    reader = partial(getattr(pyreadstat, function), str(path), disable_datetime_conversion=True, **keywords)
    _, about = reader(metadataonly=True)
    check_shape(path.name, about.number_rows or 0, about.number_columns)
    is_unicode_stata = suffix == ".dta" and not keywords and _is_unicode_stata(path)
    frame = _stata_values(path) if is_unicode_stata else _values(reader, about.column_names, path)
    check_shape(path.name, *frame.shape)
    labels = about.variable_value_labels
    catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    if suffix == ".sas7bdat" and (catalogue := next(filter(Path.is_file, catalogues), None)):
        formats = pyreadstat.read_sas7bcat(str(catalogue), **keywords)[1].value_labels
        by_name = {key.rstrip(_WIDTH): named for key, named in formats.items()}
        labels = {name: by_name.get(key.rstrip(_WIDTH), {}) for name, key in about.variable_to_label.items()}
    columns = dict(frame.items())
    for name, kind in about.readstat_variable_types.items():
        if kind != "string":
            shown_as = (about.original_variable_types[name] or "").rstrip(_WIDTH)
            columns[name] = _numbers_or_times(frame[name], shown_as, times)
    frame = pd.DataFrame(columns)
    by_value = {name: _by_value(named, frame[name]) for name, named in labels.items()}
    return remember_labels(frame, by_value, about.column_names_to_labels)


def _check_transport(path: Path) -> None:
    """pyreadstat would take the end of a cut file for the table's, and a second table for more rows."""
    if path.stat().st_size % 80:
        raise InputError(f"{path.name} is cut short or damaged: it ends inside a record.")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(_TRANSPORT_MEMBER) != content.rfind(_TRANSPORT_MEMBER):
            raise InputError(f"{path.name} holds several data sets. Export the one that you need by itself.")


def _values(reader: Callable[..., Any], names: list[str], path: Path) -> pd.DataFrame:
    """pyreadstat holds Python's lock throughout, so processes share a large file's columns."""
    # Some files do not say how many rows they have.
    row_limit = min(MAX_ROWS, MAX_CELLS // max(len(names), 1)) + 1
    shares = min(worker_count(), len(names)) if path.stat().st_size > _BYTES_WORTH_PROCESSES else 1
    if shares < 2:
        return reader(row_limit=row_limit)[0]
    groups = [names[share::shares] for share in range(shares)]
    parts = forked_map(lambda group: reader(row_limit=row_limit, usecols=group)[0], groups)
    return pd.concat(parts, axis="columns")[names]


def _is_unicode_stata(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(31).endswith((b"<release>118", b"<release>119"))


def _stata_values(path: Path) -> pd.DataFrame:
    """pandas is twice as fast, but takes no encoding, which files from before Stata 14 may need."""
    with warnings.catch_warnings(action="error", category=UnicodeWarning):
        return pd.read_stata(path, convert_dates=False, convert_categoricals=False)


def _numbers_or_times(column: pd.Series, shown_as: str, times: tuple[_TimeFormat, ...]) -> Any:
    # Whole numbers with a blank among them come as objects.
    values = column.to_numpy(np.int64 if column.dtype.kind == "i" else float)
    time = next((time for time in times if re.fullmatch(time.pattern, shown_as)), None)
    return values if time is None else from_seconds(values * time.seconds, time.origin)


def _by_value(labels: dict[Any, str], column: pd.Series) -> dict[Any, str]:
    """Labels under the values that the column holds, without those of blanks such as ``.a``."""
    if column.dtype.kind not in "fiu":
        return labels if column.dtype.kind == "O" else {}
    # A SAS catalogue gives numbers as text.
    codes = pd.to_numeric(pd.Series(list(labels)), errors="coerce").tolist()
    return {code: label for code, label in zip(codes, labels.values(), strict=True) if not np.isnan(code)}

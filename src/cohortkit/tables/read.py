"""The one way in for users' tables: a file of any supported format, or a pandas or polars frame."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from cohortkit.errors import InputError, as_list
from cohortkit.tables._options import Options
from cohortkit.tables._parquet import from_arrow, read_parquet
from cohortkit.tables._source import Remembered, quoted
from cohortkit.tables._statistical import STATISTICAL_READERS, read_statistical
from cohortkit.tables._totals import refuse_repeated_header, refuse_summary_rows
from cohortkit.tables.columns import as_text, cells
from cohortkit.tables.limits import MAX_COLUMNS, MAX_ROWS, check_limit

#: A path, or a pandas or polars frame.
Data: TypeAlias = Any

_CELLS_WORTH_FREEING = 2_000_000
_PARQUET_START = b"PAR1\x15"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    header_row: int | None = None,
    last_row: int | None = None,
    missing: str | float | Iterable[str | float] = (),
) -> pd.DataFrame:
    """Read a data file as people really save it.

    CSV, TSV, Excel, OpenDocument, SPSS, Stata, SAS, RDS, RData and Parquet files are read. The keywords
    are needed only where a file is ambiguous, and the error then names the one to give.

    Parameters
    ----------
    path
        The file. It is never written to.
    sheet
        A workbook's sheet, or an RData file's data frame: its name, or its number counting from 1.
    encoding
        The encoding of text, if it is not UTF-8, UTF-16, GBK or Windows-1252.
    decimal
        The decimal mark, for numbers such as ``1,234``.
    dates
        The order of dates such as ``01/02/2024``.
    header_row, last_row
        The row of column names and the last row of data, numbered as a spreadsheet shows them.
    missing
        Further codes that mean a blank in every column, such as ``-99``.

    Returns
    -------
    pandas.DataFrame
        One row for each row of data. Ids such as ``007`` stay text. ``attrs`` holds ``"value_labels"``
        and ``"column_labels"`` where the file has them, and ``"reading"``, which says how it was read.

    Raises
    ------
    InputError
        If the file is missing, damaged, ambiguous or past a limit.
    """
    file = Path(path).expanduser()
    codes = tuple(map(as_text, as_list(missing)))
    options = Options(sheet, encoding, decimal, dates, header_row, last_row, codes)
    frame = _read(file, options)
    if frame.size > _CELLS_WORTH_FREEING:
        # Arrow would keep the memory that it has finished with, which the fit then lacks.
        pa.default_memory_pool().release_unused()
    is_grid = "reading" in frame.attrs
    if not is_grid:
        frame = frame.iloc[:last_row].copy() if last_row else frame
        frame.attrs["reading"] = Remembered()
    stated = {"decimal": decimal, "decimal_stated": bool(decimal), "dates": dates, "last_row": last_row}
    frame.attrs["reading"].update({key: value for key, value in stated.items() if value})
    frame.attrs["reading"].update(file=file.name, rows=len(frame))
    _check_frame(frame, file.name)
    if is_grid:
        refuse_repeated_header(frame)
    if last_row is None:
        refuse_summary_rows(frame, throughout=is_grid)
    return _with_blanks(frame, options.missing)


def _read(path: Path, options: Options) -> pd.DataFrame:
    if not path.is_file():
        problem = (
            "does not exist" if not path.exists() else "is a folder" if path.is_dir() else "is not a file"
        )
        raise InputError(f"The data file {path} {problem}.")
    try:
        with path.open("rb") as file:
            start = file.read(5)
    except OSError as error:
        raise InputError(f"The data file {path} cannot be opened: {error.strerror}.") from None
    if not start:
        raise InputError(f"{path.name} is empty.")
    reader, description = _reader(path.suffix.lower(), start)
    if description is None:
        return reader(path, options)
    try:
        return reader(path, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library has exceptions of its own for a damaged file.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path.name} is damaged, or is not {description}: {cause}") from error


def _reader(suffix: str, start: bytes) -> tuple[Callable[[Path, Options], pd.DataFrame], str | None]:
    if suffix in STATISTICAL_READERS:
        return read_statistical, "the SPSS, Stata or SAS file that its name says"
    if suffix in (".rds", ".rda", ".rdata"):
        from cohortkit.tables._r import read_r

        return read_r, "an R data file"
    if start == _PARQUET_START or suffix == ".parquet":
        return read_parquet, "a Parquet file"
    # Hospital systems often export text under the name .xls, so the content decides.
    if start.startswith(_WORKBOOK_STARTS):
        from cohortkit.tables._workbook import read_workbook

        return read_workbook, "a workbook that opens without a password"
    from cohortkit.tables._delimited import read_delimited

    return read_delimited, None


def _with_blanks(frame: pd.DataFrame, codes: tuple[str, ...]) -> pd.DataFrame:
    if not codes:
        return frame
    numbers = pd.to_numeric(pd.Series(codes), errors="coerce").dropna()
    for name, series in frame.items():
        if series.dtype.kind in "fiu":
            blank = series.isin(numbers)
        else:
            column = cells(frame, name)
            blank = column.spread([level in codes for level in column.levels]) == 1
        if blank.any():
            frame[name] = series.mask(blank)
    return frame


def as_frame(data: Data) -> pd.DataFrame:
    """A path, or a pandas or polars frame, as a checked pandas frame. The user's frame is never changed."""
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    frame = data if isinstance(data, pd.DataFrame) else _to_pandas(data)
    if frame.columns.inferred_type != "string":
        frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    _check_frame(frame, "The table")
    if "reading" not in frame.attrs:
        refuse_summary_rows(frame, throughout=False)
    return frame


def own_copy(frame: pd.DataFrame) -> pd.DataFrame:
    """For a result to keep, since users go on editing their table."""
    # Column by column, since pandas would copy them twice to make one block.
    own = pd.DataFrame({name: column.copy() for name, column in frame.items()}, copy=False)
    own.attrs = frame.attrs
    return own


def _to_pandas(data: object) -> pd.DataFrame:
    if isinstance(data, dict):
        try:
            return pd.DataFrame({name: np.atleast_1d(values) for name, values in data.items()})
        except ValueError:
            raise InputError("The columns of the data must be lists of one length.") from None
    import narwhals

    foreign: Any = data
    table = narwhals.from_native(foreign, pass_through=True)
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    if not isinstance(table, narwhals.DataFrame):
        raise InputError(f"The data must be a path, or a pandas or polars frame, not {type(data).__name__}.")
    ordered = {name for name, dtype in table.schema.items() if isinstance(dtype, narwhals.Enum)}
    return from_arrow(table.to_arrow(), ordered)


def _check_frame(frame: pd.DataFrame, owner: str) -> None:
    check_limit(owner, len(frame), "rows", MAX_ROWS)
    check_limit(owner, frame.shape[1], "columns", MAX_COLUMNS)
    if len(frame) == 0:
        raise InputError(f"{owner} has no rows of data.")
    if not frame.columns.is_unique:
        name = Counter(frame.columns).most_common(1)[0][0]
        places = " and ".join(str(place) for place, column in enumerate(frame.columns, 1) if column == name)
        row = frame.attrs.get("reading", {}).get("header_row")
        raise InputError(
            f"{owner} repeats the column name {quoted(name)}, in columns {places}"
            f"{f' of row {row}' if row else ''}. Give each column a name of its own."
        )

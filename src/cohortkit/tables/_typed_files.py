"""Files whose columns already have types: SPSS, Stata, SAS, R and Parquet."""

import glob
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.errors import InputError
from cohortkit.tables._options import Options
from cohortkit.tables._source import Remembered, listed
from cohortkit.tables._unpack import content_of
from cohortkit.tables.limits import MAX_UNPACKED_BYTES, check_shape

STATISTICAL_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_statistical(path: Path, options: Options) -> pd.DataFrame:
    """Read an SPSS, Stata or SAS file. Codes stay in the frame, and their labels go to ``attrs``."""
    import pyreadstat

    suffix = path.suffix.lower()
    # A transport file does not say how many rows it has, but it is made of whole 80-byte records.
    if suffix == ".xpt" and path.stat().st_size % 80:
        raise InputError(f"{path.name} is cut short or damaged: it ends inside a record.")
    reader = getattr(pyreadstat, STATISTICAL_READERS[suffix])
    keywords = {"encoding": options.encoding} if options.encoding and suffix != ".por" else {}
    _, about = reader(str(path), metadataonly=True, **keywords)
    check_shape(path.name, about.number_rows or 0, about.number_columns)
    frame, about = reader(str(path), **keywords)
    labels = about.variable_value_labels
    catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    if suffix == ".sas7bdat" and (catalogue := next(filter(Path.is_file, catalogues), None)):
        formats = pyreadstat.read_sas7bcat(str(catalogue), **keywords)[1].value_labels
        labels = {name: formats[key] for name, key in about.variable_to_label.items() if key in formats}
    frame.attrs["value_labels"] = Remembered(
        {name: _by_value(named, frame[name]) for name, named in labels.items() if name in frame.columns}
    )
    frame.attrs["column_labels"] = Remembered(
        {name: label for name, label in about.column_names_to_labels.items() if label}
    )
    return frame


def _by_value(labels: dict[Any, str], column: pd.Series) -> dict[Any, str]:
    """Labels under the values that the column holds. A SAS catalogue gives numbers as text."""
    if column.dtype.kind not in "fiu":
        return labels
    codes = pd.to_numeric(pd.Series(list(labels)), errors="coerce").tolist()
    return {code: label for code, label in zip(codes, labels.values(), strict=True) if not np.isnan(code)}


def read_parquet(path: Path, options: Options) -> pd.DataFrame:
    """Read a Parquet file."""
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        # DuckDB reads a path as a pattern, and folders named like a=1 as columns.
        table = database.read_parquet(glob.escape(str(path.resolve())), hive_partitioning=False)
        check_shape(path.name, *table.shape)
        return table.df()


def read_r(path: Path, options: Options) -> pd.DataFrame:
    """Read the data frame in an RDS or RData file."""
    import rdata

    from cohortkit.tables._workbook import chosen_name

    content = content_of(path, MAX_UNPACKED_BYTES)
    converters = {**rdata.conversion.DEFAULT_CLASS_MAP, **_R_CLASSES}
    with warnings.catch_warnings():
        # It warns of each class that it passes over, such as a tibble's.
        warnings.simplefilter("ignore")
        parsed = rdata.parser.parse_data(content)
        found = rdata.conversion.convert(parsed, converters, default_encoding=options.encoding or "utf-8")
    objects = found if isinstance(found, dict) else {path.stem: found}
    frames = {str(name): value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise InputError(f"{path.name} holds no data frame.")
    if len(frames) > 1 and options.sheet is None:
        raise InputError(
            f"{path.name} holds several data frames: {listed(list(frames))}. "
            "Choose one with --sheet (sheet= in Python)."
        )
    frame = frames[chosen_name(list(frames), options.sheet or 1, path.name, "data frame")]
    has_row_names = frame.index.dtype.kind not in "iu" and "row_name" not in frame.columns
    return frame.rename(columns=str).rename_axis("row_name").reset_index(drop=not has_row_names)


def _r_numbers(values: Any) -> Any:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _r_labelled(values: Any, attributes: Any) -> Any:
    """A column that the haven package labelled: a factor if every code has a label."""
    labels = attributes.get("labels")
    if not hasattr(labels, "coords"):
        return values
    names = dict(
        zip(labels.to_numpy().tolist(), labels.coords[labels.dims[0]].to_numpy().tolist(), strict=True)
    )
    column = pd.Series(values)
    if not column.dropna().isin(list(names)).all() or len(set(names.values())) < len(names):
        return values
    return pd.Categorical(column.map(names), [names[code] for code in sorted(names)])


_R_CLASSES = {
    "Date": lambda values, attributes: pd.to_datetime(_r_numbers(values), unit="D").to_numpy(),
    "POSIXct": lambda values, attributes: pd.to_datetime(_r_numbers(values), unit="s").to_numpy(),
    "haven_labelled": _r_labelled,
}

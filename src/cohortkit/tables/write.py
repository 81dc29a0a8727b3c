"""CSV files that a spreadsheet opens safely and that ``read_table`` reads back unchanged."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Text that already starts with an apostrophe gets another, so that reading takes off only ours.
_FORMULA_START = re.compile(r"'*\s*[=+\-@]")
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^ ')
_BATCH_ROWS = 20_000


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a frame, without its index, as UTF-8 CSV with every digit of its numbers.

    Text that starts with ``=``, ``+``, ``-`` or ``@`` gets a leading apostrophe. A file with any text
    outside ASCII starts with a byte-order mark, without which Excel garbles it.
    """
    import duckdb

    header = ",".join(_field(str(name)) for name in frame.columns)
    prepared = [_prepared(column) for _, column in frame.items()]
    is_ascii = header.isascii() and all(plain for _, plain in prepared)
    table = pd.DataFrame({f"c{index}": values for index, (values, _) in enumerate(prepared)}, copy=False)
    with Path(path).open("w", encoding="utf-8" if is_ascii else "utf-8-sig", newline="") as file:
        file.write(header + "\n")
        if table.empty:
            return
        # DuckDB turns numbers into their shortest exact text several times faster than Python does.
        fields = ", ".join(f"coalesce({name}::VARCHAR, '')" for name in table.columns)
        with duckdb.connect() as database:
            database.register("prepared", table)
            lines = database.execute(f"SELECT concat_ws(',', {fields}) FROM prepared")
            while batch := lines.fetchmany(_BATCH_ROWS):
                file.write("".join([line + "\n" for (line,) in batch]))


def _prepared(column: pd.Series) -> tuple[Any, bool]:
    """A column as numbers or as finished fields, and whether it is all ASCII."""
    if column.dtype.kind in "iu":
        return column.array, True
    if column.dtype.kind == "f":
        values = column.to_numpy(dtype=np.float32 if column.dtype == np.float32 else float, na_value=np.nan)
        filled = values[~np.isnan(values)]
        # One blank turns a column of whole numbers, such as ids, into floats.
        if len(filled) < len(values) and (np.abs(filled) < 1e15).all() and (filled == np.rint(filled)).all():
            return pd.array(values, dtype="Int64"), True
        return values, True
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # Cells such as lists cannot be hashed.
        codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    values = distinct.astype(str) if column.dtype.kind == "M" else distinct
    fields = [_field(value) for value in values.tolist()]
    return np.array([*fields, ""], dtype=object)[codes], all(map(str.isascii, fields))


def _field(value: object) -> str:
    text = str(value)
    if not isinstance(value, int | float | np.number) and _FORMULA_START.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

"""CSV files that a spreadsheet opens safely and that ``read_table`` reads back unchanged."""

import codecs
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortkit.tables._cells import Cells, raw_text

# Text that already starts with an apostrophe gets another, so that reading takes off only ours.
_FORMULA_START = re.compile(r"'*\s*[=+\-@]")
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^ ')
_BATCH_ROWS = 20_000


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a frame, without its index, as UTF-8 CSV with every digit of its numbers.

    Text that starts with ``=``, ``+``, ``-`` or ``@`` gets a leading apostrophe. A file with any text
    outside ASCII starts with a byte-order mark, without which Excel garbles it.
    """
    header = ",".join(_field(str(name)) for name in frame.columns)
    columns = [_prepared(column) for _, column in frame.items()]
    words = [column.dictionary for column in columns if pa.types.is_dictionary(column.type)]
    is_ascii = header.isascii() and not any(pc.string_is_ascii(fields).false_count for fields in words)
    with Path(path).open("wb") as file:
        file.write((b"" if is_ascii else codecs.BOM_UTF8) + header.encode() + b"\n")
        for start in range(0, len(frame) if columns else 0, _BATCH_ROWS):
            # Arrow turns numbers into their shortest exact text several times faster than Python does.
            fields = [column[start : start + _BATCH_ROWS].cast(pa.string()) for column in columns]
            lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace")
            file.write(raw_text(pc.binary_join_element_wise(lines, "", "\n"))[1])


def _prepared(column: pd.Series) -> Cells:
    """A column as numbers or as finished fields, with null for a blank."""
    if column.dtype.kind in "iu":
        return pa.array(column.array, from_pandas=True)
    if column.dtype.kind == "f":
        values = column.to_numpy(dtype=np.float32 if column.dtype == np.float32 else float, na_value=np.nan)
        numbers, filled = pa.array(values, from_pandas=True), values[~np.isnan(values)]
        if not ((filled == np.rint(filled)).all() and (np.abs(filled) < 1e15).all()):
            return numbers
        # One blank turns a column of whole numbers, such as ids, into floats. Others were floats all along.
        whole = numbers.cast(pa.int64())
        return whole if whole.null_count else pc.binary_join_element_wise(whole.cast(pa.string()), "0", ".")
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # Cells such as lists cannot be hashed.
        codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    values = distinct.astype(str) if column.dtype.kind == "M" else distinct
    fields = pa.array([_field(value) for value in values.tolist()], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), fields)


def _field(value: object) -> str:
    text = str(value)
    if not isinstance(value, int | float | np.number) and _FORMULA_START.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

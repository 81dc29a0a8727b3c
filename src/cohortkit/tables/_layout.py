"""From the rows of a text file or a sheet to a frame: the header, empty rows and columns, and types."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.errors import InputError
from cohortkit.tables._bulk import Bulk
from cohortkit.tables._cells import (
    Decimal,
    decimal_mark,
    is_number,
    trimmed,
)
from cohortkit.tables._column_types import GLUE, ID_NAME, glue, typed, unescaped
from cohortkit.tables._header import Row, find_header, has_row_names, is_empty, refuse_second_header
from cohortkit.tables._options import Options
from cohortkit.tables._source import Remembered, quoted
from cohortkit.tables.limits import check_shape

_HEAD_ROWS = 200
_BATCH_CELLS = 50_000


def frame_from_rows(
    rows: Iterator[Row],
    file: str,
    options: Options,
    *,
    separator: str | None = None,
    bulk: Bulk | None = None,
) -> pd.DataFrame:
    """The table that rows of text hold. ``separator`` is that of a text file, and None for a sheet."""
    rows = itertools.islice(rows, options.last_row)
    head = list(itertools.islice(rows, max(_HEAD_ROWS, (options.header_row or 0) + 1)))
    check_shape(file, 0, max(map(len, head), default=0))
    header_row = options.header_row or find_header(head, file)
    if header_row > len(head):
        raise InputError(f"{file} ends before row {header_row}, which should hold the column names.")
    header = [" ".join(unescaped(trimmed(cell), separator).splitlines()) for cell in head[header_row - 1]]
    below = [row for row in head[header_row:] if not is_empty(row)]
    if separator in (" ", "\t") and has_row_names(header, below):
        header.insert(0, "")
    if not options.header_row:
        refuse_second_header(head, header_row, file)
    decimal = _table_decimal(below, options, separator)
    empty_rows: list[int] = []
    columns = _bulk_columns(bulk, header, header_row, below, decimal) if bulk else None
    if columns is None:
        glued, empty_rows = _gather(itertools.chain(head[header_row:], rows), header, header_row, file)
        if not glued[0]:
            raise InputError(f"{file} has column names but no rows of data.")
        columns = [typed(GLUE.join(glued.pop(0)), name, decimal, separator) for name in header]
    kept = [position for position, column in enumerate(columns) if column is not None]
    frame = pd.DataFrame({position: columns[position] for position in kept}, copy=False)
    frame.columns = [header[position] or f"column_{position + 1}" for position in kept]
    frame.attrs["reading"] = Remembered(
        header_row=header_row,
        title=not all(map(is_empty, head[: header_row - 1])),
        empty_rows=empty_rows,
        decimal=decimal.mark,
    )
    return frame


def _gather(
    rows: Iterator[Row], header: Row, header_row: int, file: str
) -> tuple[list[list[str]], list[int]]:
    """Each column's cells, glued in batches, and the numbers of the empty rows."""
    width = len(header)
    glued: list[list[str]] = [[] for _ in header]
    empty_rows: list[int] = []
    done = header_row
    while batch := list(itertools.islice(rows, max(_BATCH_CELLS // width, 1))):
        first, done = done + 1, done + len(batch)
        check_shape(file, done - header_row, width)
        if set(map(len, batch)) != {width} or not all(trimmed(row[0]) for row in batch):
            empty = {number for number, row in enumerate(batch, first) if is_empty(row)}
            empty_rows += sorted(empty)
            numbered = enumerate(batch, first)
            batch = [_fitted(row, header, number, file) for number, row in numbered if number not in empty]
        for column, cells in zip(glued, zip(*batch, strict=True), strict=False):
            column.append(glue(cells))
    return glued, empty_rows


def _fitted(row: Row, header: Row, number: int, file: str) -> Row:
    """A row as wide as the header. Only empty cells may be cut off, and only unnamed ones added."""
    if len(row) == len(header):
        return row
    if not is_empty(row[len(header) :]):
        advice = "Put quotes around any text or number that contains the separator."
    elif any(header[len(row) :]):
        advice = (
            f"If the file is cut short, export it again; if notes begin here, give --last-row {number - 1}."
        )
    else:
        return (row + [""] * len(header))[: len(header)]
    raise InputError(
        f"Row {number} of {file}, which starts {quoted(row[0])}, has {len(row)} cells where the header has "
        f"{len(header)}. {advice}"
    )


def _table_decimal(rows: list[Row], options: Options, separator: str | None) -> Decimal:
    if options.decimal:
        return Decimal(options.decimal, stated=True)
    marks = set(map(decimal_mark, zip(*rows, strict=False))) - {None}
    if (
        not marks
        and separator == ";"
        and any("," in cell and is_number(cell) for row in rows for cell in row)
    ):
        return Decimal(",")
    return Decimal(marks.pop() if len(marks) == 1 else None)


def _bulk_columns(
    bulk: Bulk, header: Row, header_row: int, sample: list[Row], decimal: Decimal
) -> list[Any] | None:
    """The typed columns by the shortcut, which expects of each column what the first rows show."""
    if decimal.mark == "," or set(map(len, sample)) != {len(header)}:
        return None
    first = zip(header, zip(*sample, strict=True), strict=True)
    kinds = [
        "O" if not name or ID_NAME.search(name) else typed(glue(cells), name, decimal, None).dtype.kind
        for name, cells in first
    ]
    columns = bulk.columns(header_row, [kind in "if" for kind in kinds])
    if columns is None:
        return None
    for position, column in enumerate(columns):
        if kinds[position] not in "if":
            column = typed(glue(column), header[position], decimal, bulk.separator)
        elif kinds[position] == "i" and np.isfinite(column).all() and (column == np.rint(column)).all():
            column = column.astype(np.int64)
        columns[position] = column
    return columns

"""From a text file or a sheet to a frame: the header, empty rows and columns, and types."""

import itertools
from collections.abc import Iterator
from functools import reduce
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cohortkit.compute import parallel_map
from cohortkit.errors import InputError
from cohortkit.tables._cells import Cells, Decimal, decimal_mark, is_number, trimmed
from cohortkit.tables._column_types import frame_of, typed, unescaped, unpadded
from cohortkit.tables._header import Row, find_header, has_row_names, is_empty, refuse_second_header
from cohortkit.tables._options import Options
from cohortkit.tables._source import Remembered
from cohortkit.tables.limits import check_shape

_HEAD_ROWS = 200
_ROWS_WORTH_THREADS = 20_000


class Grid(Protocol):
    """Cells, in which the table is still to be found."""

    @property
    def separator(self) -> str | None:
        """That of a text file, and None for a sheet."""

    def rows(self) -> Iterator[Row]:
        """Each row from the first, as text."""

    def columns(self, header: Row, header_row: int) -> list[Cells]:
        """What stands below each name, down to the last row."""


def frame_from_grid(grid: Grid, file: str, options: Options) -> pd.DataFrame:
    """The table that a grid holds. Its first rows show where the names are and what marks decimals."""
    head = list(itertools.islice(grid.rows(), max(_HEAD_ROWS, (options.header_row or 0) + 1)))
    check_shape(file, 0, max(map(len, head), default=0))
    header_row = options.header_row or find_header(head, file)
    if header_row > len(head) or is_empty(head[header_row - 1]):
        raise InputError(f"{file} has nothing in row {header_row}, which should hold the column names.")
    is_text = grid.separator is not None
    header = [" ".join(unescaped(trimmed(cell), is_text).splitlines()) for cell in head[header_row - 1]]
    below = [row for row in head[header_row:] if not is_empty(row)]
    if grid.separator in (" ", "\t") and has_row_names(header, below):
        header.insert(0, "")
    if not options.header_row:
        refuse_second_header(head, header_row, file)
    decimal = _table_decimal(below, options, grid.separator)
    columns, empty = _without_empty_rows(list(map(unpadded, grid.columns(header, header_row))))
    if len(columns[0]) == 0:
        raise InputError(f"{file} has column names but no rows of data.")
    kept = [place for place, cells in enumerate(columns) if header[place] or cells.null_count < len(cells)]

    def column_at(_: None, place: int) -> Any:
        return typed(columns[place], header[place], decimal, is_text)

    if len(columns[0]) > _ROWS_WORTH_THREADS:
        values = parallel_map(column_at, kept, None, local=True)
    else:
        values = [column_at(None, place) for place in kept]
    names = [header[place] or f"column_{place + 1}" for place in kept]
    frame = frame_of(names, values)
    frame.attrs["reading"] = Remembered(
        header_row=header_row,
        title=not all(map(is_empty, head[: header_row - 1])),
        empty_rows=[header_row + 1 + position for position in empty],
        decimal=decimal.mark,
    )
    return frame


def _without_empty_rows(columns: list[Cells]) -> tuple[list[Cells], list[int]]:
    """The columns without the rows that hold nothing, and the positions of those rows."""
    if not all(cells.null_count for cells in columns):
        return columns, []
    filled = reduce(pc.or_, map(pc.is_valid, columns))
    empty = np.flatnonzero(~filled.to_numpy(zero_copy_only=False)).tolist()
    return [cells.filter(filled) for cells in columns] if empty else columns, empty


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

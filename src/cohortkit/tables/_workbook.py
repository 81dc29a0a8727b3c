"""Excel and OpenDocument workbooks."""

import datetime as dt
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from cohortkit.errors import InputError
from cohortkit.tables._cells import Cells
from cohortkit.tables._column_types import EXACT_DIGITS, ID_NAME
from cohortkit.tables._header import Row
from cohortkit.tables._layout import frame_from_grid
from cohortkit.tables._options import Options, chosen_name
from cohortkit.tables._source import listed
from cohortkit.tables.limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES, check_limit, check_shape

_SAVE_AS_CSV = "Delete any stray cells far from the table, or save the sheet as CSV."
_DECLARED_CORNER = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)([0-9]+)"[^>/]*>(?!</c>)')


def read_workbook(path: Path, options: Options) -> pd.DataFrame:
    """Read the sheet that was asked for, or the only one that holds a table."""
    check_limit(path.name, path.stat().st_size, "bytes", MAX_UNPACKED_BYTES, _SAVE_AS_CSV)
    if zipfile.is_zipfile(path):
        _check_archive(path)
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    merges = path.suffix.lower() != ".ods"
    sheet = _chosen_sheet(workbook, options.sheet, path.name, merges=merges)
    last_row, last_column = sheet.end or (0, 0)
    check_shape(path.name, last_row + 1, last_column + 1, MAX_SHEET_CELLS)
    values = _cell_values(sheet, merges=merges)[: options.last_row]
    frame = frame_from_grid(_Sheet(values, options.decimal or "."), path.name, options)
    if len(workbook.sheet_names) > 1:
        frame.attrs["reading"]["sheet"] = sheet.name
    return frame


def _check_archive(path: Path) -> None:
    """Refuse a workbook that is too large before it is loaded, since a sheet is held out to its last cell."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_limit(path.name, size, "bytes when unpacked", MAX_UNPACKED_BYTES, _SAVE_AS_CSV)
        if not {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            raise InputError(f"{path.name} is a zip archive and no workbook. Unpack it, and name the table.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    _check_extent(sheet, path.name)


def _check_extent(sheet: IO[bytes], file: str) -> None:
    block = sheet.read(1 << 20)
    declared = _DECLARED_CORNER.search(block)
    if declared and _column_number(declared[1]) * int(declared[2]) <= MAX_SHEET_CELLS:
        return
    # The declared corner counts cells that are only formatted, so look for those that hold something.
    rows = columns = 0
    while block:
        if cells := _FILLED_CELL.findall(block):
            rows = int(cells[-1][1])
            columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
            check_limit(f"A sheet of {file}", rows * columns, "cells", MAX_SHEET_CELLS, _SAVE_AS_CSV)
        more = sheet.read(1 << 20)
        block = more and block[-200:] + more


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _chosen_sheet(workbook: CalamineWorkbook, wanted: str | int | None, file: str, *, merges: bool) -> Any:
    names = workbook.sheet_names
    if wanted is not None:
        return workbook.get_sheet_by_name(chosen_name(names, wanted, file, "sheet"), load_merged_cells=merges)
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=merges) for name in visible or names]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
    tables = tables or [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(tables) > 1:
        raise InputError(
            f"{file} has tables on several sheets: {listed([sheet.name for sheet in tables])}. "
            "Choose one with --sheet (sheet= in Python)."
        )
    return tables[0]


def _cell_values(sheet: Any, *, merges: bool) -> list[list[object]]:
    """A sheet's rows from its first. A cell merged down a column belongs to each row that it covers."""
    rows: list[list[object]] = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if left == right and rows and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


@dataclass(frozen=True)
class _Sheet:
    """``mark`` is the decimal mark of the numbers that are stored as text."""

    values: list[list[object]]
    mark: str
    separator = None

    def rows(self) -> Iterator[Row]:
        return (list(map(self._text, row)) for row in self.values)

    def columns(self, header: Row, header_row: int) -> list[Cells]:
        below = self.values[header_row:]
        return [self._column([row[place] for row in below], name) for place, name in enumerate(header)]

    def _column(self, cells: list[object], name: str) -> Cells:
        """A column as numbers if it plainly holds nothing else, and otherwise as text."""
        kinds = set(map(type, cells)) - {type(None)}
        if kinds and kinds <= {float, int} and not ID_NAME.search(name):
            numbers = pa.array(cells, pa.float64())
            if pc.max(pc.abs(numbers)).as_py() < 10**EXACT_DIGITS:
                return numbers
        if kinds != {str} or "" in cells:
            cells = [self._text(cell) or None for cell in cells]
        return pa.array(cells, pa.string())

    def _text(self, cell: object) -> str:
        """A cell as text that reads back to the same value, so that sheets and text files are typed alike."""
        if isinstance(cell, dt.timedelta):
            cell = cell / dt.timedelta(days=1)
        if isinstance(cell, float):
            is_whole = cell.is_integer() and abs(cell) < 1e18
            return str(int(cell)) if is_whole else repr(cell).replace(".", self.mark)
        return "" if cell is None else str(cell)

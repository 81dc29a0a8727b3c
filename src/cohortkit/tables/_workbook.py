"""Excel and OpenDocument workbooks."""

import datetime as dt
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from cohortkit.errors import InputError
from cohortkit.tables._layout import frame_from_rows
from cohortkit.tables._options import Options
from cohortkit.tables._source import folded, listed, quoted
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
    values = _cell_values(sheet, merges=merges)
    rows = ([_cell_text(cell) for cell in row] for row in values)
    frame = frame_from_rows(rows, path.name, options)
    if len(workbook.sheet_names) > 1:
        frame.attrs["reading"]["sheet"] = sheet.name
    return frame


def _check_archive(path: Path) -> None:
    """Refuse a workbook that is too large before it is loaded, since a sheet is held out to its last cell."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_limit(path.name, size, "bytes when unpacked", MAX_UNPACKED_BYTES, _SAVE_AS_CSV)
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


def chosen_name(names: list[str], wanted: str | int, file: str, noun: str) -> str:
    """The sheet or object that a user asked for, by its name or by its number from 1."""
    for name in (*(name for name in names if name == wanted), *names):
        if not isinstance(wanted, int) and folded(name) == folded(wanted):
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"{file} has no {noun} {quoted(wanted)}. Counting from 1, it has {listed(names)}.")


def _cell_values(sheet: Any, *, merges: bool) -> list[list[object]]:
    """A sheet's rows from its first. A cell merged down a column belongs to each row that it covers."""
    rows: list[list[object]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if left == right and rows and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _cell_text(cell: object) -> str:
    """A cell as text that reads back to the same value, so that sheets and text files are typed alike."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
    if isinstance(cell, dt.timedelta):
        return repr(cell / dt.timedelta(days=1))
    return str(cell)

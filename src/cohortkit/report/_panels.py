"""A table cut into panels that each fit a printed page."""

from math import ceil

import numpy as np
from rich.cells import cell_len

from cohortkit.report._cells import Cells, cells
from cohortkit.report._document import Table

_PAGE_LETTERS = 125
_GAP_LETTERS = 3
_WRAPS_AT_LETTERS = 30


def panels(table: Table) -> list[Cells]:
    """As few panels as fit, with about as many columns in each."""
    grid = cells(table)
    letters = np.array(column_letters(grid))
    keys, others = np.split(np.arange(len(letters)), [table.keys])
    room = max(_PAGE_LETTERS - letters[keys].sum(), _PAGE_LETTERS // 2)
    for count in range(ceil(letters[others].sum() / room) or 1, len(others) + 1):
        parts = np.array_split(others, count)
        if count == len(others) or all(letters[part].sum() <= room for part in parts):
            return [_columns(grid, [*keys, *part]) for part in parts]
    return [grid]


def column_letters(grid: Cells) -> list[int]:
    """How wide each column must be, when headings and long texts may wrap."""
    return [
        _GAP_LETTERS
        + max([*map(cell_len, name.split()), *(min(cell_len(cell), _WRAPS_AT_LETTERS) for cell in column), 0])
        for name, *column in zip(grid.headers, *grid.rows, strict=True)
    ]


def _columns(grid: Cells, chosen: list[int]) -> Cells:
    return Cells(
        [grid.headers[column] for column in chosen],
        [tuple(row[column] for column in chosen) for row in grid.rows],
        [grid.numeric[column] for column in chosen],
    )

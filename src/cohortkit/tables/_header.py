"""Finds the row of column names among titles, notes and units."""

import itertools
from collections.abc import Iterable
from typing import TypeAlias

from cohortkit.errors import InputError
from cohortkit.tables._cells import DASHES, MISSING, is_blank_number, is_number, trimmed
from cohortkit.tables._source import quoted

Row: TypeAlias = list[str]

_TITLE_ROWS = 40
_SAMPLE_ROWS = 20
_SAMPLE_COLUMNS = 50
# Notes above a table may have a few rows with numbers in them, such as a count of patients.
_NOTED_NUMBERS = 5


def has_row_names(header: Row, rows: list[Row]) -> bool:
    """Whether each row starts with a name that has no heading, as R's write.table leaves it."""
    is_wider = all(len(row) == len(header) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    return is_wider and len({row[0] for row in rows}) == len(rows)


def is_empty(row: Row) -> bool:
    return not trimmed("".join(row))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if trimmed(cell).lower() not in MISSING]


def find_header(head: list[Row], file: str) -> int:
    """The number of the row of names: the first that is as full as any row of words near the top."""
    numbered = ((number, _filled(row)) for number, row in enumerate(head, 1))
    filled = dict(itertools.islice(((number, cells) for number, cells in numbered if cells), _TITLE_ROWS))
    if not filled:
        raise InputError(f"{file} is empty.")
    has_numbers = any(is_number(cell) for cells in filled.values() for cell in cells)
    # A column of row names often has no heading.
    width = {number: len(cells) + (not _filled(head[number - 1][:1])) for number, cells in filled.items()}
    best, data_rows = min(filled), 0
    for previous, number in itertools.pairwise(filled):
        is_repeat = 2 * len(set(filled[number]) & set(filled[best])) > width[number]
        if is_repeat or data_rows > _NOTED_NUMBERS:
            # What lies above is a table, and taking it for a title would lose its rows.
            break
        after_gap = number > previous + 1
        if not _could_be_names(head[number - 1], head[number : number + _SAMPLE_ROWS]):
            data_rows += 1
            # Names may all be numbers, such as years, and still stand below a title.
            better = len(filled[best]) == 1 and 2 * width[best] < width[number] and previous == best
        elif width[number] == width[best] and has_numbers and not any(map(is_blank_number, filled[number])):
            below_groups = previous == best and len(set(filled[best])) < len(filled[best])
            better = after_gap or below_groups
        else:
            # In a table of words, one stray note beside a row must not make that row the header.
            stands_apart = has_numbers or after_gap or width[number] >= 2 * width[best]
            better = width[number] > width[best] and stands_apart
        best = number if better else best
    if all(map(is_number, filled[best])):
        raise InputError(
            f"Row {best} of {file} holds numbers where the column names should be. "
            f"Add a row of names, or give --header-row {best} if these are the names."
        )
    return best


def _could_be_names(row: Row, below: list[Row]) -> bool:
    """Whether a row has words above most columns of numbers, and few that come again as answers do."""
    cells = _filled(row)
    others = [other for other in below if other != row and len(other) >= len(row)]
    columns = list(zip(row[:_SAMPLE_COLUMNS], *others, strict=False))
    if any(map(is_number, cells)):
        # A name may be a number, such as a year, so look at what stands above the numbers.
        named = sum(_all_numbers(rest) for top, *rest in columns if _is_word(top))
        return named > 0 and named > sum(_all_numbers(rest) for top, *rest in columns if not _is_word(top))
    return 2 * sum(top in rest for top, *rest in columns if top) < len(cells[:_SAMPLE_COLUMNS])


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and not is_blank_number(cell) and not is_number(cell)


def refuse_second_header(head: list[Row], header_row: int, file: str) -> None:
    """Refuse a row of units, or of further names, between the header and the numbers."""
    numbered = enumerate(head[header_row:], header_row + 1)
    below = list(itertools.islice(((number, row) for number, row in numbered if _filled(row)), _SAMPLE_ROWS))
    if len(below) < 3 or any(map(is_number, below[0][1])):
        return
    (number, first), rest = below[0], [row for _, row in below[1:]]
    columns = zip(head[header_row - 1], first, *rest, strict=False)
    numeric = [(name, cell) for name, cell, *cells in columns if _all_numbers(cells)]
    words = [(name, cell) for name, cell in numeric if not is_blank_number(cell) and cell[0] not in "<>"]
    dashes = [(name, cell) for name, cell in numeric if cell in DASHES]
    # A dash is the unit of a pure number, unless the row has more to say or dashes are the table's blanks.
    if len(words) + len(dashes) == len(_filled(first)) and all(map(DASHES.isdisjoint, rest)):
        words += dashes
    if len(words) > 1 or (len(words) == len(numeric) == 1 and not any(map(str.isdigit, words[0][1]))):
        name, cell = words[0]
        raise InputError(
            f"Row {number} of {file} has words above numbers, such as {quoted(cell)} under {quoted(name)}. "
            f"If it gives units, delete it; if it gives the column names, use --header-row {number}."
        )


def _all_numbers(cells: Iterable[str]) -> bool:
    are_numbers = (is_number(cell) for cell in cells if not is_blank_number(cell))
    return next(are_numbers, False) and all(are_numbers)

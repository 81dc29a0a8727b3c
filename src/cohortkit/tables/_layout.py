"""From the rows of a text file or a sheet to a frame: the header, empty rows and columns, and types."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cohortkit.errors import InputError
from cohortkit.tables._cells import (
    MISSING,
    Decimal,
    NotANumberError,
    decimal_mark,
    is_blank_number,
    is_number,
    parse_numbers,
    trimmed,
)
from cohortkit.tables._options import Options
from cohortkit.tables._source import Remembered, quoted
from cohortkit.tables.limits import check_shape

Row: TypeAlias = list[str]

_HEAD_ROWS = 200
_TITLE_ROWS = 40
_BATCH_CELLS = 50_000
# Cells wait for their column's type as long strings, which take a tenth of the memory of separate ones.
_GLUE = "\x1f"
# Reading these as numbers would lose a leading zero, or digits that a float cannot hold.
_CODE = re.compile(rf"{_GLUE} *(?:0[0-9]|[0-9]{{16,}} *{_GLUE})")
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])id$|^id[\W_])|[a-z]I[Dd]$|[号码]$")
_ESCAPED = re.compile(r"'+\s*[=+\-@]")


def frame_from_rows(
    rows: Iterator[Row], file: str, options: Options, *, separator: str | None = None
) -> pd.DataFrame:
    """The table that rows of text hold. ``separator`` is that of a text file, and None for a sheet."""
    rows = itertools.islice(rows, options.last_row)
    head = list(itertools.islice(rows, max(_HEAD_ROWS, (options.header_row or 0) + 1)))
    check_shape(file, 0, max(map(len, head), default=0))
    header_row = options.header_row or _find_header(head, file)
    if header_row > len(head):
        raise InputError(f"{file} ends before row {header_row}, which should hold the column names.")
    header = [" ".join(_unescaped(trimmed(cell), separator).splitlines()) for cell in head[header_row - 1]]
    below = [row for row in head[header_row:] if not _is_empty(row)]
    if separator in (" ", "\t") and _has_row_names(header, below):
        header.insert(0, "")
    if not options.header_row:
        _refuse_second_header(head, header_row, file)
    glued, empty_rows = _gather(itertools.chain(head[header_row:], rows), header, header_row, file)
    if not glued[0]:
        raise InputError(f"{file} has column names but no rows of data.")
    decimal = _table_decimal(below, options, separator)
    frame = _typed_frame(header, glued, decimal, separator, file)
    frame.attrs["reading"] = Remembered(
        header_row=header_row,
        title=not all(map(_is_empty, head[: header_row - 1])),
        empty_rows=empty_rows,
        decimal=decimal.mark,
    )
    return frame


def _has_row_names(header: Row, rows: list[Row]) -> bool:
    """Whether each row starts with a name that has no heading, as R's write.table leaves it."""
    is_wider = all(len(row) == len(header) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    return is_wider and len({row[0] for row in rows}) == len(rows)


def _is_empty(row: Row) -> bool:
    return not trimmed("".join(row))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if trimmed(cell).lower() not in MISSING]


def _find_header(head: list[Row], file: str) -> int:
    """The number of the row of names: the first that is as full as any row of words near the top."""
    filled = {number: cells for number, row in enumerate(head, 1) if (cells := _filled(row))}
    if not filled:
        raise InputError(f"{file} is empty.")
    top = list(itertools.islice(filled, _TITLE_ROWS))
    wordy = {number: not any(map(is_number, filled[number])) for number in top}
    has_numbers = not all(wordy.values())

    def width(number: int) -> int:
        # A column of row names often has no heading.
        return len(filled[number]) + (not _filled(head[number - 1][:1]))

    best = top[0]
    for previous, number in itertools.pairwise(top):
        if not wordy[number]:
            # Names may be numbers, such as years, and still stand below a title.
            better = len(filled[best]) == 1 and 2 * width(best) < width(number) and previous == best
        elif width(number) == width(best) and has_numbers and not any(map(is_blank_number, filled[number])):
            repeats = len(set(filled[best])) < len(filled[best])
            better = number > previous + 1 or (repeats and previous == best)
        else:
            better = width(number) > width(best)
        best = number if better else best
    if all(map(is_number, filled[best])):
        raise InputError(
            f"Row {best} of {file} holds numbers where the column names should be. "
            f"Add a row of names, or give --header-row {best} if these are the names."
        )
    return best


def _refuse_second_header(head: list[Row], header_row: int, file: str) -> None:
    """Refuse a row of units, or of further names, between the header and the numbers."""
    below = [(number, row) for number, row in enumerate(head, 1) if number > header_row and _filled(row)]
    if len(below) < 3 or any(map(is_number, below[0][1])):
        return
    (number, first), rest = below[0], [row for _, row in below[1:20]]
    columns = zip(head[header_row - 1], first, *rest, strict=False)
    numeric = [(name, cell) for name, cell, *cells in columns if _all_numbers(cells)]
    words = [(name, cell) for name, cell in numeric if not is_blank_number(cell)]
    if len(words) >= min(2, len(numeric)) and words:
        name, cell = words[0]
        raise InputError(
            f"Row {number} of {file} has words above numbers, such as {quoted(cell)} under {quoted(name)}. "
            f"If it gives units, delete it; if it gives the column names, use --header-row {number}."
        )


def _all_numbers(cells: Iterable[str]) -> bool:
    filled = [cell for cell in cells if not is_blank_number(cell)]
    return bool(filled) and all(map(is_number, filled))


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
            empty = {number for number, row in enumerate(batch, first) if _is_empty(row)}
            empty_rows += sorted(empty)
            numbered = enumerate(batch, first)
            batch = [_fitted(row, header, number, file) for number, row in numbered if number not in empty]
        for column, cells in zip(glued, zip(*batch, strict=True), strict=False):
            text = _GLUE.join(cells)
            if text.count(_GLUE) >= len(cells):
                text = _GLUE.join(cell.replace(_GLUE, " ") for cell in cells)
            column.append(text)
    return glued, empty_rows


def _fitted(row: Row, header: Row, number: int, file: str) -> Row:
    """A row as wide as the header. Only empty cells may be cut off, and only unnamed ones added."""
    if len(row) == len(header):
        return row
    if not _is_empty(row[len(header) :]):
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


def _typed_frame(
    header: Row, glued: list[list[str]], decimal: Decimal, separator: str | None, file: str
) -> pd.DataFrame:
    names, columns = [], []
    for position, name in enumerate(header):
        text = _GLUE.join(glued[position])
        glued[position].clear()
        if name or trimmed(text.replace(_GLUE, "")):
            names.append(name or f"column_{position + 1}")
            columns.append(_typed(text, name, decimal, separator))
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = names
    return frame


def _typed(text: str, name: str, decimal: Decimal, separator: str | None) -> Any:
    """A column as whole numbers, numbers or true/false if that loses nothing, and otherwise as text."""
    cells = text.split(_GLUE)
    is_code = _CODE.search(f"{_GLUE}{text}{_GLUE}") or (_ID_NAME.search(name) and re.search(r"[.,eE+]", text))
    if not is_code:
        try:
            values = parse_numbers(cells, decimal)
        except NotANumberError:
            pass
        else:
            is_whole = not any(mark in text for mark in ".,eE") and np.isfinite(values).all()
            return values.astype(np.int64) if is_whole and np.abs(values).max() < 2**53 else values
    return _words(cells, separator)


def _words(cells: Sequence[str], separator: str | None) -> Any:
    meanings: dict[str, Any] = {}
    for cell in set(cells):
        word = trimmed(cell)
        meanings[cell] = np.nan if word.lower() in MISSING else _unescaped(word, separator)
    if len(meanings) < 10 and {str(word).lower() for word in meanings.values()} <= {"true", "false"}:
        return np.array([meanings[cell].lower() == "true" for cell in cells])
    return np.fromiter(map(meanings.__getitem__, cells), object, len(cells))


def _unescaped(word: str, separator: str | None) -> str:
    """Take off the apostrophe that keeps text in a CSV file from being a spreadsheet formula."""
    return word[1:] if separator and word[:1] == "'" and _ESCAPED.match(word) else word

"""Where the ids and values of a text matrix lie, worked out from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from cohortkit.clock._data import geo
from cohortkit.clock._data.ids import MAX_PROBES, is_probe, mostly_probes
from cohortkit.clock._data.stream import TextStream
from cohortkit.errors import InputError
from cohortkit.tables import MISSING_NUMBER, find_separator

_SEPARATORS = "\t;|, "
_HEAD_LINES = 100
_HEAD_BYTES = 2**18
_MAX_PREAMBLE_LINES = 10_000
_MAX_HEAD_BYTES = 2**28
_CELLS_JUDGED = 300
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)? ?%?")
_ID_HEADING = re.compile(
    r"(sample|probe|cpg|ilmn|target)?[ ._]?(id|name|site)?s?|id_ref|basename|样本(编?号)?|探针", re.IGNORECASE
)


@dataclass(frozen=True)
class Layout:
    """The shape of a text matrix, and the lines of values that were read to learn it.

    Attributes
    ----------
    names
        The heading of each field that a line may have; blank where it has none.
    row_ids
        The ids of the lines in `body`.
    skipped
        How many lines of text stand above the header, GEO's metadata aside.
    """

    separator: str
    decimal: str
    names: list[str]
    id_field: int
    row_ids: list[str]
    body: bytes
    lines_before_body: int
    skipped: int
    is_geo: bool
    sheet: pd.DataFrame | None


@dataclass(frozen=True)
class _Line:
    number: int
    text: str


def split(line: str, separator: str) -> list[str]:
    """The cells of a line, without their quotes and padding."""
    cells = line.split(separator)
    if '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "))
        except csv.Error as error:
            raise InputError(f"Cannot split the line that starts {line[:40]!r}: {error}") from error
    return [cell.strip() for cell in cells]


def read_layout(stream: TextStream) -> Layout:
    """Read the first lines of a stream, and find its separator, header and column of ids."""
    raw, metadata, lines = _read_head(stream)
    if metadata and len(lines) < 2:
        raise InputError(
            f"The table of the GEO series matrix {stream.name} is empty or cut off. If it is empty, the "
            "values are in the series' supplementary files: give that file as the matrix and this one as the "
            "samples."
        )
    separator = _separator_of(lines, stream.name)
    cells = [split(line.text, separator) for line in lines]
    at = _find_header(cells, stream.name)
    header, rows = cells[at], cells[at + 1 :]
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    if _lacks_corner(header, rows):
        header = ["", *header]
    names = header + [""] * (usual - len(header))
    id_field = _find_id_field(names, rows)
    if is_probe(names[id_field]):
        raise InputError(f"{stream.name} lacks its sample ids: line {lines[at].number} starts with a probe.")
    return Layout(
        separator=separator,
        decimal=_find_decimal(rows, id_field),
        names=names,
        id_field=id_field,
        row_ids=[row[id_field] for row in rows if len(row) > id_field],
        body=b"".join(raw[lines[at].number :]),
        lines_before_body=lines[at].number,
        skipped=at,
        is_geo=bool(metadata),
        sheet=geo.sample_sheet([split(line, separator) for line in metadata]),
    )


def read_geo_sheet(stream: TextStream) -> pd.DataFrame | None:
    """The samples of a series matrix, whose table may be empty."""
    return geo.sample_sheet([split(line, "\t") for line in _read_head(stream)[1]])


def _read_head(stream: TextStream) -> tuple[list[bytes], list[str], list[_Line]]:
    """Every line read; those of GEO's metadata; and the others that are not blank."""
    raw: list[bytes] = []
    metadata: list[str] = []
    lines: list[_Line] = []
    total = 0
    while not _enough(lines) and (line := stream.readline()):
        raw.append(line)
        total += len(line)
        if len(raw) > _MAX_PREAMBLE_LINES or total > _MAX_HEAD_BYTES:
            raise InputError(f"No matrix starts within the first {len(raw) - 1:,} lines of {stream.name}.")
        if b"\0" in line:
            raise InputError(f"{stream.name} is damaged, or is neither text nor a store.")
        if max(line.count(separator.encode()) for separator in _SEPARATORS) > 2 * MAX_PROBES:
            raise InputError(f"{stream.name} has more than {MAX_PROBES:,} columns, which is the limit.")
        text = stream.decode(line).rstrip("\r\n")
        if geo.is_metadata(text):
            metadata.append(text)
            lines.clear()
        elif text.strip(_SEPARATORS + '"') and not text.lstrip('"').startswith(geo.TABLE_END):
            lines.append(_Line(len(raw), text))
    return raw, metadata, lines


def _enough(lines: list[_Line]) -> bool:
    lengths = [len(line.text) for line in lines]
    if sum(lengths) > _HEAD_BYTES:
        return sum(20 * length > max(lengths) for length in lengths) >= 3
    return len(lines) >= _HEAD_LINES


def _separator_of(lines: list[_Line], source: str) -> str:
    longest = max((len(line.text) for line in lines), default=0)
    separator = find_separator([line.text for line in lines if 20 * len(line.text) > longest][-10:])
    if separator is None:
        raise InputError(
            f"{source} is not a matrix: its lines are not divided by commas, tabs or semicolons."
        )
    return separator


def _find_header(cells: list[list[str]], source: str) -> int:
    """The first line that is about as wide as the table and stands right above values."""
    filled = [sum(map(bool, row)) for row in cells]
    for at in range(len(cells) - 1):
        below = sorted(filled[at + 1 :])
        usual = below[len(below) // 2]
        # A title is one cell, or a few if it holds the separator. A header may lack its corner.
        wide = filled[at] > 0.6 * usual or (filled[at] == usual - 1 and _is_heading(cells[at], cells[at + 1]))
        if wide and _holds_values(cells[at + 1]) and not _is_heading_of_numbers(cells[at + 1]):
            return at
    raise InputError(f"{source} holds no matrix: no header stands above a line of numbers.")


def _is_heading(row: list[str], below: list[str]) -> bool:
    return not row[0] or len(row) == len(below) - 1


def _holds_values(row: list[str]) -> bool:
    cells = [cell for cell in row[:_CELLS_JUDGED] if cell]
    if len(cells) > 2 and mostly_probes(cells):
        return False
    if any(_NUMBER.fullmatch(cell) for cell in cells[1:]):
        return True
    return bool(cells) and (
        is_probe(cells[0]) or (len(row) > 1 and {cell.lower() for cell in cells[1:]} <= MISSING_NUMBER)
    )


def _is_heading_of_numbers(row: list[str]) -> bool:
    return bool(_ID_HEADING.fullmatch(row[0])) and all(
        cell.isdigit() for cell in row[1:_CELLS_JUDGED] if cell
    )


def _lacks_corner(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table gives the row names no heading."""
    last = max(field for field, name in enumerate(header) if name)
    overhang = [bool(row[last + 1]) for row in rows if len(row) > last + 1]
    return 2 * sum(overhang) > len(rows) and not _ID_HEADING.fullmatch(header[0])


def _find_id_field(names: list[str], rows: list[list[str]]) -> int:
    leading = {
        field: cells
        for field in range(min(len(names), 20))
        if any(cells := [row[field] for row in rows if len(row) > field])
    }
    for field, cells in leading.items():
        if mostly_probes(cells):
            return field
    named = (field for field in leading if names[field] and _ID_HEADING.fullmatch(names[field]))
    return next(named, min(leading, default=0))


def _find_decimal(rows: list[list[str]], id_field: int) -> str:
    numbers = [cell for row in rows for cell in row[id_field + 1 : _CELLS_JUDGED] if _NUMBER.fullmatch(cell)]
    return "," if sum("," in cell for cell in numbers) > sum("." in cell for cell in numbers) else "."

"""What the text in a cell means: a blank, a number or a word."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortkit.compute import Floats

#: A column of a file as an Arrow array: text or, from a sheet, floats. An empty cell is null.
Cells: TypeAlias = Any

#: Blank in any column, in lower case.
MISSING = frozenset(
    {"", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
DASHES = frozenset({"-", "--", "---", "–", "—", "——", "/"})
#: Blank among numbers, dates and yes/no answers. Among other words they can be real levels.
MISSING_NUMBER = MISSING | DASHES | {"missing", "unknown", "缺失", "未知", "不详"}
_INFINITY = re.compile(r"([+-]?)(?:inf|infinity|∞|1\.#inf|无穷大?)")
_MISSING_NUMBER = pa.array(sorted(MISSING_NUMBER))
PADDING = " \t\r\n\x00\xa0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_EXPONENT = r"(?:e[+-]?[0-9]+)?"
_GRAMMAR = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
        + _EXPONENT
    )
    for mark, other in (".,", ",.")
}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
# The one shape that both marks can read, and read differently.
_TWO_READINGS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SURELY_GROUPED = re.compile(r".*[.,].*[.,].*")


@dataclass(frozen=True)
class Decimal:
    """A table's decimal mark, if known, and whether the user stated it."""

    mark: str | None = None
    stated: bool = False


class NotANumberError(ValueError):
    """The cell at ``position`` is no number, or (``ambiguous``) could be either of two."""

    def __init__(self, position: int, *, ambiguous: bool = False) -> None:
        super().__init__(position)
        self.position = position
        self.ambiguous = ambiguous


def trimmed(cell: str) -> str:
    """Text without the padding and the separate accents that no one sees."""
    return unicodedata.normalize("NFC", cell.strip(PADDING))


def simplified(cell: str) -> str:
    """Text in lower case, with full-width and typographic signs made plain."""
    return unicodedata.normalize("NFKC", cell.strip(PADDING)).replace("−", "-").lower()


def _number_text(cell: str) -> str:
    """A cell without the apostrophe that stores a number as text. Before a sign it is our own escape."""
    text = simplified(cell)
    return text[1:] if text[:1] == "'" and text[1:2].isdigit() else text


def is_blank_number(cell: str) -> bool:
    """Whether a cell among numbers, dates or yes/no answers is blank."""
    # "None" is Python's blank, but "none" among counts means zero.
    return simplified(cell) in MISSING_NUMBER or cell.strip() == "None"


def is_blank_label(label: str) -> bool:
    """Whether a value label says that its code is a blank. "None" or a dash there is an answer."""
    return simplified(label) in MISSING_NUMBER - DASHES


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    text = _number_text(cell)
    return any(pattern.fullmatch(text) for pattern in (*_GRAMMAR.values(), _INFINITY))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that shows one beyond doubt, unless a word comes first."""
    for cell in cells:
        if cell.isdigit() or _TWO_READINGS.fullmatch(cell) or is_blank_number(cell):
            continue
        marks = [mark for mark, grammar in _GRAMMAR.items() if grammar.fullmatch(_number_text(cell))]
        if len(marks) == 1:
            return marks[0]
        if not is_number(cell):
            break
    return None


def raw_text(cells: Cells) -> tuple[Any, bytes]:
    """Where each cell starts, and all their bytes. One search of these beats one in each cell."""
    _, offsets, text = cells.buffers()
    starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return starts - starts[0], text[starts[0] : starts[-1]].to_pybytes()


def blanked(cells: Cells, where: Any) -> Cells:
    return pc.if_else(where, pa.scalar(None, pa.string()), cells) if where.true_count else cells


def parse_numbers(cells: Sequence[str] | Cells, decimal: Decimal) -> Floats:
    """Read a column of cells as numbers, with NaN for blanks, or raise ``NotANumberError``."""
    column = cells if isinstance(cells, pa.Array) else pa.array(cells, pa.string())
    # Arrow is slow to fail, and an N nearly always begins NA or NULL.
    values = None if b"N" in raw_text(column)[1] else _plain_numbers(column, decimal)
    if values is None:
        values = _plain_numbers(blanked(column, pc.is_in(pc.ascii_lower(column), _MISSING_NUMBER)), decimal)
    return _written_numbers(column.fill_null("").to_pylist(), decimal) if values is None else values


def _plain_numbers(cells: Cells, decimal: Decimal) -> Floats | None:
    """Nearly every column: digits and the table's own decimal mark, which Arrow reads quickly."""
    if decimal.mark == ",":
        starts, text = raw_text(cells)
        if b"." in text:
            return None
        parts = pa.py_buffer(starts), pa.py_buffer(text.replace(b",", b".")), cells.is_valid().buffers()[1]
        cells = pa.StringArray.from_buffers(len(cells), *parts)
    try:
        values: Floats = cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None
    return values


def _written_numbers(cells: Sequence[str], decimal: Decimal) -> Floats:
    distinct = dict.fromkeys(cells, np.nan)
    own_mark = None if decimal.stated else decimal_mark(distinct)
    mark = own_mark or decimal.mark or "."
    doubtful = None
    grouping_seen = decimal.stated
    for cell in distinct:
        text = _number_text(cell)
        if _GRAMMAR[mark].fullmatch(text):
            distinct[cell] = float(text.translate(_TO_PLAIN[mark]))
            grouping_seen = grouping_seen or bool(_SURELY_GROUPED.fullmatch(text))
            if doubtful is None and mark not in text and _TWO_READINGS.fullmatch(text):
                doubtful = cell
        elif infinity := _INFINITY.fullmatch(text):
            distinct[cell] = float(infinity[1] + "inf")
        elif not is_blank_number(cell):
            raise NotANumberError(cells.index(cell), ambiguous=is_number(cell))
    # Whole numbers like 1,234 are safe in a table of decimal points. Among decimals they may be a slip.
    whole_with_commas = own_mark is None and decimal.mark == "."
    if doubtful is not None and not (grouping_seen or whole_with_commas):
        raise NotANumberError(cells.index(doubtful), ambiguous=True)
    return np.fromiter(map(distinct.__getitem__, cells), float, len(cells))

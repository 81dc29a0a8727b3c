"""What the text in a cell means: a blank, a number or a word."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats

#: Blank in any column, in lower case.
MISSING = frozenset(
    {"", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
DASHES = frozenset({"-", "--", "---", "–", "—", "——", "/"})
#: Blank among numbers, dates and yes/no answers. Among other words they can be real levels.
MISSING_NUMBER = MISSING | DASHES | {"missing", "unknown", "缺失", "未知", "不详"}
_INFINITY = re.compile(r"([+-]?)(?:inf|infinity|∞|1\.#inf|无穷大?)")
_COMMON_BLANKS = dict.fromkeys(("", "NA", "N/A", "NULL", "."), "nan")
_PADDING = " \t\r\n\x00\xa0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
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
    return unicodedata.normalize("NFC", cell.strip(_PADDING))


def simplified(cell: str) -> str:
    """Text in lower case, with full-width and typographic signs made plain."""
    return unicodedata.normalize("NFKC", cell.strip(_PADDING)).replace("−", "-").lower()


def _number_text(cell: str) -> str:
    """A cell without the apostrophe that stores a number as text. Before a sign it is our own escape."""
    text = simplified(cell)
    return text[1:] if text[:1] == "'" and text[1:2].isdigit() else text


def is_blank_number(cell: str) -> bool:
    """Whether a cell among numbers, dates or yes/no answers is blank."""
    # "None" is Python's blank, but "none" among counts means zero.
    return simplified(cell) in MISSING_NUMBER or cell.strip() == "None"


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    text = _number_text(cell)
    return any(pattern.fullmatch(text) for pattern in (*_GRAMMAR.values(), _INFINITY))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that shows one beyond doubt, unless a word comes first."""
    for cell in cells:
        if cell.isdigit() or is_blank_number(cell):
            continue
        marks = [mark for mark, grammar in _GRAMMAR.items() if grammar.fullmatch(_number_text(cell))]
        if len(marks) == 1:
            return marks[0]
        if not is_number(cell):
            break
    return None


def parse_numbers(cells: Sequence[str], decimal: Decimal) -> Floats:
    """Read a column of cells as numbers, with NaN for blanks, or raise ``NotANumberError``."""
    values = _plain_numbers(cells, decimal)
    return _written_numbers(cells, decimal) if values is None else values


def _plain_numbers(cells: Sequence[str], decimal: Decimal) -> Floats | None:
    """Nearly every column: digits and the table's own decimal mark, which ``float`` reads quickly."""
    joined = "\x00".join(cells)
    if "_" in joined or (decimal.mark == "," and "." in joined):
        return None
    if decimal.mark == "," and "," in joined:
        if joined.count("\x00") != len(cells) - 1:
            return None
        cells = joined.replace(",", ".").split("\x00")
    try:
        return np.fromiter(map(float, map(_COMMON_BLANKS.get, cells, cells)), float, len(cells))
    except ValueError:
        return None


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

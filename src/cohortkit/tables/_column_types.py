"""Gives a column of cells its type, without losing anything that was typed."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cohortkit.tables._cells import (
    MISSING,
    Decimal,
    NotANumberError,
    parse_numbers,
    trimmed,
)

# Cells wait for their column's type as long strings, which take a tenth of the memory of separate ones.
GLUE = "\x1f"
# Reading these as numbers would lose a leading zero, or digits that a float cannot hold.
_CODE = re.compile(rf"{GLUE}[ ']*(?:0[0-9]|[0-9]{{16,}} *{GLUE})")
ID_NAME = re.compile(r"(?i:(?:^|[\W_])id$|^id[\W_])|[a-z]I[Dd]$|[号码]$")
# Exports write ="007" to keep Excel from making it 7.
_PROTECTED = re.compile(r'="([^"]*)"')
_ESCAPED = re.compile(r"'+\s*[=+\-@]")


def glue(cells: Sequence[str]) -> str:
    text = GLUE.join(cells)
    return text if text.count(GLUE) < len(cells) else GLUE.join(cell.replace(GLUE, " ") for cell in cells)


def typed(text: str, name: str, decimal: Decimal, separator: str | None) -> Any:
    """A column as whole numbers, numbers or true/false if that loses nothing, and otherwise as text.

    A column with neither a name nor a value is None.
    """
    if not name and not trimmed(text.replace(GLUE, "")):
        return None
    if text.startswith('="'):
        text = _PROTECTED.sub(r"\1", text)
    cells = text.split(GLUE)
    is_code = _CODE.search(f"{GLUE}{text}{GLUE}") or (ID_NAME.search(name) and re.search(r"[.,eE+]", text))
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
        meanings[cell] = np.nan if word.lower() in MISSING else unescaped(word, separator)
    if len(meanings) < 10 and {str(word).lower() for word in meanings.values()} <= {"true", "false"}:
        return np.array([meanings[cell].lower() == "true" for cell in cells])
    return np.fromiter(map(meanings.__getitem__, cells), object, len(cells))


def unescaped(word: str, separator: str | None) -> str:
    """Take off the apostrophe that keeps text in a CSV file from being a spreadsheet formula."""
    return word[1:] if separator and word[:1] == "'" and _ESCAPED.match(word) else word

"""Gives a column of cells its type, without losing anything that was typed."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortkit.compute import Floats
from cohortkit.tables._cells import (
    MISSING,
    PADDING,
    Cells,
    Decimal,
    NotANumberError,
    blanked,
    is_blank_number,
    is_number,
    parse_numbers,
    raw_text,
    trimmed,
)

ID_NAME = re.compile(r"(?i:(?:^|[\W_])id$|^id[\W_])|[a-z]I[Dd]$|[号码]$")
#: A float holds every whole number with this many digits.
EXACT_DIGITS = 15
_ASCII_PADDING = PADDING.encode("ascii", "ignore")
# Exports write ="007" to keep Excel from making it 7.
_PROTECTED = r'^="([^"]*)"$'
_ESCAPED = re.compile(r"'+\s*[=+\-@]")
_TRUTHS = ("true", "false")
_SAMPLE_CELLS = 1000
_MISSING = pa.array(sorted(MISSING))


def unpadded(cells: Cells) -> Cells:
    """Cells without the spaces around them, and null where nothing is left."""
    if cells.type != pa.string():
        return cells
    _, text = raw_text(cells)
    if b'"' in text:
        cells = pc.replace_substring_regex(cells, _PROTECTED, r"\1")
    elif text.isascii() and not any(sign in text for sign in _ASCII_PADDING):
        return cells
    cells = pc.utf8_trim(cells, PADDING)
    return blanked(cells, pc.equal(cells, ""))


def typed(cells: Cells, name: str, decimal: Decimal, is_escaped: bool) -> Any:
    """A column as whole numbers, numbers or true/false if that loses nothing, and otherwise as text."""
    if cells.type != pa.string():
        return _whole_if_exact(cells.to_numpy(zero_copy_only=False, writable=True))
    first = cells[0].as_py() or ""
    if (is_number(first) or is_blank_number(first)) and not _holds_codes(cells, name):
        with suppress(NotANumberError):
            values = parse_numbers(cells, decimal)
            return values if _holds_any(cells, b".,eE") else _whole_if_exact(values)
    return _words(cells, is_escaped)


def _whole_if_exact(values: Floats) -> Any:
    is_whole = (values == np.rint(values)) & (np.abs(values) < 2**53)
    return values.astype(np.int64) if is_whole.all() else values


def _holds_any(cells: Cells, signs: bytes) -> bool:
    return any(map(raw_text(cells)[1].__contains__, signs))


def _holds_codes(cells: Cells, name: str) -> bool:
    """Whether numbers would lose a leading zero, digits that a float cannot hold, or an id's spelling."""
    if ID_NAME.search(name) and _holds_any(cells, b".,eE+"):
        return True
    if _holds_any(cells, b"'"):
        cells = pc.ascii_ltrim(cells, "' ")
    offsets, text = raw_text(cells)
    signs, lengths = np.frombuffer(text, np.uint8), np.diff(offsets)
    starts = offsets[:-1][lengths > 1]
    after_zero = signs[starts[signs[starts] == ord("0")] + 1]
    if ((after_zero >= ord("0")) & (after_zero <= ord("9"))).any():
        return True
    is_long = lengths > EXACT_DIGITS
    return bool(is_long.any() and pc.ascii_is_decimal(cells.filter(is_long)).true_count)


def _words(cells: Cells, is_escaped: bool) -> Any:
    _, text = raw_text(cells)
    if b"'" in text or not text.isascii():
        coded = cells.dictionary_encode()
        plain = [unescaped(trimmed(word), is_escaped) for word in coded.dictionary.to_pylist()]
        cells = pa.array(plain, pa.string()).take(coded.indices)
    lower = pc.ascii_lower(cells)
    if lower[0].as_py() in _TRUTHS and not pc.is_in(lower, pa.array(_TRUTHS)).false_count:
        return pc.equal(lower, "true").to_numpy(zero_copy_only=False, writable=True)
    cells = blanked(cells, pc.is_in(lower, _MISSING))
    # Sharing equal strings saves time and memory, but looking for them among ids is wasted.
    first = cells[:_SAMPLE_CELLS]
    words = cells.to_pandas(deduplicate_objects=2 * len(first.unique()) < len(first))
    return words.where(cells.is_valid().to_numpy(zero_copy_only=False)) if cells.null_count else words


def unescaped(word: str, is_escaped: bool) -> str:
    """Take off the apostrophe that keeps text in a CSV file from being a spreadsheet formula."""
    return word[1:] if is_escaped and word[:1] == "'" and _ESCAPED.match(word) else word


def unreadable(count: int) -> Any:
    """Stands for a column of lists, so that the rest of the table can be used, and this one cannot."""
    return np.full(count, "<list>", dtype=object)


def frame_of(names: list[str], columns: list[Any]) -> pd.DataFrame:
    """A frame of these columns. A repeated name is kept, so that it can be refused."""
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = names
    return frame

"""Finds the sign between the cells of a text file."""

import re
from collections import Counter
from collections.abc import Sequence

from cohortkit.tables._cells import is_number

#: In order of preference, since a comma may be a decimal mark.
SEPARATORS = "\t;|,"
# A quotation mark opens quoted text only at the start of a cell.
_QUOTED = re.compile(rf'"(?<![^{SEPARATORS} \n]")[^"]*(?:""[^"]*)*"')


def find_separator(lines: Sequence[str]) -> str | None:
    """The sign that gives the most lines the same number of cells, or None if they have one cell each."""
    text = _QUOTED.sub("q", "\n".join(line.rstrip("\r\n") for line in lines))
    filled = [line for line in text.split("\n") if line.strip()]
    scores = {}
    for separator in SEPARATORS:
        counts = Counter(line.count(separator) for line in filled)
        usual = max(counts, key=lambda count: (counts[count], count), default=0)
        if usual:
            scores[separator] = counts[usual]
    if scores:
        return max(scores, key=scores.__getitem__)
    return " " if _is_spaced([line.split() for line in filled]) else None


def _is_spaced(rows: list[list[str]]) -> bool:
    """Whether spaces divide a table, and not just the words of one column."""
    width = len(rows[-1]) if rows else 0
    # R gives row names no heading.
    is_even = width > 1 and len(rows[0]) in (width - 1, width) and all(len(row) == width for row in rows[1:])
    return is_even and len(rows[0]) > 1 and any(is_number(cell) for row in rows for cell in row)

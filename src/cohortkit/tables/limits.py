"""The largest tables that are accepted. Each is far above real use, and is listed in docs/files.md."""

from cohortkit.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
MAX_LINE_BYTES = 1_000_000
MAX_TEXT_BYTES = 750_000_000
# Workbooks and R files are unpacked whole, into several times their size.
MAX_UNPACKED_BYTES = 400_000_000
MAX_SHEET_CELLS = 20_000_000
MAX_LEVELS = 200
MAX_DESIGN_COLUMNS = 1_000
MAX_DESIGN_CELLS = 500_000_000
MAX_FORMULA_LENGTH = 20_000


def check_limit(owner: str, count: int, unit: str, limit: int, advice: str = "") -> None:
    """Refuse a count that is past its limit."""
    if count > limit:
        raise InputError(f"{owner} has more than {limit:,} {unit}, which is the limit. {advice}".strip())


def check_shape(owner: str, rows: int, columns: int, cells: int = MAX_CELLS) -> None:
    """Refuse a table that is too long, too wide or too large."""
    check_limit(owner, rows, "rows", MAX_ROWS)
    check_limit(owner, columns, "columns", MAX_COLUMNS)
    check_limit(owner, rows * columns, "cells", cells, "Keep only the columns that the analysis needs.")

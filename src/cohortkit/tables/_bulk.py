"""A shortcut for large, regular UTF-8 files: DuckDB splits them four times faster than ``csv`` does.

It only ever agrees or declines. Whatever is odd, down to one empty line, goes to the general reader.
"""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# Digits with a leading zero are a code, and DuckDB would also take 1_000 for a number.
_AS_NUMBER = """CASE
    WHEN {0} IS NULL OR {0} = 'NA' THEN 'nan'::DOUBLE
    WHEN contains({0}, '_') OR {0} < '+' OR ({0} >= '00' AND {0} < '0:') THEN error('not plain')
    ELSE {0}::DOUBLE END AS {0}"""
_AS_TEXT = "CASE WHEN {0} LIKE ' %' THEN error('padded') ELSE coalesce({0}, '') END AS {0}"


@dataclass(frozen=True)
class Bulk:
    """A text file of ``lines`` lines."""

    path: Path
    separator: str
    lines: int

    def columns(self, header_row: int, numeric: list[bool]) -> list[Any] | None:
        """The columns below the header, as floats where ``numeric`` and else as text; or None."""
        import duckdb

        names = [f"c{position}" for position in range(len(numeric))]
        fields = [
            (_AS_NUMBER if flag else _AS_TEXT).format(name) for name, flag in zip(names, numeric, strict=True)
        ]
        query = (
            f"SELECT {', '.join(fields)} FROM read_csv(?, delim=?, skip=?, columns=?, quote='\"', "
            "escape='\"', header=false, auto_detect=false, hive_partitioning=false, compression='none')"
        )
        source = [
            glob.escape(str(self.path.resolve())),
            self.separator,
            header_row,
            dict.fromkeys(names, "VARCHAR"),
        ]
        try:
            with duckdb.connect() as database:
                found = database.execute(query, source).fetchnumpy()
        except duckdb.Error:
            return None
        columns = [np.asarray(found[name]) for name in names]
        numbers = [column for column, flag in zip(columns, numeric, strict=True) if flag]
        if not numbers or len(columns[0]) != self.lines - header_row:
            return None
        may_be_empty = np.logical_and.reduce([np.isnan(column) for column in numbers])
        for row in np.flatnonzero(may_be_empty):
            if not any(column[row].strip() for column in columns if column.dtype == object):
                return None
        loses_digits = any((np.abs(column[np.isfinite(column)]) >= 1e15).any() for column in numbers)
        return None if loses_digits else columns

"""Parquet files, and other Arrow tables."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from cohortkit.compute import worker_count
from cohortkit.tables._column_types import EXACT_DIGITS, frame_of, unreadable
from cohortkit.tables._options import Options
from cohortkit.tables.limits import check_shape


def read_parquet(path: Path, options: Options) -> pd.DataFrame:
    """Read a Parquet file. An index that pandas stored in it is a column like the others."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_shape(path.name, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read(use_threads=worker_count() > 1)
    # pandas and R store a factor's levels in their order. Other writers list them as they come.
    has_factors = not {b"pandas", b"r"}.isdisjoint(table.schema.metadata or {})
    return from_arrow(table, table.column_names if has_factors else ())


def from_arrow(table: pa.Table, factors: Container[str]) -> pd.DataFrame:
    """The columns named in `factors` keep the order of their levels."""
    named = zip(table.column_names, table.columns, strict=True)
    return frame_of(table.column_names, [_plain(column, name in factors) for name, column in named])


def _plain(column: pa.ChunkedArray, is_factor: bool) -> Any:
    kind = column.type
    if pa.types.is_nested(kind):
        return unreadable(len(column))
    if pa.types.is_dictionary(kind):
        # polars gives unsigned codes, which older Arrows cannot hand to pandas.
        factor = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
        column = column.cast(factor if is_factor or kind.ordered else kind.value_type)
    if pa.types.is_decimal(kind):
        # Through text, since a long id needs its digits and Arrow's direct cast can miss the nearest float.
        column = column.cast(pa.string())
        column = column if kind.scale == 0 and kind.precision > EXACT_DIGITS else column.cast(pa.float64())
    # As floats, long ids beside a blank would lose digits.
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()} if column.null_count else {}
    return column.to_pandas(date_as_object=False, types_mapper=whole.get).copy()

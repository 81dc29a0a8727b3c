"""Parquet files."""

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
    columns = [_plain(column, has_factors) for column in table.columns]
    return frame_of(table.column_names, columns)


def _plain(column: pa.ChunkedArray, has_factors: bool) -> Any:
    kind = column.type
    if pa.types.is_nested(kind):
        return unreadable(len(column))
    if pa.types.is_dictionary(kind) and not (has_factors or kind.ordered):
        column = column.cast(kind.value_type)
    if pa.types.is_decimal(kind):
        # Through text, since a long id needs its digits and Arrow's direct cast can miss the nearest float.
        column = column.cast(pa.string())
        column = column if kind.scale == 0 and kind.precision > EXACT_DIGITS else column.cast(pa.float64())
    # As floats, long ids beside a blank would lose digits.
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()} if column.null_count else {}
    return column.to_pandas(date_as_object=False, types_mapper=whole.get).copy()

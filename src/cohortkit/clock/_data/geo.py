"""The sample sheet inside a GEO series matrix."""

from collections.abc import Sequence

import pandas as pd

TABLE_BEGIN = "!series_matrix_table_begin"
TABLE_END = "!series_matrix_table_end"

_PLAIN_FIELDS = {
    "!Sample_geo_accession": "sample_id",
    "!Sample_title": "title",
    "!Sample_source_name_ch1": "source",
}


def is_metadata(line: str) -> bool:
    return line.lstrip('"').startswith(("!Series_", "!Sample_", TABLE_BEGIN))


def sample_sheet(metadata: Sequence[Sequence[str]]) -> pd.DataFrame | None:
    """A row per sample, as text. Each cell names its own key, since GEO shifts them between samples."""
    plain = {_PLAIN_FIELDS[row[0]]: row[1:] for row in metadata if row[0] in _PLAIN_FIELDS}
    if "sample_id" not in plain:
        return None
    count = len(plain["sample_id"])
    columns: dict[str, dict[int, str]] = {
        name: dict(enumerate(plain[name])) for name in _PLAIN_FIELDS.values() if name in plain
    }
    for row in metadata:
        if row[0].startswith("!Sample_characteristics_ch"):
            for sample, cell in enumerate(row[1:]):
                key, colon, value = cell.partition(": ")
                if colon and value.strip():
                    _put(columns, key.strip(), sample, value.strip())
    sheet = pd.DataFrame({name: [cells.get(i) for i in range(count)] for name, cells in columns.items()})
    return sheet[sheet["sample_id"] != ""].reset_index(drop=True)


def _put(columns: dict[str, dict[int, str]], key: str, sample: int, value: str) -> None:
    """A key that one sample has twice, with different values, gets a second column."""
    name, copy = key, 1
    while columns.setdefault(name, {}).setdefault(sample, value) != value:
        copy += 1
        name = f"{key} ({copy})"

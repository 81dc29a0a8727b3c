"""Writing a simulated cohort as plain text, as a GEO series matrix, or in the competition's layout."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cohortkit.choices import MatrixLayout
from cohortkit.clock._data import geo
from cohortkit.clock._data.scales import LOGIT_OFFSET
from cohortkit.compute import Ints, kernel, progress
from cohortkit.errors import check_choice

Thousandths = NDArray[np.uint16]

GAP = 1001
_CELL_BYTES = 32


class FileNames(NamedTuple):
    matrix: str
    sheet: str
    truth: str


def file_names(layout: MatrixLayout, is_test: bool) -> FileNames:
    check_choice("layout", layout, get_args(MatrixLayout))
    if layout == "competition":
        part = "test" if is_test else "train"
        return FileNames(f"{part}data.csv", f"{part}map.csv", f"{part}truth.csv")
    prefix = "test_" if is_test else ""
    matrix = "series_matrix.txt" if layout == "geo" else "betas.csv"
    return FileNames(prefix + matrix, f"{prefix}samples.csv", f"{prefix}truth.csv")


def write_sheet(path: Path, layout: MatrixLayout, sheet: pd.DataFrame, is_test: bool) -> None:
    if layout != "competition":
        sheet.to_csv(path, index=False)
        return
    table = pd.DataFrame({"sample_id": sheet["sample_id"], "age": sheet["age"], "gender": sheet["sex"]})
    disease = sheet.get("disease", pd.Series("control", sheet.index))
    table = table.assign(
        sample_type=np.where(disease == "control", "control", "disease tissue"), disease=disease
    )
    table.index = [str(row + 1) for row in range(len(table))]
    (table[["sample_id", "gender"]] if is_test else table).to_csv(path, quoting=csv.QUOTE_NONNUMERIC)


def write_matrix(
    file: BinaryIO,
    layout: MatrixLayout,
    sheet: pd.DataFrame,
    blocks: Iterable[tuple[list[str], Thousandths]],
    probes: int,
) -> None:
    check_choice("layout", layout, get_args(MatrixLayout))
    cells = _cells(layout)
    lengths, spellings = np.array([*map(len, cells)]), np.array(cells, f"S{_CELL_BYTES}").view(np.uint8)
    line = np.empty(_CELL_BYTES * (len(sheet) + 1), np.uint8)
    file.write(_header(layout, sheet).encode())
    with progress("Writing", probes) as advance:
        for names, block in blocks:
            for name, row in zip(names, block, strict=True):
                size = _spell(row, spellings, lengths, line)
                file.write((f'"{name}"' if layout == "geo" else name).encode() + line[:size].tobytes())
            advance(len(names))
    if layout == "geo":
        file.write(f"{geo.TABLE_END}\n".encode())


def _cells(layout: MatrixLayout) -> list[bytes]:
    """How each number of thousandths, and then a gap, is written after its separator."""
    betas = np.arange(GAP) / 1000
    if layout == "competition":
        logits = np.log((betas + LOGIT_OFFSET) / (1 - betas + LOGIT_OFFSET))
        return [*(b",%.15g" % logit for logit in logits), b","]
    separator, gap = (b"\t", b"null") if layout == "geo" else (b",", b"")
    return [*(separator + b"%g" % beta for beta in betas), separator + gap]


def _header(layout: MatrixLayout, sheet: pd.DataFrame) -> str:
    if layout != "geo":
        return ",".join(["cpgsite" if layout == "competition" else "probe", *sheet["sample_id"]]) + "\n"

    def line(label: str, cells: Iterable[str]) -> str:
        return "\t".join([label, *(f'"{cell}"' for cell in cells)])

    lines = [
        line("!Series_title", ["Simulated by cohortkit"]),
        "",
        line("!Sample_geo_accession", sheet["sample_id"]),
    ]
    for key in sheet.columns[1:]:
        lines.append(line("!Sample_characteristics_ch1", (f"{key}: {value}" for value in sheet[key])))
    return "\n".join([*lines, geo.TABLE_BEGIN, line('"ID_REF"', sheet["sample_id"]), ""])


@kernel
def _spell(row: Thousandths, spellings: NDArray[np.uint8], lengths: Ints, line: NDArray[np.uint8]) -> int:
    size = 0
    for code in row:
        # A copy of fixed length is a single instruction; the next cell overwrites the excess.
        for at in range(_CELL_BYTES):
            line[np.uint64(size + at)] = spellings[np.uint64(_CELL_BYTES * code + at)]
        size += lengths[code]
    line[size] = 10
    return size + 1

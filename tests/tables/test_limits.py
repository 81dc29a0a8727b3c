"""Input past a stated limit is refused before it is loaded."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cohortkit import InputError, read_table
from cohortkit.tables import covariates_of


def test_rows_columns_and_line_length(read):
    with pytest.raises(InputError, match="5,000,000 rows"):
        read(b"x\n" + b"1\n" * 5_000_001)
    with pytest.raises(InputError, match="20,000 columns"):
        read("x," * 20_001 + "\n" + "1," * 20_001)
    with pytest.raises(InputError, match=r"A line .* 1,000,000 bytes"):
        read("x\n" + "1" * 1_000_001 + "\n")


def test_unpacked_size(read, tmp_path):
    with pytest.raises(InputError, match="400,000,000 bytes when unpacked"):
        read(gzip.compress(bytes(1_000_000)) * 401, "big.rds")
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.filelist[0].file_size = 400_000_001
    with pytest.raises(InputError, match="400,000,000 bytes when unpacked"):
        read_table(tmp_path / "big.xlsx")


def test_a_far_cell_counts_only_if_it_holds_something(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["a", "b"], [1, 2]:
        workbook.active.append(row)
    workbook.active["XFD1048576"].number_format = "0.0"
    workbook.save(tmp_path / "far.xlsx")
    assert read_table(tmp_path / "far.xlsx").shape == (1, 2)
    workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match=r"20,000,000 cells.*stray cells"):
        read_table(tmp_path / "far.xlsx")


@pytest.mark.parametrize("n", [50, 20_000])
def test_an_id_as_a_factor(n):
    frame = pd.DataFrame({"patient": [f"P{row}" for row in range(n)]})
    with pytest.raises(InputError, match=r"'patient' has .* If it identifies people"):
        covariates_of(frame, "patient").fit()


def test_size_of_a_formula():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 50, (500, 30))).add_prefix("x")
    with pytest.raises(InputError, match="1,000 terms"):
        covariates_of(frame, " * ".join(frame.columns))
    with pytest.raises(InputError, match="1,000 columns"):
        covariates_of(frame, "C(x0) * C(x1)").fit()

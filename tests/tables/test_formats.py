"""Workbooks, statistical packages' files and frames."""

import datetime as dt
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from pyarrow import parquet

from cohortkit import InputError, read_table
from cohortkit.tables import (
    as_frame,
    categories,
    column_label,
    covariates_of,
    evaluate,
    flags,
    identifiers,
    numbers,
)
from cohortkit.tables.status import event_status

FILES = Path(__file__).parent / "files"
TRIAL = pd.DataFrame(
    {
        "id": ["007", "008", "009", "010"],
        "time": [1.5, 2, np.nan, 4.25],
        "arm": [1, 2, 2, 1],
        "died": [2, 1, 9, 2],
    }
)
LABELS = {"arm": {1: "placebo", 2: "drug"}, "died": {1: "alive", 2: "dead", 9: "unknown"}}


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_a_messy_sheet(tmp_path):
    rows = [
        [],
        [None, "Trial 12"],
        [None, "id", " dose (µg) ", "died", "start", "end"],
        [None, "007", 0.1 + 0.7, True, dt.date(2020, 1, 15), dt.datetime(2020, 1, 25, 12)],
        [],
        [None, 8, " 2.5", False, "2020/2/1", dt.date(2021, 2, 1)],
        [None, 9, "NA", "ture", None, None],
    ]
    frame = read_table(save_workbook(tmp_path / "trial.xlsx", data=rows, notes=[["Read me"]]))
    assert identifiers(frame, "id") == ["007", "8", "9"]
    assert_array_equal(numbers(frame, "dose (µg)"), [0.1 + 0.7, 2.5, np.nan])
    assert_array_equal(evaluate(frame, "end - start"), [10.5, 366, np.nan])
    with pytest.raises(InputError, match="'ture' in row 7"):
        flags(frame, "died")


def test_merged_cells_belong_to_every_row_that_they_cover(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["site", "outcome", None], [None, "time", "died"], ["A", 1, 1], [None, 2, None], ["B", 3, 0]:
        workbook.active.append(row)
    for cells in "A1:A2", "B1:C1", "A3:A4", "C3:C4":
        workbook.active.merge_cells(cells)
    workbook.save(tmp_path / "merged.xlsx")
    expected = {"site": ["A", "A", "B"], "time": [1, 2, 3], "died": [1, 1, 0]}
    assert read_table(tmp_path / "merged.xlsx").to_dict("list") == expected


def test_a_stated_mark_does_not_change_a_sheets_own_numbers(tmp_path):
    path = save_workbook(tmp_path / "t.xlsx", data=[["a", "b"], [1.234, 1.234], ["2,5", 3.125]])
    assert read_table(path, decimal=",").to_dict("list") == {"a": [1.234, 2.5], "b": [1.234, 3.125]}


def test_error_cells_long_ids_and_the_1904_calendar(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    for row in ["x", "card", "day"], [1.5, 1e15, dt.date(2020, 1, 2)], ["#DIV/0!", 2, dt.date(2020, 1, 3)]:
        workbook.active.append(row)
    workbook.save(tmp_path / "t.xlsx")
    frame = read_table(tmp_path / "t.xlsx")
    assert_array_equal(frame.x, [1.5, np.nan])
    assert frame.card.tolist() == ["1000000000000000", "2"]
    assert frame.day.tolist() == ["2020-01-02", "2020-01-03"]


def test_a_zipped_table_is_named_as_such(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "a,b\n1,2\n")
    with pytest.raises(InputError, match="Unpack it"):
        read_table(tmp_path / "t.zip")


def test_parquet_types(tmp_path):
    columns = {
        "id": [2**53 + 1, None],
        "dose": [Decimal("0.35"), Decimal("1.10")],
        "start": [dt.date(2020, 1, 1)] * 2,
        "end": pa.array(pd.to_datetime(["2020-01-03", None]).tz_localize("Asia/Shanghai")),
        "arm": pa.array(["z", "a"]).dictionary_encode(),
        "visits": [[1], [2, 3]],
    }
    parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet", missing=-99)
    assert identifiers(frame, "id") == [str(2**53 + 1), None]
    assert frame.dose.tolist() == [0.35, 1.1]
    assert_array_equal(evaluate(frame, "end - start"), [2, np.nan])
    assert categories(frame, "arm").levels == ("a", "z")
    pd.DataFrame({"arm": pd.Categorical(["a", "z"], ["z", "a"])}).to_parquet(tmp_path / "t.parquet")
    assert categories(read_table(tmp_path / "t.parquet"), "arm").levels == ("z", "a")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "dta"])
def test_the_frame_can_be_edited(tmp_path, suffix):
    path, table = tmp_path / f"t.{suffix}", pd.DataFrame({"x": [1.5, 2.5], "word": ["a", "b"]})
    getattr(table, "to_" + {"xlsx": "excel", "dta": "stata"}.get(suffix, suffix))(path)
    frame = read_table(path)
    frame.loc[0, "x"], frame.loc[0, "word"] = 7, "c"
    assert frame[["x", "word"]].to_dict("list") == {"x": [7, 2.5], "word": ["c", "b"]}


def test_choice_of_sheet(tmp_path):
    path = save_workbook(tmp_path / "two.xlsx", one=[["a", "b"], [1, 2]], 随访=[["c", "d"], [3, 4]])
    with pytest.raises(InputError, match=r"several sheets: 'one', '随访'.*--sheet"):
        read_table(path)
    assert list(read_table(path, sheet="随访")) == list(read_table(path, sheet=3)) == ["c", "d"]
    with pytest.raises(InputError, match="no sheet 'two'"):
        read_table(path, sheet="two")


def test_text_saved_under_an_excel_name(read):
    assert list(read("a\tb\n1\t2\n", "export.xls")) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "write"), [("t.sav", pyreadstat.write_sav), ("t.DTA", pyreadstat.write_dta)]
)
def test_codes_and_labels_are_both_kept(tmp_path, name, write):
    write(TRIAL, str(tmp_path / name), variable_value_labels=LABELS, column_labels={"time": "Months"})
    frame = read_table(tmp_path / name)
    assert_frame_equal(frame, TRIAL, check_dtype=False)
    assert column_label(frame, "time") == "Months"
    design, arrays = covariates_of(frame, "arm").fit()
    assert design.columns == ("arm[drug]",)
    for new in TRIAL, TRIAL.assign(arm=TRIAL.arm.map(LABELS["arm"])):
        assert_array_equal(design.build(new).matrix, arrays.matrix)
    for code in "dead", 2:
        assert_array_equal(event_status(frame, "died", event=code).values, [1, 0, np.nan, 1])
    with pytest.raises(InputError, match="9 in row 3, which looks like a code for a missing value"):
        numbers(frame, "died")


def test_spss_user_missing_values_are_blank(tmp_path):
    pyreadstat.write_sav(TRIAL, str(tmp_path / "t.sav"), missing_ranges={"died": [9]})
    assert_array_equal(read_table(tmp_path / "t.sav").died, [2, 1, np.nan, 2])


def test_sas_transport_and_parquet(tmp_path):
    pyreadstat.write_xport(TRIAL, str(tmp_path / "t.xpt"))
    pl.DataFrame(TRIAL.to_dict("list")).write_parquet(tmp_path / "data[1].parquet")
    pl.DataFrame({"decoy": [1]}).write_parquet(tmp_path / "data1.parquet")
    for name in "t.xpt", "data[1].parquet":
        assert_frame_equal(read_table(tmp_path / name), TRIAL, check_dtype=False)


@pytest.mark.parametrize(("name", "sheet"), [("trial.rds", None), ("two.RData", "trial")])
def test_files_written_by_r(name, sheet):
    frame = read_table(FILES / name, sheet=sheet)
    assert identifiers(frame, "id") == ["007", "008", "009", "010"]
    assert identifiers(frame, "site") == ["北京", None, "Köln", "Köln"]
    assert_array_equal(flags(frame, "status"), [1, np.nan, 0, 1])
    assert_array_equal(numbers(frame, "smoker"), [1, np.nan, 0, 1])
    assert_array_equal(evaluate(frame, "end - start"), [10.5, 366, np.nan, np.nan])
    assert categories(frame, "arm").levels == ("placebo", "药物", "high")
    assert_array_equal(frame.sex, [1, 2, 2, np.nan])
    assert categories(frame, "sex").levels == ("male", "female")


def test_several_r_frames_need_a_choice():
    with pytest.raises(InputError, match="several data frames: 'trial', 'visits'"):
        read_table(FILES / "two.RData")
    assert list(read_table(FILES / "two.RData", sheet="visits").row_name) == ["a", "b"]


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "xpt", "parquet", "rds"])
@pytest.mark.parametrize("share", [0.3, 0.9, 0.995])
def test_a_file_cut_short_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"t.{suffix}"
    long = pd.DataFrame({"x": np.arange(2000) / 7, "y": np.arange(2000) / 3, "z": 1.0})
    writers = {
        "xlsx": lambda: long.to_excel(path, index=False),
        "sav": lambda: pyreadstat.write_sav(long, str(path)),
        "dta": lambda: pyreadstat.write_dta(long, str(path)),
        "xpt": lambda: pyreadstat.write_xport(long, str(path)),
        "parquet": lambda: pl.DataFrame(long.to_dict("list")).write_parquet(path),
        "rds": lambda: path.write_bytes((FILES / "trial.rds").read_bytes()),
    }
    writers[suffix]()
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content)) | 1])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


def test_polars_frames():
    table = pl.DataFrame(
        {
            "x": [1.0, float("nan"), None],
            "died": [True, None, False],
            "arm": pl.Series(["z", None, "a"], dtype=pl.Enum(["z", "a"])),
            "start": [dt.date(2020, 1, 1)] * 3,
            "end": ["2020-01-03", None, "2020-02-01"],
            "id": [2**53 + 1, None, 7],
        }
    )
    for frame in as_frame(table), as_frame(table.lazy()):
        assert frame["id"][0] == 2**53 + 1 and frame["id"].dtype.kind == "i"
        assert_array_equal(numbers(frame, "x"), [1, np.nan, np.nan])
        assert_array_equal(flags(frame, "died"), [1, np.nan, 0])
        assert categories(frame, "arm").levels == ("z", "a")
        assert_array_equal(evaluate(frame, "end - start"), [2, np.nan, 31])


def test_frames_get_the_same_checks_as_files():
    with pytest.raises(InputError, match=r"row 3 \(index 2\) has 'Total'"):
        as_frame(pd.DataFrame({"id": ["1", "2", "Total"], "x": [1, 2, 3]}))
    with pytest.raises(InputError, match="repeats the column name 'x'"):
        as_frame(pd.DataFrame([[1, 2]], columns=["x", "x"]))
    with pytest.raises(InputError, match="not list"):
        as_frame([1, 2])

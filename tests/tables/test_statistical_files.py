"""What SPSS, Stata, SAS and R files mean by their dates, blanks and labels."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from cohortkit import InputError, fit_hazard, read_table
from cohortkit.compute import workers
from cohortkit.tables import (
    _statistical,
    categories,
    column_label,
    evaluate,
    identifiers,
    is_categorical,
    numbers,
)
from cohortkit.tables._source import value_labels
from cohortkit.tables.status import event_status

FILES = Path(__file__).parent / "files"


def test_a_sas_data_set():
    frame = read_table(FILES / "visits.sas7bdat")
    assert identifiers(frame, "id") == ["007", "b", "c"]
    assert_array_equal(numbers(frame, "weight"), [70.5, np.nan, -1.25])
    assert_array_equal(frame.day, np.array(["2018-05-06", "1880-05-06", "NaT"], "datetime64[D]"))
    assert_allclose(evaluate(frame, "seen - day"), [0.25, 1, np.nan])
    assert_allclose(numbers(frame, "waited"), [0.5, 1.5, np.nan])


def test_labels_come_from_the_catalogue_beside_a_sas_file(tmp_path, monkeypatch):
    """Only SAS writes catalogues, so this stands in for pyreadstat's reading of one."""
    formats = SimpleNamespace(value_labels={"SEX": {1.0: "Male", 2.0: "Female", "A": "Refused"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path: (None, formats))
    (tmp_path / "formats.sas7bcat").touch()
    frame = read_table(shutil.copy(FILES / "visits.sas7bdat", tmp_path))
    assert value_labels(frame, "weight") == {}
    assert categories(frame, "sex").levels == ("Male", "Female")


def test_a_sas_file_cut_short(tmp_path):
    (tmp_path / "cut.sas7bdat").write_bytes((FILES / "visits.sas7bdat").read_bytes()[:-1000])
    with pytest.raises(InputError, match="damaged"):
        read_table(tmp_path / "cut.sas7bdat")


def test_a_transport_file_with_two_data_sets(tmp_path):
    path = tmp_path / "two.xpt"
    pyreadstat.write_xport(pd.DataFrame({"x": [1.0, 2.0]}), str(path))
    content = path.read_bytes()
    path.write_bytes(content + content[240:])
    with pytest.raises(InputError, match="several data sets"):
        read_table(path)


@pytest.mark.parametrize(
    ("suffix", "shown_as", "stored"),
    [
        ("dta", "%tdDD/NN/CCYY", 21915),
        ("dta", "%tcDDmonCCYY_HH:MM", 21915 * 86_400_000),
        ("sav", "MOYR8", 159_690 * 86_400),
        ("xpt", "WORDDATE18.", 21915),
        ("xpt", "DTDATE9.", 21915 * 86_400),
    ],
)
def test_dates_in_any_display_format(tmp_path, suffix, shown_as, stored):
    write = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}[suffix]
    write(
        pd.DataFrame({"day": [stored, np.nan]}),
        str(tmp_path / f"t.{suffix}"),
        variable_format={"day": shown_as},
    )
    assert_array_equal(
        read_table(tmp_path / f"t.{suffix}").day, np.array(["2020-01-01", "NaT"], "datetime64[D]")
    )


def test_a_duration_may_pass_a_day(tmp_path):
    stay = pd.DataFrame({"stay": [36 * 3600.0]})
    pyreadstat.write_sav(stay, str(tmp_path / "t.sav"), variable_format={"stay": "TIME8"})
    assert numbers(read_table(tmp_path / "t.sav"), "stay").tolist() == [1.5]


def test_labelled_text_codes_beside_a_blank(tmp_path):
    labels = {"arm": {"1": "placebo", "2": "drug"}}
    arms = pd.DataFrame({"arm": ["1", "", "2"], "x": 1.0})
    pyreadstat.write_sav(arms, str(tmp_path / "t.sav"), variable_value_labels=labels)
    assert is_categorical(read_table(tmp_path / "t.sav"), "arm")


def test_old_and_new_stata_files_agree(tmp_path):
    table = pd.DataFrame(
        {
            "count": np.array([1, 2, 3], "int8"),
            "arm": pd.array([1, None, 2], "Int16"),
            "dose": np.array([0.5, np.nan, 2], "float32"),
            "site": ["Köln", "", "x" * 3000],
        }
    )
    frames = []
    for version in 117, 118:
        table.to_stata(tmp_path / "t.dta", version=version, write_index=False, value_labels={"arm": {1: "a"}})
        frames.append(read_table(tmp_path / "t.dta", encoding="utf-8" if version == 117 else None))
    assert_frame_equal(*frames)
    assert frames[0].attrs == frames[1].attrs
    assert frames[0].dtypes.tolist()[:3] == [np.int64, float, float]


def test_an_old_stata_file_in_gbk(tmp_path):
    as_bytes = "北京".encode("gbk").decode("latin-1")
    pd.DataFrame({"site": [as_bytes]}).to_stata(tmp_path / "t.dta", version=114, write_index=False)
    assert read_table(tmp_path / "t.dta", encoding="gbk").site[0] == "北京"


def test_sharing_out_the_columns_changes_nothing(tmp_path, monkeypatch):
    table = pd.DataFrame({"a": [1.0, np.nan], "b": ["x", "y"], "c": [3.0, 4.0]})
    pyreadstat.write_sav(table, str(tmp_path / "t.sav"))
    monkeypatch.setattr(_statistical, "_BYTES_WORTH_PROCESSES", 0)
    with workers(2):
        assert_frame_equal(read_table(tmp_path / "t.sav"), table)


def test_an_r_workspace():
    frame = read_table(FILES / "workspace.RData")
    assert frame.falling.tolist() == [3, 2, 1]
    assert identifiers(frame, "text") == ["1", None, "3"]
    assert identifiers(frame, "stage") == ["b", None, "a"]
    assert identifiers(frame, "latin") == ["Köln", "a", None]
    assert identifiers(frame, "long_id") == ["9007199254740993", "7", None]
    assert_array_equal(evaluate(frame, "local - day"), [1, 182, np.nan])
    assert_array_equal(frame[["outcome.time", "outcome.status"]], [[1.5, 1], [2, 0], [3, 1]])
    assert_array_equal(event_status(frame, "died").values, [0, np.nan, 1])
    assert column_label(frame, "died") == "Vital status"
    assert_array_equal(frame.income, [10, np.nan, 30])
    with pytest.raises(InputError, match="'<list>'"):
        numbers(frame, "notes")


def test_r_may_repeat_a_name():
    with pytest.raises(InputError, match="repeats the column name 'x'"):
        read_table(FILES / "repeated.rds")


def test_na_from_r_is_quiet_in_arithmetic():
    with np.errstate(invalid="raise"):
        assert np.isnan(read_table(FILES / "trial.rds").time.to_numpy() + 1).sum() == 1


def test_r_text_in_the_encoding_that_the_file_names(tmp_path):
    rdata.write_rds(tmp_path / "t.rds", pd.DataFrame({"site": ["ABCD"]}, dtype=object), compression=None)
    # An ASCII string becomes an unmarked one, as R on Chinese Windows wrote it.
    marked, unmarked = b"\0\4\0\x09\0\0\0\4ABCD", b"\0\0\0\x09\0\0\0\4" + "北京".encode("gbk")
    content = (tmp_path / "t.rds").read_bytes().replace(marked, unmarked)
    (tmp_path / "t.rds").write_bytes(content)
    with pytest.raises(InputError, match="--encoding"):
        read_table(tmp_path / "t.rds")
    (tmp_path / "t.rds").write_bytes(content.replace(b"UTF-8", b"CP936"))
    assert read_table(tmp_path / "t.rds").site[0] == "北京"


@pytest.mark.parametrize("label", ["None", "-"])
def test_a_code_labelled_none_is_an_answer_and_not_a_blank(tmp_path, label):
    data = pd.DataFrame({"months": [1.0, 2, 3, 4], "relapse": [0.0, 1, 0, 1]})
    labels = {"relapse": {0: label, 1: "Relapse"}}
    pyreadstat.write_sav(data, str(tmp_path / "a.sav"), variable_value_labels=labels)
    assert numbers(read_table(tmp_path / "a.sav"), "relapse").tolist() == [0, 1, 0, 1]
    result = fit_hazard("Surv(months, relapse) ~ 1", tmp_path / "a.sav", model="exponential", event=1)
    assert (result.rows.used, result.glance()["events"][0]) == (4, 2)

import json
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.compute import Floats
from cohortkit.results import Record, _saving, read_saved, subject_table, write_saved
from cohortkit.tables import RowCounts
from cohortkit.text import Text


@dataclass(frozen=True)
class Model:
    values: Floats
    table: pd.DataFrame
    by_name: dict[str, Floats | None]
    limit: float | str


MODEL = Model(
    np.array([[0.1, np.nan], [np.inf, 1e-300]]),
    pd.DataFrame({"term": ["年龄", None], "n": pd.array([1, None], dtype="Int64"), "ok": [True, False]}),
    {"type": np.ones(1, dtype=np.float32), "none": None},
    "auto",
)
RECORD = Record({"seed": 2**60, "at": np.inf}, RowCounts(5, ((Text("{n} blank", n=np.int64(2)), 2),)))


@pytest.fixture
def path(tmp_path):
    write_saved(tmp_path / "model.npz", "hazard", MODEL, RECORD)
    return tmp_path / "model.npz"


def test_everything_comes_back(path):
    saved = read_saved(path)
    model = saved.model(Model)
    np.testing.assert_array_equal(model.values, MODEL.values, strict=True)
    pd.testing.assert_frame_equal(model.table, MODEL.table)
    assert model.by_name["type"].dtype == np.float32 and model.by_name["none"] is None
    assert (model.limit, saved.record) == ("auto", RECORD)


def test_any_truncation_or_changed_byte_is_named_or_harmless(path):
    whole = path.read_bytes()
    for cut in range(0, len(whole), 37):
        path.write_bytes(whole[:cut])
        with pytest.raises(ck.InputError, match="damaged or truncated"):
            read_saved(path)
    for place in range(0, len(whole), 5):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            np.testing.assert_array_equal(read_saved(path).model(Model).values, MODEL.values)
        except ck.InputError as error:
            assert "damaged" in str(error) or "limit" in str(error)


def test_a_newer_format_says_so(path):
    np.savez(path, header=np.frombuffer(json.dumps({"format": 2}).encode(), dtype=np.uint8))
    with pytest.raises(ck.InputError, match="format 2, newer"):
        ck.load(path)


def test_another_analysis_s_fields_are_damage(path):
    with pytest.raises(ck.InputError, match="damaged"):
        ck.load(path)


def test_a_pickle_is_never_run(path, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for write in (lambda: path.write_bytes(pickle.dumps(Touch())), lambda: np.savez(path, header=[Touch()])):
        write()
        with pytest.raises(ck.InputError, match="not a cohortkit model"):
            ck.load(path)
    assert not (tmp_path / "ran").exists()


def test_a_model_past_the_limit_is_neither_loaded_nor_saved(path, monkeypatch):
    saved = path.read_bytes()
    monkeypatch.setattr(_saving, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(ck.InputError, match="limit"):
        ck.load(path)
    with pytest.raises(ck.InputError, match="could not be loaded again"):
        write_saved(path, "hazard", MODEL, RECORD)
    assert path.read_bytes() == saved


def test_subjects_keep_every_input_row_and_column():
    frame = pd.DataFrame({"id": ["007", "8", "9"], "used": 1, "used_input": 2}, index=[5, 5, 1])
    table = subject_table(frame, np.array([True, False, True]), {"profile": np.array([2, 1])})
    assert list(table.columns) == ["id", "used_input_input", "used_input", "used", "profile"]
    assert table["id"].tolist() == ["007", "8", "9"] and table["profile"].tolist() == [2, pd.NA, 1]

"""Writing and then reading changes nothing, and a spreadsheet finds no formula."""

import csv

import numpy as np
import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from cohortkit import read_table
from cohortkit.tables import write_csv

# Text that ends in a letter which no number, blank or total ends in.
words = st.text("=+-@'\",;\t\n|<$[ 0.7aé年😀", max_size=6).map(lambda text: text.strip() + "z")
kinds = [st.floats(), st.integers(-(10**15) + 1, 10**15 - 1), st.booleans(), words, words | st.just(np.nan)]


@st.composite
def frames(draw):
    n = draw(st.integers(1, 3))
    names = draw(st.lists(words.filter(lambda word: "\n" not in word), min_size=1, max_size=4, unique=True))
    columns = {name: draw(st.lists(draw(st.sampled_from(kinds)), min_size=n, max_size=n)) for name in names}
    return pd.DataFrame({"row": range(n), **columns})


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(frames())
@example(pd.DataFrame({"row": [0], ";z": [";z"]}))
def test_round_trip(tmp_path_factory, frame):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_csv(frame, path)
    assert_frame_equal(read_table(path), frame, check_exact=True)


def test_text_is_escaped_and_numbers_are_not(tmp_path):
    frame = pd.DataFrame(
        {
            "=1+1": ["=A1", "-", "@x", "'+1"],
            "x": [-1.5, -np.inf, np.nan, -2e-300],
            "id": [7, np.nan, -8, 9],
            "mixed": [-1, "-1", None, "007"],
            "day": pd.to_datetime(["2020-01-02", None, "2020-01-03", "2020-01-02"]),
        }
    )
    write_csv(frame, tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["'=1+1", "x", "id", "mixed", "day"],
        ["'=A1", "-1.5", "7", "-1", "2020-01-02"],
        ["'-", "-inf", "", "'-1", ""],
        ["'@x", "", "-8", "", "2020-01-03"],
        ["''+1", "-2e-300", "9", "007", "2020-01-02"],
    ]


def test_long_tables_keep_their_order_and_excel_gets_its_mark(tmp_path):
    frame = pd.DataFrame({"row": range(300_000), "性别": pd.Categorical(["男", "女"] * 150_000)})
    write_csv(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfrow,")
    assert_frame_equal(read_table(tmp_path / "out.csv"), frame.astype({"性别": str}))

import numpy as np
import pandas as pd

from cohortkit.report import baseline_table
from cohortkit.report._cells import cells

FRAME = pd.DataFrame(
    {
        "age": [41.0, 52, 63, 74, np.nan, 99],
        "sex": ["F", "M", "F", "F", "M", "X"],
        "count": [3.0, 1, 2, 1, 2, 1],
    }
)


def test_worked_by_hand():
    used = np.arange(6) < 5
    table = cells(
        baseline_table(FRAME, ["age", "sex"], used=used, groups=[("young", FRAME["age"].values < 60)])
    )
    assert table.headers == ["Characteristic", "All (n = 5)", "young (n = 2)"]
    assert [tuple(cell.strip() for cell in row) for row in table.rows] == [
        ("age", "57.5 (49.2, 65.8)", "46.5 (43.8, 49.2)"),
        ("Missing", "1", "0"),
        ("sex", "", ""),
        ("F", "3 (60.0%)", "1 (50.0%)"),
        ("M", "2 (40.0%)", "1 (50.0%)"),
    ]


def test_a_weight_is_a_repeated_row():
    weighted = baseline_table(FRAME, ["age", "sex"], weights=FRAME["count"].to_numpy())
    repeated = baseline_table(FRAME.loc[FRAME.index.repeat(FRAME["count"])], ["age", "sex"])
    assert cells(weighted) == cells(repeated)


def test_a_grade_is_counted_and_a_row_has_one_precision():
    frame = pd.DataFrame({"grade": [0, 0.5, 1] * 20, "score": [2.0] * 30 + list(np.arange(30) / 7)})
    rows = cells(baseline_table(frame, ["grade", "score"], groups=[("first", np.arange(60) < 30)])).rows
    assert [row[1] for row in rows[1:4]] == ["20 (33.3%)"] * 3
    assert rows[4][1:] == ("2.0000 (2.0000, 2.0357)", "2.0000 (2.0000, 2.0000)")

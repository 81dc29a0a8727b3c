"""The rows that are accepted, how they are read, and the refusals."""

import numpy as np
import pytest

from cohortkit import InputError
from cohortkit.hazard._intervals import RowTypes, check_intervals

NAN, INF = np.nan, np.inf


def test_blank_ends_and_row_types():
    rows = check_intervals([NAN, 1, 2, 3, 0, 0], [2, NAN, 2, 4, INF, 5], [0, 0, 0, 1, 0, 2])
    assert rows.left.tolist() == [0, 1, 2, 3, 0, 2]
    assert rows.right.tolist() == [2, INF, 2, 4, INF, 5]
    assert rows.counts() == RowTypes(exact=1, left_censored=2, interval=1, right_censored=1, uninformative=1)
    assert rows.last_time == 5


@pytest.mark.parametrize(
    ("left", "right", "entry", "weight", "cause"),
    [
        (3, 2, 0, 1, "left end is after"),
        (-1, 2, 0, 1, "negative"),
        (INF, INF, 0, 1, "infinite"),
        (NAN, NAN, 0, 1, "Both ends"),
        (0, 0, 0, 1, "time 0"),
        (2, 2, 2, 1, "Entry is not before"),
        (1, 3, 2, 1, "before entry"),
        (1, 3, NAN, 1, "entry time"),
        (1, 3, 0, -1, "weight"),
    ],
)
def test_refusals_name_the_row(left, right, entry, weight, cause):
    with pytest.raises(InputError, match=f"{cause}.* row 2\\b"):
        check_intervals([1, left], [2, right], [0, entry], [1, weight])


def test_data_without_an_event_are_refused():
    with pytest.raises(InputError, match="No row has an event"):
        check_intervals([1, 2], [INF, 3], weights=[1, 0])

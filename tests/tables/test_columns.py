"""Numbers, categories, status codes and dates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cohortkit import InputError
from cohortkit.tables import categories, clusters, clusters_used, evaluate, is_categorical, numbers, weights
from cohortkit.tables.status import event_status


def column(*values):
    return pd.DataFrame({"x": list(values)})


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_numbers_stored_as_text(dtype):
    assert_array_equal(numbers(column(" 1.5", "2", "NA", None).astype(dtype), "X"), [1.5, 2, np.nan, np.nan])


@pytest.mark.parametrize("cell", ["<0.01", "1_000", "12 mg", "none", "1.2.3", "5%", "l2"])
def test_a_word_among_numbers_is_refused_and_is_no_category(cell):
    frame = column("1.5", "2", cell, "3")
    assert not is_categorical(frame, "x")
    with pytest.raises(InputError, match=r"'x' has .* in row 3 \(index 2\)"):
        numbers(frame, "x")


def test_a_missing_value_code_is_refused_only_where_it_stands_apart():
    with pytest.raises(InputError, match="--missing=-999"):
        numbers(column(1.2, -999, -3), "x")
    assert numbers(column(-99, -80, 3), "x")[0] == -99


def test_order_of_levels():
    assert categories(column("stage 10", "b", "Stage 2", "10", "9"), "x").levels == (
        "9",
        "10",
        "b",
        "Stage 2",
        "stage 10",
    )
    assert categories(column(2.0, np.nan, -1.5), "x").levels == ("-1.5", "2")


def test_which_words_are_blank_among_categories():
    assert categories(column("None", "mild", "NA", "-", " mild "), "x").codes.tolist() == [1, 0, -1, -1, 0]
    assert categories(column("-", "+", "++"), "x").levels == ("+", "++", "-")


@pytest.mark.parametrize("twin", ["male", "Ｍale", "Male."])
def test_levels_that_differ_by_a_slip(twin):
    with pytest.raises(InputError, match=rf"'{twin}' in row 3 .* 'Male' elsewhere"):
        categories(column("Male", "Male", twin, "Female"), "x")


def test_genotypes_differ_in_case_on_purpose():
    assert len(categories(column("AA", "Aa", "aa"), "x").levels) == 3


def test_weights_and_clusters():
    assert clusters(column("007", "7", None, "007"), "x").tolist() == [0, 1, -1, 0]
    with pytest.raises(InputError, match="negative in row 2"):
        weights(column(1, -1), "x")
    with pytest.raises(InputError, match="fewer than two clusters"):
        clusters_used(np.array([0, 0, 1]), np.array([True, True, False]), "x")


@pytest.mark.parametrize(
    ("yes", "no"),
    [(1, 0), (True, False), ("TRUE", "false"), ("Yes ", "no"), ("是", "否"), ("1.0", "０"), ("Y", "N")],
)
def test_yes_and_no(yes, no):
    assert_array_equal(event_status(column(yes, no, None, "NA"), "x").values, [1, 0, np.nan, np.nan])


@pytest.mark.parametrize(
    ("cells", "codes", "message"),
    [
        ([1, 2, 2], {}, "coded 1/2 .* --event"),
        ([0, 1, 2], {}, "'2' in row 3"),
        (["0", "1", "l"], {}, "'l' in row 3"),
        (["yes", "no", "yse"], {}, "'yse' in row 3"),
        (["dead", "alive"], {}, "--event"),
        (["dead", "dead", "daed", "alive"], {"event": "dead"}, "'daed' in row 3.*typo for 'dead'"),
        (["dead", "alive", "alive", "alve"], {"event": "dead"}, "typo for 'alive'"),
        (["1", "1", "2", "2", "l"], {"event": 2}, "'l' in row 5"),
        ([1, 1, 2, 2, 22], {"event": 2}, "typo for '2'"),
        (["dead", "alive"], {"event": "deda"}, "Did you mean 'dead'"),
        (["dead", "-"], {"event": "dead"}, "no event or an unknown status"),
        (["a", "b", "c"], {"event": "a", "censored": "b"}, "'c' in row 3.*none of the options"),
        (["a", "b"], {"event": "a", "alive": "a"}, "both event and alive"),
    ],
)
def test_a_doubtful_status_is_an_error_and_never_a_blank(cells, codes, message):
    with pytest.raises(InputError, match=message):
        event_status(column(*cells), "x", **codes)


def test_a_cause_column():
    frame = column("Cancer", "alive", "cause 1", "cause 2", "cause 2", "not known", None, "cancer")
    status = event_status(frame, "x", event="cancer", alive="alive", unknown=["not known"])
    assert_array_equal(status.values, [1, 0, 0, 0, 0, np.nan, np.nan, 1])
    assert np.flatnonzero(status.alive).tolist() == [1]
    assert "cause 1 (1), cause 2 (2)" in str(status.notes[0])


def test_survivors_may_be_the_blank_rows():
    status = event_status(column("cancer", None, "unknown", "stroke"), "x", event="cancer", alive="")
    assert_array_equal(status.values, [1, 0, np.nan, 0])
    assert status.alive.tolist() == [False, True, False, False]


def test_labels_that_contradict_the_codes():
    frame = column(0, 1)
    frame.attrs["value_labels"] = {"x": {0: "dead", 1: "Alive"}}
    with pytest.raises(InputError, match="1 is labelled 'Alive'"):
        event_status(frame, "x")


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d%b%Y",
        "%B %d, %Y",
        "%Y年%m月%d日",
        "%Y%m%d",
        "%Y-%m-%d %I:%M %p",
    ],
)
def test_follow_up_from_dates(read, form):
    dates = pd.DataFrame({"start": ["2020-01-02", "2020-02-03"], "end": ["2020-03-25", "2021-02-03"]})
    text = dates.apply(lambda days: pd.to_datetime(days).dt.strftime(form)).to_csv(index=False)
    assert evaluate(read(text), "end - start").tolist() == [83, 366]


def test_day_or_month_first(read):
    text = "start,end\n01/02/2020,01/03/2020\n"
    with pytest.raises(InputError, match=r"'end' has '01/03/2020' in row 2.*day or the month.*--dates"):
        evaluate(read(text), "end - start")
    assert evaluate(read(text, dates="day-first"), "end - start").tolist() == [29]
    assert evaluate(read(text, dates="month-first"), "end - start").tolist() == [1]


@pytest.mark.parametrize(
    ("end", "expression", "message"),
    [
        ("2020-02-30", "end - start", "row 3, which is not a possible date"),
        ("lost", "end - start", "'lost' in row 3"),
        ("1/2/20", "end - start", "four digits"),
        ("2019-02-03", "end - start", "negative in row 3"),
        ("2020-02-03", "end", "needs a start date"),
        ("2020-02-03", "end - n", "treats a date as a number"),
    ],
)
def test_doubtful_dates(read, end, expression, message):
    with pytest.raises(InputError, match=message):
        evaluate(read(f"start,end,n\n2020-01-01,2020-05-05,1\n2020-01-01,{end},2\n"), expression)

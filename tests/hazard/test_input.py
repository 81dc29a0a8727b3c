"""Ways to state the outcome, refusals, and the command line."""

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.hazard import _study, simulate

FORMULA = "Interval(left, right) ~ x1 + x2"


@pytest.fixture
def data():
    return simulate(120, truth="weibull")


def coefficients(formula, rows, **options):
    return ck.fit_hazard(formula, rows, model="weibull", **options).tidy()["estimate"]


def test_every_way_to_write_an_outcome_gives_the_same_fit(data):
    blank = data.assign(left=data["left"].replace(0, np.nan), right=data["right"].replace(np.inf, np.nan))
    np.testing.assert_allclose(coefficients(FORMULA, blank), coefficients(FORMULA, data))
    time, seen = data["true_time"].clip(upper=5), data["true_time"] < 5
    rows = data.assign(
        time=time, fate=np.where(seen, "ill", "well"), start=time / 4, left=time, right=time.where(seen)
    )
    expected = coefficients(FORMULA, rows, entry="start")
    np.testing.assert_allclose(coefficients("Surv(start, time, fate) ~ x1 + x2", rows, event="ill"), expected)
    once = simulate(200, visits="current-status")
    once = once.assign(
        ill=np.isfinite(once["right"]), visit=once["right"].replace(np.inf, np.nan).fillna(once["left"])
    )
    np.testing.assert_allclose(
        coefficients("CurrentStatus(visit, ill) ~ x1 + x2", once), coefficients(FORMULA, once)
    )


def test_blank_rows_are_counted_and_kept(data):
    data.loc[[3, 5], "x2"] = np.nan
    data.loc[7, ["left", "right"]] = [0, np.inf]
    result = ck.fit_hazard(FORMULA, data, members=1)
    assert result.rows.used == 118 and "x2 is blank: 2" in str(result) and "no information" in str(result)
    assert list(np.flatnonzero(~result.augment()["used"])) == [3, 5]
    assert list(result.predict(data[2:5], 1)["estimate"].isna()) == [False, True, False]


@pytest.mark.parametrize(
    ("left", "right", "entry"),
    [(3, 2, 0), (-1, 2, 0), (np.inf, np.inf, 0), (np.nan, np.nan, 0), (0, 0, 0), (0, 2, 2), (1, 3, 2)],
)
def test_an_impossible_row_is_named_as_the_file_numbers_it(data, tmp_path, left, right, entry):
    data = data.assign(entry=0.0)
    data.loc[2, "x2"] = np.nan
    data.loc[10, ["left", "right", "entry"]] = [left, right, entry]
    data.to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(ck.InputError, match=r"row 12\b"):
        ck.fit_hazard(FORMULA, tmp_path / "data.csv", entry="entry")


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        (FORMULA, {"model": "forest"}, "model must be"),
        (FORMULA, {"members": 0}, "members"),
        (FORMULA, {"at": 7}, "within follow-up"),
        (FORMULA, {"bootstrap": 3}, "bootstrap"),
        (FORMULA, {"start": 1}, "start applies"),
        (FORMULA, {"model": "turnbull"}, "each combination"),
        (FORMULA, {"model": "cox", "cluster": "x1"}, "tell the 2 clusters apart"),
        (FORMULA + " + I(2 * x2)", {}, "x2"),
        (FORMULA + " + s(x3)", {}, "fit_quantile"),
        ("Surv(log(true_time), x1) ~ x2", {}, "time itself"),
        ("Surv(true_time, x1 > 5) ~ x2", {}, "No row has an event"),
    ],
)
def test_bad_options_name_their_cause(data, formula, options, cause):
    with pytest.raises(ck.InputError, match=cause):
        ck.fit_hazard(formula, data, **options)


def test_an_infinite_coefficient_is_warned_of_and_heads_the_report(data):
    data = data.assign(spared=np.isinf(data["right"]) & (data["id"] % 2 == 0))
    with pytest.warns(ck.StatisticalWarning, match="goes to infinity"):
        result = ck.fit_hazard(FORMULA + " + spared", data, model="cox")
    assert "goes to infinity" in str(result.document().sections[1].blocks)


def test_too_many_columns_for_a_network_are_refused():
    data = simulate(1000).assign(site=np.arange(1000) % 150)
    with pytest.raises(ck.InputError, match="limit for the network model is 100"):
        ck.fit_hazard("Interval(left, right) ~ C(site)", data)


def test_the_command_writes_what_python_gives(cli, data, tmp_path):
    data.to_csv(file := tmp_path / "data.csv", index=False)
    options = [
        "--members",
        2,
        "--standardise",
        "x2",
        "--values",
        -1,
        1,
        "--imputations",
        2,
        "--compare",
        "cox",
    ]
    out = tmp_path / "out"
    assert cli("hazard", file, FORMULA, *options, "--out", out).status == 0
    assert "x2 = -1" in (out / "groups" / "figures" / "hazard.svg").read_text(encoding="utf-8")
    result = ck.fit_hazard(FORMULA, file, members=2)
    np.testing.assert_allclose(pd.read_csv(out / "terms.csv")["estimate"], result.tidy()["estimate"])
    curves = pd.read_csv(out / "curves.csv").query("kind == 'hazard'")
    np.testing.assert_allclose(
        curves["estimate"], result.curves(kind="hazard", standardise={"x2": [-1, 1]})["estimate"]
    )
    assert len(pd.read_csv(out / "imputed.csv")) == 240
    assert "Held-out scores" in (out / "report.html").read_text(encoding="utf-8")
    assert (
        cli("predict", out / "model.npz", file, "--kind", "quantiles", "--out", tmp_path / "new").status == 0
    )
    refused = cli("hazard", file, "Interval(left, rihgt) ~ x1", "--out", tmp_path / "none")
    assert refused.status == 2 and "right" in refused.err and not (tmp_path / "none").exists()


def test_the_command_pools_estimates(cli, tmp_path):
    (tmp_path / "fits.csv").write_text("term,estimate,std_error\na,1,1\na,2,1\na,3,1\n")
    assert cli("pool", tmp_path / "fits.csv", "--out", tmp_path / "out").status == 0
    assert pd.read_csv(tmp_path / "out" / "terms.csv")["std_error"].item() == pytest.approx(np.sqrt(7 / 3))


def test_the_study_ranks_the_methods(monkeypatch):
    monkeypatch.setattr(
        _study, "CELLS", (_study.MAIN, _study.SINGLE_VISIT, _study.Cell("weibull", 250, "wide", False))
    )
    errors = _study.study(1, jobs=1).tables["hazard_error"].iloc[0]
    assert errors["network"] < 0.3 < errors["imputed-network"] < errors["weibull"]

"""Each refusal names its cause."""

import numpy as np
import pytest

import cohortkit as ck
from cohortkit.quantile import simulate

FORMULA = "Surv(y, status) ~ z1 + z2 + vc(x, by=u)"
DATA = simulate(200)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"status": 0}, {}, "No events"),
        ({"status": np.nan}, {}, "No known status"),
        ({"u": 0.5}, {}, r"vc\(x, by=u\) needs a variable that varies"),
        ({"u": DATA["id"] % 3}, {}, "at least four distinct values"),
        ({"z2": 1 - DATA["z1"]}, {}, "z2"),
        ({"z2": DATA["x"]}, {}, r"Dependent columns: vc\(x, by=u\)"),
        ({"y": 1.0}, {}, "same in every row"),
        ({"y": np.nan}, {}, "No row can be used: y is blank"),
        ({"died": DATA["id"] > 100}, {"eligible": "died"}, "status is blank in rows .* cannot be"),
        ({"died": DATA["status"].isna()}, {"eligible": "died"}, "No known status among the eligible"),
        ({}, {"levels": [0.5, 1.0]}, "strictly between 0 and 1"),
        ({}, {"levels": [0.5, 0.5]}, "distinct"),
        ({}, {"levels": 100}, "levels"),
        ({}, {"method": "impute"}, "method"),
        ({}, {"horizon": "none"}, "horizon must be"),
        ({}, {"horizon": -50}, "outcome's scale"),
        ({}, {"bootstrap": 10**6}, "bootstrap"),
        ({}, {"knots": 51}, "knots"),
        ({}, {"knots": [2.0]}, "must lie in its range"),
        ({}, {"knots": {"age": 2}}, "knots names"),
        ({}, {"strata": "z1", "censoring": "cox"}, "strata go with"),
        ({}, {"status_penalty": -1}, "status_penalty"),
    ],
)
def test_bad_input(changes, options, message):
    with pytest.raises(ck.InputError, match=message):
        ck.fit_quantile(FORMULA, DATA.assign(**changes), **options)


def test_too_many_columns():
    curves = " + ".join(f"s(u + {shift} * x)" for shift in range(10))
    with pytest.raises(ck.InputError, match="more than 500 columns"):
        ck.fit_quantile(f"Surv(y, status) ~ {curves}", DATA, knots=50)


def test_late_entry():
    with pytest.raises(ck.InputError, match="without late entry"):
        ck.fit_quantile("Surv(u, time, status) ~ z1", DATA)


def test_a_group_without_events():
    data = DATA.assign(rare=(DATA["status"] == 0) & (DATA["y"] < 1))
    with pytest.raises(ck.FitError, match="Too few events to estimate rare"):
        ck.fit_quantile("Surv(y, status) ~ z1 + rare", data, censoring="km")


def test_every_level_beyond_the_horizon():
    data = simulate(2000, blank=0)
    with pytest.raises(ck.FitError, match="Ask for levels below that share"):
        ck.fit_quantile("Surv(y, status) ~ z1", data, levels=[0.25, 0.5], horizon=-2.5)


def test_an_unbounded_augmented_loss():
    with pytest.raises(ck.FitError, match="negative weights"):
        for seed in range(30):
            ck.fit_quantile(FORMULA, simulate(60, blank=0.6, seed=seed), method="augmented", bootstrap=0)


def test_separation_without_the_ridge():
    data = DATA.assign(status=(DATA["y"] < 1).where(DATA["status"].notna()))
    with pytest.raises(ck.FitError, match="status_penalty"):
        ck.fit_quantile(FORMULA, data, status_model="linear", status_penalty=0)

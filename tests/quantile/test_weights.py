"""The working status and the censoring weights: by hand, against slow twins, and by their identities."""

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.quantile import simulate
from tests.quantile import twins
from tests.quantile.cohorts import closing_cohort

LINEAR = "Surv(y, status) ~ z1 + z2 + x"
COVARIATES = ["z1", "z2", "x"]


def subjects(data, formula=LINEAR, **options):
    return ck.fit_quantile(formula, data, bootstrap=0, **options).augment()


def test_the_worked_example_with_ties():
    data = pd.DataFrame({"y": [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4], "status": [1, 1, 1, 0, 0, 0, 1, 1, 0, 0, 1]})
    weights = subjects(data, "Surv(y, status) ~ 1", horizon=None)["censoring_weight"]
    np.testing.assert_allclose(weights, [1, 1, 1, 0, 0, 0, 1.6, 1.6, 0, 0, 2.4])


@pytest.mark.parametrize("method", ["imputation", "calibration"])
def test_weights_are_the_jumps_of_the_kaplan_meier_curve(method):
    data = simulate(200, follow_up="early-end", seed=1).round({"y": 1})
    fitted = subjects(data, method=method, censoring="km", horizon=None)
    y, status = fitted["y"].to_numpy(), fitted["working_status"].to_numpy()
    survival = np.cumprod([1 - status[y == time].sum() / np.sum(y >= time) for time in np.unique(y)])
    jumps = fitted.groupby("y")["censoring_weight"].sum() / len(y)
    np.testing.assert_allclose(jumps.cumsum(), 1 - survival, atol=1e-12)


def test_strata_have_their_own_curves_and_share_the_earliest_horizon():
    fitted = subjects(
        simulate(300, follow_up="by-covariate", censored=0.4, blank=0).round({"y": 1}), strata="z1"
    )
    groups = [(group["y"].to_numpy(), group["status"].to_numpy()) for _, group in fitted.groupby("z1")]
    limit = min(max(t for t in y if twins.kaplan_meier_before(y, status, t) >= 0.2) for y, status in groups)
    expected = [
        (1 if row.y >= limit else row.status)
        / twins.kaplan_meier_before(*groups[int(row.z1)], min(row.y, limit))
        for row in fitted.itertuples()
    ]
    assert (fitted["horizon"] == limit).all()
    np.testing.assert_allclose(fitted["censoring_weight"], expected, atol=1e-12)


@pytest.mark.parametrize(("censoring", "periods"), [("cox", 1), ("auto", 5)])
@pytest.mark.parametrize(("digits", "limit"), [(8, None), (1, None), (1, 1.45), (8, 0.2)])
def test_cox_weights_and_horizons_match_the_twin(censoring, periods, digits, limit):
    data = simulate(250, follow_up="by-covariate", censored=0.35, blank=0.3, seed=2).round({"y": digits})
    fitted = subjects(data, censoring=censoring, horizon=limit or "auto")
    y, status = fitted["y"].to_numpy(), fitted["working_status"].to_numpy()
    weights, horizons = twins.cox_weights(data[COVARIATES].to_numpy(), y, status, periods, limit or np.inf)
    np.testing.assert_allclose(fitted["horizon"], horizons)
    np.testing.assert_allclose(fitted["censoring_weight"], weights, atol=1e-6)
    assert weights.max() <= 5


def test_only_eligible_rows_are_modelled():
    data = simulate(300, censored=0.4, blank=0.3)
    data["died"] = (data["status"] != 0) | (data["id"] % 2 == 0)
    fitted, dead = (
        subjects(data, method="calibration", status_model="linear", eligible="died"),
        data[data["died"]],
    )
    chance = twins.logistic(
        dead[["y", *COVARIATES]].to_numpy(), dead["status"].to_numpy(), dead["status"].notna()
    )
    np.testing.assert_allclose(fitted["working_status"][data["died"]], chance, atol=1e-6)
    assert (fitted["working_status"][~data["died"]] == 0).all()


def test_the_augmented_fit_keeps_negative_weights_and_is_a_local_minimum():
    data = simulate(600, blank=0.4, seed=3)
    result = ck.fit_quantile(
        LINEAR, data, method="augmented", status_model="linear", censoring="km", horizon=None, bootstrap=0
    )
    fitted, known = result.augment(), data["status"].notna().to_numpy()
    columns = data[["y", *COVARIATES]].to_numpy()
    m, pi = (
        twins.logistic(columns, data["status"].to_numpy(), known),
        twins.logistic(columns, known, slice(None)),
    )
    expected = m + np.where(known, data["status"] - m, 0) / np.maximum(pi, 0.05)
    np.testing.assert_allclose(fitted["working_status"], expected, atol=1e-5)
    weight, taus, best = fitted["censoring_weight"].to_numpy(), result.model.levels, result.model.coefficients
    assert weight.min() < 0

    def loss(coefficients):
        residual = (columns[:, 0] - columns[:, 1:] @ coefficients[:3])[:, None] - coefficients[3:]
        return weight @ np.sum(residual * (taus - (residual < 0)), axis=1)

    assert loss(best) == pytest.approx(result.glance()["objective"][0], rel=1e-10)
    assert all(
        loss(best + step) > loss(best) for step in 1e-7 * np.random.default_rng(0).normal(size=(200, 8))
    )


def test_blanks_take_the_value_that_all_known_statuses_share():
    data = simulate(100, censored=0)
    with pytest.warns(ck.StatisticalWarning, match="Every known status"):
        assert (subjects(data)["working_status"] == 1).all()


def test_an_end_of_follow_up_fixed_by_a_covariate_becomes_the_horizon():
    data = simulate(3000, follow_up="entry-date", censored=0.05)
    result = ck.fit_quantile(LINEAR, data, bootstrap=0)
    assert result.glance()["follow_up_fixed_by"][0] == "z2"
    middle = data["z2"].between(-0.5, 1.5)
    for horizons in (result.augment()["horizon"], result.augment(data)["horizon"]):
        assert (horizons <= 2 - 0.7 * data["z2"] + 1e-12).all()
        np.testing.assert_allclose(horizons[middle], 2 - 0.7 * data["z2"][middle], atol=0.06)
    assert ck.fit_quantile(LINEAR, simulate(3000), bootstrap=0).glance()["follow_up_fixed_by"][0] is None


@pytest.mark.parametrize("window", [0, 0.5])
def test_an_end_that_two_covariates_fix_is_the_horizon_of_new_people_too(window, tmp_path):
    data = closing_cohort(3000, window)
    result = ck.fit_quantile("Surv(log(time), status) ~ arm + marker + entry", data, bootstrap=0)
    result.save(tmp_path / "model.npz")
    for fitted in (result.augment(), ck.load(tmp_path / "model.npz").augment(data)):
        early = data["close"] - window - fitted["horizon"]
        assert early.min() > -0.03 and early.median() < 0.03
    followed = result.augment().query("time >= horizon")
    assert np.mean(followed["censoring_weight"] / np.exp(followed["horizon"] / 25)) == pytest.approx(
        1, abs=0.02
    )


def test_the_earlier_of_two_ends_holds():
    data = simulate(4000, censored=0, blank=0)
    close = np.minimum(2 - 0.7 * data["z2"], 3 - 2 * data["u"] - data["z1"])
    data = data.assign(y=np.minimum(data["y"], close), status=data["y"] <= close)
    horizons = subjects(data, "Surv(y, status) ~ z1 + z2 + vc(x, by=u)", knots=1)["horizon"]
    assert (horizons <= close + 1e-9).all()
    assert np.median(close - horizons) < 0.01


def test_drop_out_that_depends_strongly_on_a_covariate_is_not_a_fixed_end():
    data, random = simulate(2000, censored=0, blank=0), np.random.default_rng(0)
    end = 2 + 1.5 * data["z2"] + 1.5 * data["z1"] + np.log(random.exponential(size=len(data)))
    data = data.assign(y=np.minimum(data["y"], end), status=data["y"] <= end)
    assert ck.fit_quantile(LINEAR, data, bootstrap=0).glance()["follow_up_fixed_by"][0] is None


def test_the_floor_rises_until_the_weights_average_one():
    data = simulate(5000, follow_up="entry-date", censored=0, blank=0)
    facts = ck.fit_quantile(LINEAR, data, censoring="cox", bootstrap=0).glance().iloc[0]
    assert facts["floor"] > 0.5
    assert facts["mean_weight"] == pytest.approx(1, abs=0.02)


def test_new_people_get_the_horizon_of_the_fitted_ones():
    data = simulate(3000, follow_up="by-covariate", censored=0.4, blank=0).round({"y": 1})
    result = ck.fit_quantile(LINEAR, data, bootstrap=0)
    own, again = result.augment()["horizon"], result.augment(data)["horizon"]
    assert own.nunique() > 1
    np.testing.assert_allclose(again, own, atol=np.ptp(data["y"]) / 512)

"""The bootstrap, and the checks of the assumptions."""

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.compute import stream
from cohortkit.compute.resample import bootstrap_weights
from cohortkit.quantile import simulate
from cohortkit.quantile._checks import tipping_point

FORMULA = "Surv(y, status) ~ z1 + z2 + vc(x, by=u)"
LINEAR = "Surv(y, status) ~ z1 + z2"


@pytest.fixture(scope="module")
def data():
    return simulate(400, blank=0.4)


@pytest.fixture(scope="module")
def result(data):
    return ck.fit_quantile(FORMULA, data, bootstrap=200)


@pytest.mark.parametrize(
    ("status", "options", "tolerance"),
    [
        ("status_true", {"censoring": "km"}, 1e-9),
        ("status_true", {"strata": "z1"}, 1e-9),
        ("status_true", {"censoring": "cox"}, 0.02),
        ("status_true", {"censoring": "km", "horizon": 2.5}, 0.03),
        ("status", {"censoring": "km", "status_model": "linear", "status_penalty": 0}, 0.005),
    ],
)
@pytest.mark.filterwarnings("ignore:Without a horizon")
def test_a_draw_is_the_fit_to_the_resampled_rows(data, status, options, tolerance):
    """Draws stop their Newton steps early and descend from the full fit, so some agree only closely."""
    data, options = data.assign(status=data[status]), {"horizon": None} | options
    data = data.sort_values([options.get("strata", "y"), "y"])
    draws = ck.fit_quantile(LINEAR, data, bootstrap=5, seed=7, **options).subjects.fitted.draws
    for number, draw in enumerate(draws):
        counts = bootstrap_weights(stream(7, number), np.ones(len(data)))
        refit = ck.fit_quantile(LINEAR, data.assign(count=counts), weights="count", bootstrap=0, **options)
        np.testing.assert_allclose(draw[:2], refit.model.coefficients[:2], atol=tolerance)


def test_the_seed_decides_the_intervals_and_the_cores_do_not(data):
    one, two, other = (
        ck.fit_quantile(FORMULA, data, bootstrap=60, jobs=j, seed=s).tidy()
        for j, s in ((1, 0), (2, 0), (1, 1))
    )
    pd.testing.assert_frame_equal(one, two, rtol=1e-9)
    assert one["estimate"].equals(other["estimate"])
    assert not one["std_error"].equals(other["std_error"])


def test_standard_errors_match_the_spread_between_samples():
    samples = [simulate(400, follow_up="early-end", blank=0.4, seed=seed) for seed in range(150)]
    slopes = pd.concat(
        ck.fit_quantile(FORMULA, s, bootstrap=20, jobs=1).tidy().head(2) for s in samples
    ).groupby("term")
    np.testing.assert_allclose(slopes["std_error"].mean(), slopes["estimate"].std(), rtol=0.15)


def test_copies_of_a_person_add_nothing_when_clustered(data):
    copies = pd.concat([data] * 4)
    alone, clustered, naive = (
        ck.fit_quantile(LINEAR, frame, bootstrap=300, cluster=cluster).tidy()["std_error"][:2]
        for frame, cluster in ((data, None), (copies, "id"), (copies, None))
    )
    np.testing.assert_allclose(clustered, alone, rtol=0.2)
    np.testing.assert_allclose(naive, alone / 2, rtol=0.25)


@pytest.mark.parametrize(
    ("sizes", "worth", "student"), [([1] * 5, 5, 2.776445), ([4, 1, 1, 1, 1], 3.2, 3.948721)]
)
def test_few_clusters_widen_the_intervals_as_students_t_does(data, sizes, worth, student):
    site = np.resize(np.repeat(range(5), sizes), 40 * (len(data) // 40))
    data = data.head(len(site)).assign(site=site, status=lambda rows: rows["status_true"]).sort_values("y")
    options = {"censoring": "km", "horizon": None}
    with pytest.warns(ck.StatisticalWarning, match="only 5 clusters"):
        result = ck.fit_quantile(LINEAR, data, cluster="site", bootstrap=4, **options)
    sites = pd.factorize(data["site"])[0]
    resamples = (bootstrap_weights(stream(0, number), np.ones(len(data)), sites) for number in range(4))
    refits = [
        ck.fit_quantile(LINEAR, data.assign(count=counts), weights="count", bootstrap=0, **options)
        for counts in resamples
    ]
    spread = np.std([refit.model.coefficients[:2] for refit in refits], axis=0, ddof=1)
    table = result.tidy().head(2)
    np.testing.assert_allclose(
        table["conf_high"] - table["estimate"], student * (worth / (worth - 1)) ** 0.5 * spread, rtol=1e-5
    )


def test_clusters_that_leave_nothing_to_resample_are_refused(data):
    with pytest.raises(ck.InputError, match="tell the 6 clusters apart"):
        ck.fit_quantile(f"{LINEAR} + C(site)", data.assign(site=data["id"] % 6), cluster="site")
    with pytest.raises(ck.InputError, match="in one cluster"):
        ck.fit_quantile(
            LINEAR, data.assign(site=data["status"].isna()), cluster="site", method="complete-case"
        )


@pytest.mark.parametrize("copies", ["none", "weights", "cluster"])
def test_random_halves_give_the_errors_of_the_bootstrap(copies):
    data = simulate(1000, blank=0).assign(count=3)
    options = {"none": {}, "weights": {"weights": "count"}, "cluster": {"cluster": "id"}}[copies]
    data = pd.concat([data] * 3) if copies == "cluster" else data
    result = ck.fit_quantile(LINEAR, data, levels=[0.5], censoring="km", bootstrap=100, **options)
    assert (result.single_levels()["std_error"] / result.tidy()["std_error"][:2]).between(0.7, 1.3).all()


def test_changing_the_table_after_the_fit_does_not_change_its_checks():
    data = simulate(200)
    before, after = (ck.fit_quantile(LINEAR, data, bootstrap=0) for _ in range(2))
    expected, subjects = before.compare_methods(), before.augment().copy()
    data.loc[:100, "z2"] = 0.0
    pd.testing.assert_frame_equal(after.compare_methods(), expected)
    pd.testing.assert_frame_equal(after.augment(), subjects)


def test_the_band_is_wider_than_the_intervals_and_holds_the_truth(result):
    curve = result.curves()
    assert ((curve["band_low"] < curve["conf_low"]) & (curve["conf_high"] < curve["band_high"])).all()
    assert np.sin(2 * np.pi * curve["u"]).between(curve["band_low"], curve["band_high"]).all()
    assert result.tidy()["p_constant"][2] == 1 / 201


def test_a_constant_coefficient_is_not_called_varying(data):
    table = ck.fit_quantile("Surv(y, status) ~ z1 + vc(z2, by=u)", data, bootstrap=200).tidy()
    assert table["p_constant"][1] > 0.05
    assert table["conf_low"][1] < 1 < table["conf_high"][1]


def test_the_shared_slope_test_finds_the_term_whose_effect_spreads():
    data = simulate(1500, censored=0, blank=0)
    error = np.random.default_rng(0).normal(size=len(data))
    data["y"] = data["z1"] + data["z2"] + (1 + data["z1"]) * error
    result = ck.fit_quantile(LINEAR, data, bootstrap=150)
    p_values = result.shared_slope_test().set_index("term")["p_value"]
    assert p_values["z1"] < 0.01 and p_values["(all)"] < 0.01 and p_values["z2"] > 0.05
    alone = result.single_levels().query("term == 'z1'")["estimate"]
    np.testing.assert_allclose(alone, 1 + np.array([-0.967, -0.431, 0, 0.431, 0.967]), atol=0.3)


def test_each_method_in_the_comparison_is_that_methods_own_fit(data, result):
    knots = len(result.model.curves[0].basis.knots) - 2
    for method, rows in result.compare_methods().groupby("method"):
        own = ck.fit_quantile(FORMULA, data, method=method, knots=knots, bootstrap=200).tidy().head(3)
        np.testing.assert_allclose(rows[["estimate", "std_error"]], own[["estimate", "std_error"]], atol=1e-8)


def test_sensitivity_starts_from_the_main_fit(result):
    curve = result.sensitivity()
    assert curve["shift"].unique().tolist() == [step / 2 for step in range(-6, 7)]
    columns = ["estimate", "conf_low", "conf_high"]
    np.testing.assert_allclose(curve.query("shift == 0")[columns], result.tidy().head(3)[columns], atol=1e-6)


def test_a_few_blanks_cannot_make_the_sensitivity_curve_jump(shared_data):
    data = pd.read_csv(shared_data / "prostate.csv")
    formula = "Surv(log(months + 0.5), cancer_death) ~ C(dose_mg) + bone_mets + haemoglobin + s(age)"
    result = ck.fit_quantile(formula, data, eligible="died", bootstrap=50)
    steps = result.sensitivity().groupby("term", sort=False)["estimate"].apply(lambda e: e.diff().abs().max())
    assert (steps.to_numpy() < 0.15 * result.tidy()["std_error"][: len(steps)]).all()


@pytest.mark.parametrize("draws", [0, 10])
def test_shifts_that_change_no_weight_change_no_estimate(draws):
    data = simulate(300, follow_up="early-end", blank=0)
    died = data["status"] == 1
    data = data.assign(died=died, status=data["status"].mask(died & (data["id"] % 9 == 0)))
    with pytest.warns(ck.StatisticalWarning, match="Every known status"):
        result = ck.fit_quantile(FORMULA, data, eligible="died", bootstrap=draws)
    np.testing.assert_allclose(result.sensitivity([2])["estimate"], result.tidy()["estimate"][:3], atol=1e-9)


@pytest.mark.parametrize("draws", [0, 5])
def test_the_true_shift_removes_the_bias_of_blanks_not_at_random(draws):
    data = simulate(20_000, follow_up="by-covariate", censored=0.3, blank=0)
    blank = np.random.default_rng(1).random(len(data)) < 1 / (1 + np.exp(-1 + 2 * data["status"]))
    result = ck.fit_quantile(
        FORMULA, data.assign(status=data["status"].mask(blank)), bootstrap=draws, knots=3
    )
    ignored, corrected = result.sensitivity([0, -2])["estimate"][:2]
    assert abs(corrected - 1.5) < 0.05 < abs(ignored - 1.5) / 2


def test_the_tipping_point_is_the_nearest_change_on_its_side():
    shifts, low = np.arange(-3.0, 4), np.array([-1, 1, -1, 1, 1, np.nan, 1.0])
    assert tipping_point(shifts, low, low + 3, -1) == -1
    assert np.isnan(tipping_point(shifts, low, low + 3, 1))

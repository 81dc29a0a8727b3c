"""Known truth, and what must not change the estimates."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.quantile import simulate
from tests.quantile.cohorts import closing_cohort

FORMULA = "Surv(y, status) ~ z1 + z2 + vc(x, by=u)"


def estimates(data, formula=FORMULA, **options):
    return ck.fit_quantile(formula, data, bootstrap=0, **options).tidy()["estimate"].to_numpy()


@pytest.mark.parametrize(
    ("follow_up", "censored"),
    [("independent", 0.2), ("early-end", 0.1), ("by-covariate", 0.2), ("entry-date", 0), ("entry-date", 0.1)],
)
def test_the_defaults_are_unbiased(follow_up, censored):
    runs = [
        estimates(simulate(20_000, follow_up=follow_up, censored=censored, blank=0.4, seed=s), knots=3)
        for s in range(4)
    ]
    np.testing.assert_allclose(np.mean(runs, axis=0)[:2], [1.5, 1], atol=0.03)


def test_without_the_horizon_an_early_end_shrinks_the_slopes_and_says_so():
    with pytest.warns(ck.StatisticalWarning, match="Without a horizon"):
        assert estimates(simulate(5000, follow_up="early-end"), horizon=None, censoring="km")[0] < 1.25


def test_several_curves_factors_and_interactions():
    random, n = np.random.default_rng(0), 8000
    data = pd.DataFrame(random.random((n, 3)), columns=["u", "v", "w"]).assign(
        x=random.normal(size=n), z=random.normal(size=n), arm=random.choice(["a", "b", "c"], n)
    )
    event = (
        (data["arm"] == "b") + data["z"] * (0.5 - (data["arm"] == "c"))
        + (data["u"] ** 2 + data["v"]) * data["x"] + np.sin(3 * data["w"]) + 0.3 * random.normal(size=n)
    )  # fmt: skip
    end = random.exponential(6, n)
    data = data.assign(y=np.minimum(event, end), status=(event <= end).where(random.random(n) > 0.2))
    formula = "Surv(y, status) ~ arm * z + vc(x, by=u) + vc(x, by=v) + s(w)"
    result = ck.fit_quantile(formula, data, bootstrap=0, knots={"u": 1, "v": [0.5], "s(w)": 2})
    slopes = result.tidy().set_index("term")["estimate"]
    np.testing.assert_allclose(
        slopes[["arm[b]", "arm[c]", "z", "arm[b]:z", "arm[c]:z"]], [1, 0, 0.5, 0, -1], atol=0.04
    )
    at = np.array([0.2, 0.5, 0.8])
    truth = [*(at**2 + 0.5), *(at - 0.5), *(np.sin(3 * at) - np.sin(3 * data["w"]).mean())]
    np.testing.assert_allclose(result.curves(at)["estimate"], truth, atol=0.04)
    assert [len(curve.basis.knots) - 2 for curve in result.model.curves] == [1, 1, 2]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("censoring", ["auto", "km"])
def test_row_order_units_and_grouping_change_nothing(seed, censoring):
    data = simulate(200, follow_up=["independent", "entry-date"][seed % 2], seed=seed).round({"y": 1})
    data["count"] = np.random.default_rng(seed).integers(1, 4, len(data))
    expanded = data.loc[data.index.repeat(data["count"])]
    expected = estimates(expanded, censoring=censoring)
    np.testing.assert_allclose(
        estimates(expanded.sample(frac=1, random_state=1), censoring=censoring), expected, atol=1e-8
    )
    np.testing.assert_allclose(estimates(data, weights="count", censoring=censoring), expected, atol=1e-8)
    rescaled = expanded.assign(
        y=expanded["y"] * 365, z2=expanded["z2"] * 1e6 + 3e7, u=expanded["u"] * 50 + 20
    )
    np.testing.assert_allclose(
        estimates(rescaled, censoring=censoring)[:3] * [1, 1e6, 1] / 365, expected[:3], atol=1e-7
    )


def test_the_knots_minimise_the_criterion():
    data = simulate(1100)
    data["y"] += np.sin(20 * data["u"]) * data["x"]
    data["status"] = data["status_true"]

    def criterion(knots):
        facts = ck.fit_quantile(FORMULA, data, bootstrap=0, knots=knots).glance().iloc[0]
        return np.log(facts["objective"]) + (knots + 11) * np.log(facts["effective_n"]) / (
            2 * facts["effective_n"]
        )

    chosen = len(ck.fit_quantile(FORMULA, data, bootstrap=0).model.curves[0].basis.knots) - 2
    assert chosen == min(range(4, 9), key=criterion) > 4


def test_memory_does_not_grow_with_rows_times_columns_times_levels():
    data = simulate(5000, blank=0)
    estimates(data.head(200))  # loads the kernels
    peaks = []
    for levels in (1, 19):
        tracemalloc.start()
        estimates(data, levels=levels, knots=20)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_a_variable_with_few_values_gets_fewer_knots():
    data = simulate(400)
    result = ck.fit_quantile(FORMULA, data.assign(u=np.floor(5 * data["u"])), bootstrap=0)
    assert len(result.model.curves[0].basis.knots) == 3


def test_a_level_beyond_the_horizon_is_dropped():
    data = simulate(500).assign(z1=lambda frame: frame["id"] % 2)
    with pytest.warns(ck.StatisticalWarning, match="were dropped: 0.95"):
        result = ck.fit_quantile("Surv(y, status) ~ z1", data, levels=[0.1, 0.95], horizon=0.5, bootstrap=20)
    assert result.model.levels.tolist() == [0.1]
    assert result.tidy()["std_error"].notna().all()


def test_an_effect_that_lies_beyond_follow_up_gets_no_interval():
    data = simulate(400, follow_up="early-end", censored=0, blank=0)
    cured = data["id"] <= 40
    data = data.assign(cured=cured * 1, y=data["y"].mask(cured, 2.0), status=data["status"].mask(cured, 0))
    with pytest.warns(ck.StatisticalWarning, match="do not determine all of cured"):
        table = ck.fit_quantile("Surv(y, status) ~ z1 + z2 + cured", data, bootstrap=30).tidy()
    assert table["std_error"].isna().tolist()[:3] == [False, False, True]


def few_events(end):
    data = simulate(40_000, censored=0, blank=0)
    event = 0.5 * data["z1"] + 0.3 * data["z2"] + np.random.default_rng(1).normal(size=len(data))
    return data.assign(y=np.minimum(event, end), status=event <= end)


@pytest.mark.parametrize(("end", "levels"), [(-0.5, 5), (-1.0, 5), (-1.5, 5), (-0.5, [0.2, 0.5, 0.8])])
def test_slopes_survive_when_most_people_outlive_follow_up(end, levels):
    """At high levels the fit to all pairs is flat, and at low ones the descent creeps along the horizon."""
    slopes = estimates(few_events(end), "Surv(y, status) ~ z1 + z2", levels=levels)[:2]
    np.testing.assert_allclose(slopes, [0.5, 0.3], atol=0.06)


def test_with_few_events_a_number_of_levels_is_spaced_over_their_share():
    data = few_events(-1.0).head(2000)
    result = ck.fit_quantile("Surv(y, status) ~ z1 + z2", data, bootstrap=0)
    np.testing.assert_allclose(result.model.levels, data["status"].mean() * np.arange(1, 6) / 6, rtol=0.03)
    assert "spaced over that share" in " ".join(repr(result).split())
    given = ck.fit_quantile("Surv(y, status) ~ z1 + z2", data, levels=[0.05, 0.1], bootstrap=0)
    assert given.model.levels.tolist() == [0.05, 0.1]


def test_blanks_add_little_bias_when_censoring_depends_on_a_covariate_only_late():
    random, n = np.random.default_rng(2), 30_000
    year = random.integers(3, size=n)
    event = np.exp(1.3 + 0.2 * year) * random.exponential(size=n) ** 0.8
    end = np.minimum(6 - 2 * year - random.random(n), random.exponential(25, n))
    data = pd.DataFrame({"y": np.log(np.minimum(event, end)), "status": event <= end, "year": year})
    blanked = data.assign(status=data["status"].mask(random.random(n) < 0.7))
    known, imputed = (estimates(frame, "Surv(y, status) ~ year")[0] for frame in (data, blanked))
    assert imputed == pytest.approx(known, abs=0.03)


@pytest.mark.parametrize("window", [0, 0.3, 1])
def test_an_end_of_follow_up_that_two_covariates_fix_leaves_no_bias(window):
    data = closing_cohort(30_000, window)
    result = ck.fit_quantile("Surv(log(time), status) ~ arm + marker + entry", data, bootstrap=0)
    assert result.glance()["follow_up_fixed_by"][0] == "arm, entry"
    np.testing.assert_allclose(result.model.coefficients[:3], [0.5, -0.3, 0.2], atol=0.03)


def test_blanks_add_no_bias_when_the_spread_depends_on_a_covariate():
    data, random = simulate(20_000, censored=0, blank=0), np.random.default_rng(0)
    event = 1.5 * data["z1"] + data["z2"] + (0.6 + 1.2 * data["z1"]) * random.normal(size=len(data))
    end = random.exponential(4.4, len(data))
    data = data.assign(y=np.minimum(event, end), status=event <= end)
    blanked = data.assign(status=data["status"].mask(random.logistic(size=len(data)) < 0.6 * data["y"] - 0.7))
    known, imputed = (estimates(frame, "Surv(y, status) ~ z1 + z2")[0] for frame in (data, blanked))
    assert imputed == pytest.approx(known, abs=0.02)
    plain = ck.fit_quantile("Surv(y, status) ~ z1 + z2", simulate(2000), bootstrap=0)
    assert plain.glance()["status_model"][0] == "flexible"


def test_knots_that_cannot_win_are_not_tried():
    data = simulate(8000, blank=0)
    search = dict(ck.fit_quantile(FORMULA, data, bootstrap=0).subjects.fitted.estimate.knot_search)
    assert list(search) == [6, 7, 8, 9, 12]
    facts = ck.fit_quantile(FORMULA, data, bootstrap=0, knots=10).glance().iloc[0]
    assert np.log(facts["objective"]) + 10.5 * np.log(facts["effective_n"]) / facts["effective_n"] > search[6]


def test_a_rare_level_gets_no_interval_and_costs_the_others_no_draws():
    data = simulate(300, censored=0, blank=0)
    data["site"] = ["rare"] * 2 + ["b"] * 20 + ["a"] * 278
    with pytest.warns(ck.StatisticalWarning, match=r"no interval: site\[rare\]\."):
        result = ck.fit_quantile("Surv(y, status) ~ z1 + site", data, bootstrap=50)
    assert result.tidy()["std_error"].isna().tolist()[:3] == [False, False, True]
    assert result.glance()["failed_draws"][0] == 0

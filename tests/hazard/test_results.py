"""What a hazard result answers, for every model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.hazard import pool, simulate
from cohortkit.hazard._curves import Estimate
from cohortkit.hazard._estimators import MODELS
from cohortkit.hazard._findings import effects
from cohortkit.hazard._peaks import find_peaks
from cohortkit.hazard._plots import PLOTS
from cohortkit.text import Text

FORMULA = "Interval(left, right) ~ group + x2"
LIMITS = ["estimate", "conf_low", "conf_high"]
FIXTURES = Path(__file__).parent / "format_1"


@pytest.fixture(scope="module")
def data():
    people = simulate(300, truth="weibull", seed=3)
    return people.assign(group=np.where(people["x1"] == 1, "b", "a"))


@pytest.fixture(scope="module")
def fits(data):
    formulas = dict.fromkeys(MODELS, FORMULA) | {"turnbull": "Interval(left, right) ~ group"}
    return {
        model: ck.fit_hazard(formula, data, model=model, members=2) for model, formula in formulas.items()
    }


@pytest.mark.parametrize("model", MODELS)
def test_every_model_answers_alike_and_the_same_after_loading(fits, data, model, tmp_path):
    result = fits[model]
    assert {"term", "std_error", "p_value", *LIMITS} <= set(result.tidy())
    assert "group[b]" in list(result.tidy()["term"]) and "group" in str(result)
    assert result.glance()[["n", "converged"]].to_numpy().tolist() == [[300, True]]
    assert list(result.augment().columns) == [*data.columns, "used", "censoring", "risk", "log_likelihood"]
    survival = result.predict(data[:2], times=[0, 2, 4])
    assert list(survival.columns) == ["row", "time", *LIMITS] and list(survival["row"]) == [0, 0, 0, 1, 1, 1]
    assert (survival[LIMITS].iloc[0] == 1).all() and survival["estimate"][:3].is_monotonic_decreasing
    assert survival["estimate"].between(survival["conf_low"], survival["conf_high"]).all()
    assert result.curves(3)["estimate"].item() == pytest.approx(np.mean(data["true_time"] > 3), abs=0.07)
    result.save(tmp_path / "model.npz")
    loaded = ck.load(tmp_path / "model.npz")
    for question in (
        lambda r: r.tidy(),
        lambda r: r.glance(),
        lambda r: r.predict(data[:5], [1, 3], "hazard"),
        lambda r: r.curves([1, 3], by="group", data=data),
        lambda r: r.augment(data),
    ):
        pd.testing.assert_frame_equal(question(loaded), question(result))
    assert loaded.document().tables["terms"].equals(result.document().tables["terms"])
    with pytest.raises(ck.InputError, match="data="):
        loaded.curves()


@pytest.mark.parametrize("model", ["network", "imputed-network", "turnbull", "cox", "weibull"])
def test_format_1_models_still_predict_as_they_did(model):
    stored = pd.read_csv(FIXTURES / "predictions.csv").query("model == @model")
    found = ck.load(FIXTURES / f"{model}.npz").predict(
        pd.DataFrame({"group": ["a", "b"], "x2": [0.5, -1]}), [1, 4]
    )
    np.testing.assert_allclose(found[LIMITS], stored[LIMITS], rtol=1e-6)


def test_standardised_risks_are_means_of_predictions(fits, data):
    result = fits["network"]
    row, at = result.tidy().set_index("term").loc["x2"], result.glance()["at"].item()
    low, high = (
        result.predict(data.assign(x2=v), at, "risk")["estimate"].mean()
        for v in data["x2"].quantile([0.25, 0.75])
    )
    assert (row["estimate"], row["risk_difference"]) == pytest.approx((high / low, high - low))
    assert row["conf_low"] * row["conf_high"] == pytest.approx(row["estimate"] ** 2)
    observed = result.curves(at, "risk", by={"x2": [0]})
    assert list(observed["group"]) == ["x2 ≤ 0", "x2 > 0"]
    assert observed["estimate"][1] == pytest.approx(result.augment().query("x2 > 0")["risk"].mean())


def test_a_large_population_is_represented_far_within_its_standard_error():
    data, times = simulate(20_000, truth="weibull"), [0.5, 3, 6]
    result = ck.fit_hazard("Interval(left, right) ~ x1 + x2 + x3", data, model="weibull")
    for people, choice in [(data, None), (data.assign(x1=1), {"x1": [1]})]:
        expected = result.predict(people, times).groupby("time")["estimate"].mean()
        np.testing.assert_allclose(result.curves(times, standardise=choice)["estimate"], expected, atol=1e-4)


@pytest.mark.parametrize("copies", [1, 5])
def test_a_population_band_allows_for_who_was_sampled(copies):
    # Without censoring, the groups' curves average to the share left, whose variance is binomial.
    people = pd.DataFrame({"group": np.arange(400) % 2, "id": np.arange(400), "seen": 1})
    people["time"] = 1 + 4 * people["group"] + 10 * np.random.default_rng(0).random(400)
    cluster = "id" if copies > 1 else None
    rows = people.loc[people.index.repeat(copies)]
    risk = ck.fit_hazard("Surv(time, seen) ~ group", rows, model="turnbull", cluster=cluster).curves(
        6, "risk"
    )
    share = np.mean(people["time"] <= 6)
    log_error = np.sqrt(share / (1 - share) / 400) / -np.log1p(-share)
    expected = 1 - (1 - share) ** np.exp(1.96 * log_error * np.array([0, -1, 1]))
    np.testing.assert_allclose(risk[LIMITS].iloc[0], expected, atol=5e-4)


@pytest.mark.parametrize("model", ["cox", "proportional-odds"])
def test_a_step_model_gives_its_maximum_and_centres_its_interval_on_the_correction(fits, model):
    table, fit = fits[model].tidy(), fits[model].model.fit
    ratio = "hazard_ratio" if model == "cox" else "odds_ratio"
    np.testing.assert_allclose(table["estimate"], fit.beta)
    np.testing.assert_allclose(table[ratio], np.exp(fit.beta))
    np.testing.assert_allclose((table["conf_low"] + table["conf_high"]) / 2, fit.beta - fit.bias)
    np.testing.assert_allclose(np.log(table[f"corrected_{ratio}"]), table["corrected_estimate"])
    np.testing.assert_allclose(fits[model].document().tables["terms"]["ratio"], np.exp(fit.beta - fit.bias))


@pytest.mark.parametrize("model", ["cox", "weibull"])
def test_hazard_ratios_over_time_are_constant_where_the_model_says_so(fits, model):
    term = fits[model].tidy().set_index("term").loc["group[b]"]
    quoted = "corrected_hazard_ratio" if model == "cox" else "hazard_ratio"
    expected = term[[quoted, "hazard_ratio_low", "hazard_ratio_high"]].to_numpy(float)
    np.testing.assert_allclose(fits[model].hazard_ratios("group", [1, 3])[LIMITS], [expected] * 2, rtol=1e-6)


def test_crossing_hazards_give_a_ratio_that_changes_sides():
    result = ck.fit_hazard("Interval(left, right) ~ x1", simulate(2000, truth="crossing"), model="spline")
    early, late = result.hazard_ratios("x1", [0.5, 5]).itertuples()
    assert early.conf_low > 1 > late.conf_high


def test_quantiles_invert_the_curve_and_its_band(fits, data):
    result = fits["network"]
    for quantile, curve in [
        (result.quantiles(data[:1], 0.2), lambda times: result.predict(data[:1], times, "risk")),
        (result.quantiles(levels=0.2), lambda times: result.curves(times, "risk")),
    ]:
        found = curve(quantile[LIMITS].iloc[0].to_numpy())
        np.testing.assert_allclose(np.diag(found[["estimate", "conf_high", "conf_low"]]), 0.2, atol=5e-4)
    assert np.isinf(result.quantiles(levels=0.999)["estimate"].item())
    assert 6 < result.quantiles(levels=0.999, extrapolate=True)["estimate"].item() < np.inf


def test_turnbull_on_right_censored_times_is_kaplan_meier():
    rows = pd.DataFrame({"time": [1, 2, 2, 3, 4, 5], "died": [1, 1, 0, 1, 0, 1]})
    result = ck.fit_hazard("Surv(time, died) ~ 1", rows, model="turnbull")
    np.testing.assert_allclose(
        result.predict(times=[1, 2.5, 3, 5])["estimate"], [5 / 6, 2 / 3, 4 / 9, 0], atol=1e-6
    )
    assert result.quantiles(levels=0.5)["estimate"].item() == pytest.approx(3)
    assert list(result.groups().everybody.at_risk([0, 2, 3])) == [6, 5, 3]


def test_each_group_has_the_masses_of_its_own_fit(fits, data):
    alone = ck.fit_hazard("Interval(left, right) ~ 1", data[data["group"] == "b"], model="turnbull").masses()
    masses = fits["turnbull"].masses()
    np.testing.assert_allclose(masses[masses["group[b]"] == 1][list(alone)], alone)


def test_times_past_follow_up_are_refused_or_marked(fits, data):
    with pytest.raises(ck.InputError, match="after the end of follow-up"):
        fits["network"].predict(data[:1], 7)
    with pytest.warns(ck.StatisticalWarning, match="after the end of follow-up"):
        fits["weibull"].predict(data[:1], 7)
    assert list(fits["network"].curves([5, 7], extrapolate=True)["extrapolated"]) == [False, True]
    short = data[(data["group"] == "a") | (data["right"] < 3)]
    assert list(fits["network"].curves(4, by="group", data=short)["extrapolated"]) == [False, True]


def test_the_share_of_a_peak_is_its_chance_of_topping_both_troughs():
    curve = Estimate(np.array([0, 1, 0, 3, 2.99, 3.02, 0.0]), np.diag([0, 1, 0, 0, 0, 0.1, 0.0]))
    peaks = find_peaks(np.arange(7.0), curve, 0.95, np.random.default_rng(0))
    assert list(peaks["time"]) == [1, 5] and list(peaks["claimed"]) == [False, True]
    assert peaks["share"][0] == pytest.approx(0.8413, abs=0.02)


def test_scores_equal_their_definitions(fits, data):
    result, rows = fits["weibull"], data[:60]
    scores = result.evaluate(rows).iloc[0]
    certain = concordant = 0
    for i, right in enumerate(rows["right"]):
        if np.isfinite(right):
            risk, later = result.predict(rows, right, "risk")["estimate"], rows["left"] >= right
            certain, concordant = certain + later.sum(), concordant + (risk[later] < risk[i]).sum()
    assert scores["concordance"] == pytest.approx(concordant / certain)
    assert scores["usable_pairs"] == pytest.approx(certain / (60 * 59 / 2))
    assert result.evaluate()["log_likelihood"].item() == pytest.approx(
        result.glance()["log_likelihood"].item()
    )
    faster = data.assign(left=data["left"] / 2, right=data["right"] / 2)
    assert (
        result.evaluate()["calibration_error"].item()
        < 0.03
        < 0.15
        < result.evaluate(faster)["calibration_error"].item()
    )


def test_cross_validation_finds_the_true_family_and_is_less_flattering_than_the_fit():
    result = ck.fit_hazard(
        "Interval(left, right) ~ x1 + x2 + x3", simulate(800, truth="weibull"), model="weibull"
    )
    table = result.compare(["exponential", "turnbull", "cox"]).set_index("model")
    assert table.loc["weibull", "difference"] == 0 and np.isfinite(table["log_likelihood"]).all()
    assert table.loc["exponential", "difference"] < -2 * table.loc["exponential", "difference_std_error"] < 0
    assert table.loc["turnbull", "concordance"] == 0.5
    assert table.loc["weibull", "log_likelihood"] < result.glance()["log_likelihood"].item()


def test_imputed_times_lie_in_their_intervals_and_follow_the_hazard():
    data = simulate(1500)
    completed = ck.fit_hazard("Interval(left, right) ~ x1 + x2", data, model="spline").impute(3)
    events, censored = (completed[completed["status"] == status] for status in (1, 0))
    assert ((events["left"] < events["time"]) & (events["time"] <= events["right"])).all()
    assert (censored["time"] == censored["left"]).all() and len(completed) == 4500
    assert events.groupby("id")["time"].nunique().min() == 3
    # Times spread evenly over the intervals would put about 33% inside the first peak.
    near_peak = events[["time", "true_time"]].apply(lambda times: times.between(0.6, 1.4).mean())
    assert near_peak["time"] == pytest.approx(near_peak["true_time"], abs=0.04)


def test_rubins_rules_by_hand():
    tables = [
        pd.DataFrame({"term": ["a", "b"], "estimate": [value, 5], "std_error": 1.0}) for value in (1, 2, 3)
    ]
    first, second = pool(tables).itertuples()
    assert (first.estimate, first.std_error**2, first.df) == pytest.approx(
        (2, 1 + 4 / 3, 2 * (1 + 3 / 4) ** 2)
    )
    assert (second.conf_high, second.missing_information) == pytest.approx((5 + 1.959964, 0))
    with pytest.raises(ck.InputError, match="at least two"):
        pool(tables[0])


@pytest.mark.parametrize("kind", PLOTS)
def test_every_plot_names_its_axes(fits, kind):
    assert all(axes.get_xlabel() for axes in fits["network"].plot(kind).axes)


def test_a_plot_names_an_option_that_it_lacks(fits):
    with pytest.raises(ck.InputError, match=r"survival plot has no option colour\. It takes .*by"):
        fits["network"].plot("survival", colour="red")


@pytest.mark.parametrize(("unit", "shown"), [("years", "年"), ("cycles", "cycles")])
def test_the_usual_time_units_are_translated(data, unit, shown):
    result = ck.fit_hazard("Interval(left, right) ~ 1", data, model="weibull", time_unit=unit)
    assert result.plot(language="zh").axes[0].get_xlabel() == f"时间（{shown}）"


@pytest.mark.filterwarnings("error")
def test_the_forest_plot_takes_a_single_term(data):
    result = ck.fit_hazard("Interval(left, right) ~ x2", data, model="cox")
    point = result.plot("effects").axes[0].lines[1].get_xdata()
    np.testing.assert_allclose(point, result.tidy()["corrected_hazard_ratio"])


def test_the_survival_plot_draws_the_curves_and_the_numbers_at_risk(fits, data):
    axes = fits["cox"].plot(by="group").axes[0]
    np.testing.assert_allclose(
        axes.lines[0].get_ydata(), fits["cox"].curves(by="group").query("group == 'group = a'")["estimate"]
    )
    assert str((data["group"] == "b").sum()) in [text.get_text() for text in axes.texts]


def test_a_comparison_with_a_dash_holds_in_a_file_of_dashes(data):
    data = data.assign(test=np.where(data["x1"] == 1, "+", "-"))
    result = ck.fit_hazard('Interval(left, right) ~ I(test == "+")', data, model="weibull")
    negative = data[data["test"] == "-"][:1]
    together = result.predict(data, 2)["estimate"][data.index.get_loc(negative.index[0])]
    assert result.predict(negative, 2)["estimate"][0] == pytest.approx(together)


def test_a_fit_from_a_later_start_says_so_and_is_not_scored(data):
    result = ck.fit_hazard("Interval(left, right) ~ x1", data, model="cox", start=2)
    assert "still free of the event at 2" in " ".join(str(result.document()).split())
    assert not np.isinf(result.augment()["log_likelihood"]).any()
    with pytest.raises(ck.InputError, match="cannot be scored"):
        result.evaluate()


def test_dates_and_long_times_are_written_as_people_write_them(data):
    days = data.assign(
        left=1000 * data["left"],
        right=1000 * data["right"],
        enrolled=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(data)) % 31, "D"),
    )
    result = ck.fit_hazard("Interval(left, right) ~ enrolled", days, model="spline")
    text = " ".join(str(result.document()).split())
    assert "2020-01-16 (2020-01-08," in text and "e+03" not in text
    assert result.curves(1000, by="enrolled")["group"][0].startswith("enrolled ≤ 2020-01-1")
    assert str(Text("{time:.3g}", time=1312.0)) == "1310"


def test_changing_the_table_after_the_fit_changes_nothing(data):
    own = data.copy()
    before, after = (ck.fit_hazard("Interval(left, right) ~ x2", own, model="weibull") for _ in range(2))
    expected = before.risk_ratios()
    own.loc[:, "x2"] *= 3
    pd.testing.assert_frame_equal(after.risk_ratios(), expected)


def test_populations_are_chosen_in_one_way_and_not_for_new_people(fits, data):
    with pytest.raises(ck.InputError, match="but not both"):
        fits["weibull"].curves(by="group", standardise="group")
    with pytest.raises(ck.InputError, match="describe populations"):
        fits["weibull"].quantiles(data, by="group")


def test_clear_effects_beyond_those_named_are_counted_and_not_called_unclear():
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(400, 10)), columns=list("abcdefghij"))
    times = random.exponential(np.exp(people.sum(axis=1) / 2))
    result = ck.fit_hazard(f"Surv(time) ~ {' + '.join(people)}", people.assign(time=times), model="weibull")
    said = [str(text) for text in effects(result)]
    assert len(said) == 9 and said[-1] == "The table gives further clear effects: 2."

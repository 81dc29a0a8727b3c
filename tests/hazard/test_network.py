"""The network against a slow twin, finite differences and known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortkit.hazard import fit_hazard, simulate, true_hazard, true_survival
from cohortkit.hazard._classic import fit_classic
from cohortkit.hazard._curves import Population, population_cumulative, population_hazard, survivors
from cohortkit.hazard._intervals import check_intervals
from cohortkit.hazard._network import TimeScale, _imputed, _training, fit_network
from cohortkit.hazard._network._bins import spline_basis
from cohortkit.hazard._network._imputed import sigmoid_to_tanh
from cohortkit.hazard._network._likelihood import Layout, Likelihood
from cohortkit.hazard._scores import row_log_likelihoods
from cohortkit.hazard._simulate import FORMULA

TIMES = (np.arange(30) + 0.5) / 5


def mixed_rows(seed, n):
    """Exact, left-, right- and interval-censored rows, with late entry and weights."""
    random = np.random.default_rng(seed)
    entry = random.uniform(0, 1, n) * (random.random(n) < 0.5)
    kind = np.arange(n) % 4
    left = np.where(kind == 0, entry, entry + random.uniform(0.01, 3, n))
    right = np.select([kind == 1, kind == 2], [left, np.inf], left + 10 ** random.uniform(-6, 0.5, n))
    return check_intervals(left, right, entry, random.integers(1, 4, n)), random.standard_normal((n, 2))


def problem(seed, n=40, units=2):
    rows, x = mixed_rows(seed, n)
    layout = Layout(TimeScale.of(rows).edges(7), spline_basis(7), 3, units)
    parameters = np.random.default_rng(seed).normal(0, 0.3, layout.size)
    return rows, np.column_stack([np.ones(n), x]), layout, parameters


def log_hazards(layout, inputs, parameters):
    outer, hidden = layout.split(parameters)
    return np.hstack([inputs, np.tanh(inputs @ hidden.T)]) @ outer @ layout.basis.T


def slow_losses(rows, edges, eta):
    losses = []
    for left, right, entry, weight, logs in zip(
        rows.left, rows.right, rows.entry, rows.weights, eta, strict=True
    ):
        survived, inside = (
            np.exp(logs) @ np.diff(np.clip(edges, *ends)) for ends in ((entry, left), (left, right))
        )
        if left == right:
            survived -= logs[np.searchsorted(edges, left) - 1]
        elif np.isfinite(right):
            survived -= np.log(-np.expm1(-inside))
        losses.append(weight * survived)
    return np.array(losses)


def slopes(function, point, step=1e-5):
    return np.array(
        [(function(point + d) - function(point - d)) / (2 * step) for d in np.eye(len(point)) * step]
    )


@given(st.integers(0, 1000), st.integers(4, 300), st.integers(0, 3))
def test_loss_equals_the_slow_twin(seed, n, units):
    rows, inputs, layout, parameters = problem(seed, n, units)
    expected = slow_losses(rows, layout.edges, log_hazards(layout, inputs, parameters)).sum()
    assert Likelihood(rows, inputs, layout).loss(parameters)[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("units", [0, 3])
def test_gradient_equals_finite_differences(units):
    rows, inputs, layout, parameters = problem(1, 300, units)
    likelihood = Likelihood(rows, inputs, layout)
    expected = slopes(lambda point: likelihood.loss(point)[0], parameters)
    np.testing.assert_allclose(likelihood.loss(parameters)[1], expected, atol=1e-5)


def test_curvature_is_the_hessian_of_the_linearised_network():
    rows, inputs, layout, parameters = problem(2, 12)
    eta, edges = log_hazards(layout, inputs, parameters), layout.edges
    jacobian = slopes(lambda point: log_hazards(layout, inputs, point), parameters)
    by_row = slopes(
        lambda a: slopes(lambda b: slow_losses(rows, edges, eta + a + b), np.zeros(7), 1e-3),
        np.zeros(7),
        1e-3,
    )
    expected = np.einsum("pij,jki,qik->pq", jacobian, by_row, jacobian)
    np.testing.assert_allclose(Likelihood(rows, inputs, layout).curvature(parameters), expected, atol=1e-4)


def test_cluster_scores_are_sums_of_row_gradients():
    rows, inputs, layout, parameters = problem(3, 20)
    clusters = np.minimum(np.arange(20), 8 + np.arange(20) % 3)
    scores = slopes(
        lambda point: slow_losses(rows, layout.edges, log_hazards(layout, inputs, point)), parameters
    )
    sums = scores @ np.eye(11)[clusters]
    np.testing.assert_allclose(
        Likelihood(rows, inputs, layout).score_spread(parameters, clusters), sums @ sums.T, atol=1e-5
    )


def test_the_sigmoid_network_is_carried_over_exactly():
    _, inputs, layout, _ = problem(4)
    layout = replace(layout, edges=np.arange(13.0), basis=np.eye(12))
    weights = np.random.default_rng(0).standard_normal(12 + 2 * 12 + 2 * 3)
    bias, outgoing, incoming = weights[:12], weights[12:36].reshape(2, 12), weights[36:].reshape(2, 3)
    expected = bias + 1 / (1 + np.exp(-inputs @ incoming.T)) @ outgoing
    np.testing.assert_allclose(log_hazards(layout, inputs, sigmoid_to_tanh(layout) @ weights), expected)


@pytest.fixture(scope="module")
def small():
    rows, x = mixed_rows(5, 150)
    return fit_network(rows, x, members=2), rows, x


@pytest.mark.parametrize("kind", ["cumulative", "hazard"])
def test_variances_are_the_delta_method_plus_the_spread_of_members(small, kind):
    fit, _, x = small
    x, times = x[:3], np.array([0.4, 2.5])
    variance = fit.log_variance(kind, x, times)
    # Moving one of two members moves the mean half as far as it moves that member's own curve.
    gradients = 2 * slopes(
        lambda p: np.log(replace(fit, members=p.reshape(2, -1)).curve(kind, x, times)), fit.members.ravel()
    )
    within = np.einsum("mpnt,mpq->mqnt", gradients.reshape(2, -1, 3, 2), fit.roots)
    mean = fit.bin_hazards(x)
    ratios = [replace(fit, members=member[None]).bin_hazards(x) / mean for member in fit.members]
    each = [np.log(fit.from_bins(kind, mean * ratio**1e-6, times[None])) / 1e-6 for ratio in ratios]
    np.testing.assert_allclose(
        variance, (within**2).sum(axis=1).mean(axis=0) + np.var(each, axis=0, ddof=1), rtol=1e-5
    )
    loadings = fit.loadings(kind, x[:1], times, 1 / fit.curve(kind, x[:1], times))
    np.testing.assert_allclose((loadings**2).sum(axis=1), variance[0], rtol=1e-5)


def test_the_population_hazard_is_that_of_the_mean_survival(small):
    fit, _, x = small
    people, times = (
        Population(x, np.full(len(x), 1 / len(x)), len(x)),
        (fit.edges[10::20] + fit.edges[11::20]) / 2,
    )
    mean_survival = np.exp(-fit.curve("cumulative", x, times)).mean(axis=0)
    np.testing.assert_allclose(survivors(fit, people, times)[0], -np.log(mean_survival))
    rise = population_cumulative(fit, people, times + 1e-6) - population_cumulative(fit, people, times - 1e-6)
    hazard = population_hazard(fit, people, times)
    np.testing.assert_allclose(hazard.value, rise.value / 2e-6, rtol=1e-6)
    np.testing.assert_allclose(hazard.loadings, rise.loadings / 2e-6, atol=1e-6)


def test_row_likelihoods_of_a_fit_equal_the_slow_twin(small):
    fit, rows, x = small
    expected = -slow_losses(rows, fit.edges, np.log(fit.bin_hazards(x))) / rows.weights
    np.testing.assert_allclose(row_log_likelihoods(fit, rows, x), expected, rtol=1e-6)


def errors_and_coverage(result, truth="peaks"):
    fresh = simulate(100, seed=99)
    hazard, survival = true_hazard(fresh, TIMES, truth).ravel(), true_survival(fresh, TIMES, truth).ravel()
    rates, chances = (result.predict(fresh, TIMES, kind, extrapolate=True) for kind in ("hazard", "survival"))
    return (
        np.abs(rates["estimate"] - hazard).sum() / hazard.sum(),
        np.abs(chances["estimate"] - survival).mean(),
        np.mean((rates["conf_low"] <= hazard) & (hazard <= rates["conf_high"])),
        np.mean((chances["conf_low"] <= survival) & (survival <= chances["conf_high"])),
    )


def test_the_default_recovers_two_peaks_with_honest_bands():
    results = [fit_hazard(FORMULA, simulate(1000, seed=seed), members=3) for seed in range(5)]
    hazard_error, survival_error, *coverage = np.mean(
        [errors_and_coverage(result) for result in results], axis=0
    )
    assert hazard_error < 0.28 and survival_error < 0.036 and min(coverage) > 0.92
    peaks = results[0].peaks()
    np.testing.assert_allclose(peaks["time"][peaks["claimed"]], [1, 4], atol=0.3)


def test_no_peak_is_claimed_on_weibull_data():
    for seed in range(5):
        assert (
            not fit_hazard(FORMULA, simulate(500, truth="weibull", seed=seed), model="spline")
            .peaks()["claimed"]
            .any()
        )


def test_current_status_bands_stay_honest():
    results = (
        fit_hazard(FORMULA, simulate(1000, visits="current-status", seed=s), members=2) for s in range(8)
    )
    assert np.mean([errors_and_coverage(result)[2:] for result in results], axis=0).min() > 0.9


def test_bands_stay_honest_on_exact_times():
    formula = "Surv(time, true_time < 6) ~ x1 + x2 + x3 + x4"
    cohorts = (
        simulate(500, seed=seed).eval("time = true_time.clip(0, 6)", engine="python") for seed in range(8)
    )
    results = (fit_hazard(formula, people, members=3) for people in cohorts)
    assert np.mean([errors_and_coverage(result)[2:] for result in results], axis=0).min() > 0.9


@pytest.mark.parametrize("shape", [0.5, 4.0])
def test_a_hazard_that_starts_from_zero_or_infinity_is_followed_before_the_first_visit(shape):
    visit = np.ceil(4 * np.random.default_rng(0).weibull(shape, 1000) / 1.5) * 1.5
    people = pd.DataFrame({"left": np.minimum(visit - 1.5, 6), "right": np.where(visit > 6, np.inf, visit)})
    times = np.array([0.3, 0.8])
    found = fit_hazard("Interval(left, right) ~ 1", people).predict(times=times, kind="cumulative-hazard")
    assert ((found["conf_low"] < (times / 4) ** shape) & ((times / 4) ** shape < found["conf_high"])).all()
    assert np.log(found["estimate"][1] / found["estimate"][0]) / np.log(0.8 / 0.3) == pytest.approx(
        shape, rel=0.3
    )


def test_late_entry_removes_the_bias_of_ignoring_it():
    data = simulate(1500, late_entry=True)
    used, ignored = (
        errors_and_coverage(fit_hazard(FORMULA, data, members=2, entry=e))[1] for e in ("entry", None)
    )
    assert used < 0.04 and ignored > 0.07


def test_the_route_for_large_data_agrees_with_the_plain_one(monkeypatch):
    data = simulate(4000)
    plain = fit_hazard(FORMULA, data, members=2).predict(data[:50], TIMES)
    monkeypatch.setattr(_training, "SAMPLE_ROWS", 800)
    sampled = fit_hazard(FORMULA, data, members=2).predict(data[:50], TIMES)
    assert np.abs(plain - sampled)[["estimate", "conf_low"]].mean().max() < 0.01


def test_hidden_units_drift_no_further_in_a_very_large_cohort():
    data = simulate(5000)
    start, large, huge = (
        fit_hazard(FORMULA, data.assign(count=count), weights="count", members=1).model.fit.members[0, -30:]
        for count in (0.01, 3.2, 20)
    )
    assert np.linalg.norm(huge - start) < 1.5 * np.linalg.norm(large - start)


def test_exponential_imputation_has_the_mean_of_a_truncated_exponential():
    rows = check_intervals(np.tile([1.0, 3.0], 5000), np.tile([3.0, np.inf], 5000))
    x = np.empty((len(rows), 0))
    problem = _imputed.Problem(rows, x, x, None, fit_classic("exponential", rows, x, []), 0)
    drawn, rate = _imputed._impute(problem, np.random.default_rng(0)), np.log(1.5) / 2
    assert drawn.left[::2].mean() == pytest.approx(1 + 1 / rate - 2 / np.expm1(2 * rate), abs=0.025)
    assert drawn.exact[::2].all() and not drawn.event[1::2].any() and (drawn.left[1::2] == 3).all()


def test_weights_count_as_repeated_rows():
    data = simulate(200).assign(count=np.arange(200) % 3 + 1)
    weighted = fit_hazard(FORMULA, data, weights="count", members=1)
    repeated = fit_hazard(FORMULA, data.loc[data.index.repeat(data["count"])], members=1)
    np.testing.assert_allclose(
        weighted.tidy().select_dtypes(float), repeated.tidy().select_dtypes(float), atol=1e-4
    )
    assert weighted.glance()["n"].item() == data["count"].sum()


def test_units_and_row_order_do_not_matter():
    data = simulate(200)
    other = data.assign(left=data["left"] * 365, right=data["right"] * 365, x2=data["x2"] * 1e4 + 7)
    for model in ("spline", "imputed-network"):
        rows = other[::-1] if model == "spline" else other
        expected = fit_hazard(FORMULA, data, model=model, members=2).predict(data[:5], TIMES)
        found = fit_hazard(FORMULA, rows, model=model, members=2).predict(other[:5], TIMES * 365)
        np.testing.assert_allclose(found.iloc[:, 2:], expected.iloc[:, 2:], atol=1e-4)


@pytest.mark.parametrize("bootstrap", [0, 30])
def test_copies_of_a_row_in_one_cluster_add_no_precision(bootstrap):
    data = simulate(200, truth="weibull")
    copies = data.loc[data.index.repeat(4)]

    def width(rows, **options):
        curve = fit_hazard("Interval(left, right) ~ x1", rows, model="spline", **options).curves([2, 4])
        return (curve["conf_high"] - curve["conf_low"]).mean()

    assert width(copies) < 0.7 * width(data)
    assert width(copies, cluster="id", bootstrap=bootstrap) == pytest.approx(width(data), rel=0.3)


def test_copies_of_a_row_in_one_cluster_do_not_roughen_the_estimate():
    data = simulate(200, truth="weibull")
    copies = data.loc[data.index.repeat(6)]
    plain, clustered, naive = (
        fit_hazard(FORMULA, rows, members=3, cluster=column).glance()["df"].item()
        for rows, column in [(data, None), (copies, "id"), (copies, None)]
    )
    assert clustered == pytest.approx(plain, rel=0.25) and naive > 3 * plain


def test_the_result_depends_on_the_seed_and_not_on_the_cores():
    data = simulate(200)
    one, two, other = (
        fit_hazard(FORMULA, data, members=2, jobs=j, seed=s).tidy() for j, s in [(1, 0), (2, 0), (1, 1)]
    )
    np.testing.assert_allclose(one["conf_low"], two["conf_low"], rtol=1e-9)
    assert not np.allclose(one["conf_low"], other["conf_low"], rtol=1e-9)

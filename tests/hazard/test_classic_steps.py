"""Turnbull, Cox and proportional odds against slow twins and identities."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.validation import hazard_classic
from cohortkit import FitError
from cohortkit.hazard._classic import (
    _step_bias,
    _step_errors,
    _step_solver,
    fit_classic,
    fit_turnbull,
    log_rank,
)
from cohortkit.hazard._classic._step_fit import lay_out
from cohortkit.hazard._classic._step_kernels import HAZARD, ODDS
from cohortkit.hazard._intervals import check_intervals
from tests.hazard.classic_twins import NAMES, cohort, differences, kaplan_meier, step_maximum

NOBODY = np.empty((1, 0))
INF = np.inf


def with_bands(rows):
    return fit_classic("turnbull", rows, np.empty((len(rows), 0)), [])


def survival(fit, times):
    return np.exp(-fit.curve("cumulative", NOBODY, np.asarray(times, dtype=float))[0])


def right_censored(n, late, seed=0):
    random = np.random.default_rng(seed)
    entry = np.round(random.uniform(0, 1, n), 1) * (random.random(n) < late)
    time = entry + np.ceil(10 * random.exponential(size=n)) / 10
    event = random.random(n) < 0.7
    return check_intervals(time, np.where(event, time, INF), entry, random.integers(1, 4, n))


def test_worked_by_hand():
    # The innermost intervals are (1, 2], {4} and (5, inf), and the likelihood is p1^2 p2 (p2 + p3) p3.
    fit = fit_turnbull(check_intervals([0, 1, 4, 3, 5], [2, 3, 4, INF, INF]))
    assert (fit.lower.tolist(), fit.upper.tolist()) == ([1, 4, 5], [2, 4, INF])
    assert_allclose(fit.mass, [0.4, 0.3, 0.3])
    assert_allclose(
        fit.bounds(np.array([1, 1.5, 2, 4, 5, 6])), [[1, 0.6, 0.6, 0.3, 0.3, 0], [1, 1, 0.6, 0.3, 0.3, 0.3]]
    )
    assert_allclose(survival(fit, [0, 1.5, 3.9, 4]), [1, 0.8, 0.6, 0.3])


def test_rows_that_all_overlap():
    fit = with_bands(check_intervals([0, 1], [3, 4]))
    assert_allclose(survival(fit, [1, 2, 3]), [1, 0.5, 0])
    assert fit.log_likelihood == 0


@pytest.mark.parametrize("late", [0.0, 0.5])
def test_turnbull_is_kaplan_meier_with_greenwood(late):
    rows, times = right_censored(300, late), np.linspace(0.15, 3.05, 30)
    fit = with_bands(rows)
    expected, variance = kaplan_meier(rows, times)
    assert_allclose(survival(fit, times), expected, rtol=1e-7)
    assert_allclose(
        fit.log_variance("cumulative", NOBODY, times)[0] * np.log(expected) ** 2, variance, rtol=1e-6
    )


def test_thinned_knots_keep_greenwood():
    random = np.random.default_rng(1)
    time = random.exponential(size=1500)
    rows = check_intervals(time, np.where(random.random(1500) < 0.8, time, INF))
    times = np.quantile(time, np.linspace(0.01, 0.99, 40))
    expected, variance = kaplan_meier(rows, times)
    found = with_bands(rows).log_variance("cumulative", NOBODY, times)[0] * np.log(expected) ** 2
    assert_allclose(np.sqrt(found), np.sqrt(variance), rtol=0.01)


@pytest.mark.parametrize(
    ("model", "design"),
    [
        ("turnbull", {"exact": 0.3, "tied": True}),
        ("turnbull", {"late": 0.6}),
        ("cox", {"visits": 1}),
        ("cox", {"late": 0.6, "exact": 0.2, "weighted": True}),
        ("proportional-odds", {"exact": 0.2, "weighted": True}),
    ],
)
def test_maximum_equals_a_general_optimiser(model, design):
    rows, x = cohort(45, seed=2, **design)
    x = x[:, :0] if model == "turnbull" else x
    fit = fit_classic(model, rows, x, NAMES[: x.shape[1]])
    value, beta = step_maximum(rows, x, odds=model == "proportional-odds")
    assert value - 1e-8 <= fit.log_likelihood <= value + 1e-3
    assert_allclose(fit.beta, beta, atol=2e-3)


def test_certificate_is_the_stated_bound():
    rows, _ = cohort(500, exact=0.1)
    fit = fit_turnbull(rows)
    places = np.append(rows.right[rows.event], 1e9)

    def covers(times):
        return (times <= rows.right[:, None]) & (
            (times > rows.left[:, None]) | (times == rows.right[:, None])
        )

    chance = covers(np.minimum(fit.upper, 1e9)) @ fit.mass
    assert_allclose(fit.log_likelihood, np.log(chance).sum())
    assert_allclose(fit.certificate, ((1 / chance) @ covers(places)).max() - len(rows), atol=1e-8)
    assert fit.certificate < 1e-5 * len(rows)


@pytest.mark.parametrize(("model", "late"), [("turnbull", 0), ("cox", 0.5), ("proportional-odds", 0.5)])
def test_derivatives_equal_finite_differences(model, late):
    rows, x = cohort(40, exact=0.3, late=late, weighted=True)
    x = x[:, :0] if model == "turnbull" else x
    likelihood = lay_out(model, rows, x).likelihood
    m = likelihood.spans.n_nodes - 1

    def at(theta):
        return likelihood.at(np.append(0.0, theta[:m]), theta[m:])

    def gradient(theta):
        point = at(theta)
        return np.append(point.gradient[1:], point.rows[-2] @ likelihood.z if x.size else [])

    theta = np.append(np.linspace(0.05, 0.9, m), [0.3, -0.2][: x.shape[1]])
    assert_allclose(gradient(theta), differences(lambda t: at(t).log_likelihood, theta), rtol=1e-5, atol=1e-5)
    # The errors use the curvature in log v, which differs from that in v by the gradient over v.
    curvature = -differences(gradient, theta, 1e-6)
    curvature[:m, :m] -= np.diag(gradient(theta)[:m] / theta[:m])
    information = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_step_errors, "inverse_root", lambda matrix: information.append(matrix) or matrix)
        _step_errors.step_errors(likelihood, at(theta), None)
    assert_allclose(information[0], curvature, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("model", ["cox", "proportional-odds"])
def test_conjugate_gradients_and_thinned_knots_equal_the_exact_solve(model, monkeypatch):
    rows, x = cohort(900, exact=0.5, late=0.3)
    bands = _step_solver.laplacian_bands
    monkeypatch.setattr(_step_solver, "laplacian_bands", lambda *given: bands(*given[:-1], 0.0))
    fast = fit_classic(model, rows, x, NAMES)
    monkeypatch.setattr(_step_solver, "laplacian_bands", lambda *given: bands(*given[:-1], INF))
    monkeypatch.setattr(_step_errors, "_MAX_KNOTS", 10_000)
    exact = fit_classic(model, rows, x, NAMES)
    assert len(fast.knots) < len(exact.knots)
    assert_allclose(fast.beta, exact.beta, atol=1e-7)
    assert_allclose(fast.coefficients(NAMES).std_error, exact.coefficients(NAMES).std_error, rtol=1e-3)


def test_cox_errors_are_the_curvature_of_the_profile_likelihood():
    rows, x = cohort(300, tied=True, late=0.4)
    fit = fit_classic("cox", rows, x[:, 1:], ["score"])
    likelihood, error = lay_out("cox", rows, x[:, 1:]).likelihood, fit.coefficients(["score"]).std_error[0]
    point, _ = _step_solver.maximise_steps(likelihood)

    def profile(shift):
        from scipy.optimize import minimize

        beta, rises = point.beta + shift * x[:, 1].std(), np.diff(point.v)

        def loss(jumps):
            moved = likelihood.at(np.append(0, np.cumsum(jumps)), beta)
            return -moved.log_likelihood, -np.cumsum(moved.gradient[:0:-1])[::-1]

        return -minimize(loss, rises, jac=True, bounds=[(1e-9, None)] * len(rises), tol=1e-13).fun

    assert_allclose(2 * fit.log_likelihood - profile(0.2 * error) - profile(-0.2 * error), 0.04, rtol=0.01)


def test_survival_that_ends_before_later_entries_can_be_restarted():
    later = right_censored(60, late=0)
    rows = check_intervals(
        np.r_[0, later.left + 2],
        np.r_[1, later.right + 2],
        np.r_[0, later.entry + 2],
        np.r_[1, later.weights],
    )
    fit = fit_turnbull(rows)
    assert survival(fit, [1.5])[0] == 0 and "start=1" in str(fit.cautions)
    times = np.array([0.55, 1.05])
    assert_allclose(
        survival(fit_turnbull(rows, start=1.0), times + 2), kaplan_meier(later, times)[0], rtol=1e-7
    )


@pytest.mark.parametrize("model", ["cox", "proportional-odds"])
def test_start_conditions_on_survival(model):
    rows, x = cohort(200)
    times = np.array([1.7, 2.5, 4.0])
    whole = fit_classic(model, rows, x, NAMES).curve("cumulative", x[:3], times)
    given = fit_classic(model, rows, x, NAMES, start=1.7).curve("cumulative", x[:3], times)
    assert_allclose(given, whole - whole[:, :1], atol=1e-12)


@pytest.mark.parametrize("model", ["cox", "proportional-odds"])
@pytest.mark.parametrize("kind", ["cumulative", "hazard"])
def test_curve_errors_are_the_delta_method(model, kind):
    rows, x = cohort(200, tied=True, exact=1.0)
    fit, times, people = fit_classic(model, rows, x, NAMES), np.array([1.0, 2.0, 4.0]), x[:5]
    m = len(fit.knots) - 1

    def curve(theta):
        jumps = np.append(np.diff(theta[:m], prepend=0), INF)
        return replace(fit, jumps=jumps, beta=theta[m:]).curve(kind, people, times)

    theta = np.append(fit.knots[1:], fit.beta)
    loadings = differences(curve, theta) @ fit.root
    assert_allclose(
        fit.log_variance(kind, people, times), (loadings**2).sum(axis=-1) / curve(theta) ** 2, rtol=1e-6
    )
    assert_allclose(fit.loadings(kind, people, times, np.ones((5, 3))), loadings.sum(axis=0), atol=1e-8)


def test_smoothed_fit_integrates_the_binned_hazard():
    rows, x = cohort(300)
    fit = fit_classic("cox", rows, x, NAMES)
    rises = fit.curve("hazard", x[:2], fit.edges[1:]) * np.diff(fit.edges)
    assert (rises > 0).all()
    assert_allclose(fit.smoothed().curve("cumulative", x[:2], fit.edges[1:]), rises.cumsum(axis=1))
    assert (np.diff(fit.smoothed().curve("cumulative", x[:2], np.linspace(0, 30, 500))) > 0).all()


def test_score_test_is_the_log_rank_test_on_exact_times():
    from scipy import stats

    rows, x = cohort(400, exact=1.0, seed=3)
    times = [
        stats.CensoredData.right_censored(rows.left[g], ~rows.event[g]) for g in (x[:, 1] > 0, x[:, 1] <= 0)
    ]
    found = log_rank(rows, (x[:, 1:] > 0) * 1.0, {"high": [0]})
    assert_allclose(found.statistic[0], stats.logrank(*times).statistic ** 2, rtol=0.02)


def test_score_test_has_its_size():
    p_values = []
    for seed in range(150):
        rows, x = cohort(120, seed)
        noise = np.random.default_rng(1000 + seed).normal(size=len(x))
        p_values.append(log_rank(rows, np.column_stack([x, noise]), {"noise": [2]}).p_value[0])
    assert 0.4 < np.mean(p_values) < 0.6
    assert np.mean(np.less(p_values, 0.05)) < 0.11


@pytest.mark.parametrize("odds", [False, True])
@pytest.mark.parametrize("ends", [(0.7, 1.6, 0.2), (0.7, 0.0, 0.2), (0.0, 1.6, 0.0)])
def test_a_rows_part_of_the_bias_equals_finite_differences(odds, ends):
    def log_likelihood(y):
        u = ends * np.exp(y)
        left, right, entry = 1 / (1 + u) if odds else np.exp(-u)
        return np.log((left - right * (ends[1] > 0)) / entry)

    def score(y):
        return differences(log_likelihood, y, 1e-3)

    def hessian(y):
        return differences(score, y, 1e-3)

    root, y = np.random.default_rng(0).normal(size=(3, 3)), np.zeros(3)
    covariance = root @ root.T
    expected = (
        hessian(y) @ covariance @ score(y) + np.tensordot(differences(hessian, y, 1e-3), covariance) / 2
    )
    found = _step_bias._skew(ODDS if odds else HAZARD, np.array(ends)[:, None], covariance[:, :, None])
    assert_allclose(found[:, 0], expected, atol=1e-4)


def test_the_correction_removes_the_bias_on_current_status_data():
    effects, fitted, corrected = np.array([1.5, -0.9, 0.0]), [], []
    for seed in range(150):
        rows, x, _ = hazard_classic.cohort(np.random.default_rng(seed), 250, "current status", effects)
        fit = fit_classic("cox", rows, x, hazard_classic.NAMES)
        fitted.append(fit.beta[:2] / effects[:2])
        corrected.append((fit.beta - fit.bias)[:2] / effects[:2])
    assert np.mean(fitted) > 1.12 and abs(np.mean(corrected) - 1) < 0.04


def test_perfect_ordering_is_refused():
    time = np.arange(1.0, 21)
    with pytest.raises(FitError, match="follows perfectly from score"):
        fit_classic("cox", check_intervals(time, time), time[:, None], ["score"])

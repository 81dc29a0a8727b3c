"""Steps whose faults later steps would hide, at a cost in time or in the accuracy of the draws."""

import numpy as np
import pytest
from scipy.optimize import minimize

from cohortkit.compute.columns import whiten
from cohortkit.quantile import simulate
from cohortkit.quantile._capped import fit_capped
from cohortkit.quantile._censoring import cox
from cohortkit.quantile._smoothing import Problem, approach, residual_scale, rough_fit

TAUS = np.array([0.2, 0.7])


@pytest.mark.parametrize("n", [800, 12_000])
def test_smoothing_reaches_the_minimum_of_the_rounded_loss(n):
    random, band = np.random.default_rng(0), 0.4
    x, weight, kept = random.normal(size=(3, n)), random.lognormal(size=n), random.random((2, n)) < 0.7
    x[1] += x[0]
    y, linear = x[0] + random.normal(size=n), 0.02 * n * random.normal(size=5)

    def loss(coefficients):
        r = y - coefficients[:3] @ x - coefficients[3:, None]
        rounded = np.where(np.abs(r) < band, r**2 / (4 * band), np.abs(r) / 2 - band / 4)
        return (np.sum(kept * weight * (rounded + (TAUS[:, None] - 0.5) * r)) + linear @ coefficients) / n

    best = minimize(loss, np.zeros(5)).x
    for distance, left in ((0.4, 0.012), (0.02, 0.005)):  # from nearby it takes one Newton step
        ours = best + distance * np.array([1, -1, 1, -1, 1])
        approach(Problem(x, y, weight, TAUS, kept, linear), ours, band)
        np.testing.assert_allclose(ours, best, atol=left)


def test_gross_outliers_throw_off_neither_the_start_nor_the_scale():
    random, n = np.random.default_rng(1), 1500
    x, weight = random.normal(size=(2, n)), np.ones(n)
    y = 3 * x[0] + random.normal(size=n) + 1e4 * (random.random(n) < 0.01)
    start = rough_fit(x, y, weight, TAUS)
    np.testing.assert_allclose(start, [3, 0, -0.84, 0.52], atol=0.25)
    problem = Problem(x, y, weight, TAUS, np.ones((2, n), bool), np.zeros(4))
    assert residual_scale(problem, start, np.empty(n)) == pytest.approx(1, abs=0.25)


def test_one_newton_step_of_the_cox_model_squares_the_error():
    data = simulate(3000, follow_up="by-covariate", censored=0.5, blank=0)
    data["y"] = data["y"].where(data["y"] < 1, np.ceil(data["y"]))
    data = data.sort_values("y")
    count, y = data["id"].to_numpy() % 3 + 1.0, data["y"].to_numpy(copy=True)
    x, _ = whiten(np.array(data[["z1", "z2", "x"]].T, order="C"), count)
    status, period = data["status"].to_numpy(copy=True), (y > 0.8).astype(np.int64)

    def fitted(gammas, tolerance):
        assert cox(x, y, count, status, period, 0.2, np.inf, tolerance, gammas, *np.empty((2, len(y))))
        return gammas

    best = fitted(np.zeros((2, 3)), 1e-12)
    np.testing.assert_allclose(fitted(best + 1e-3, 1e6), best, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_with_negative_weights_no_small_step_lowers_the_loss(seed):
    random, taus = np.random.default_rng(seed), np.array([0.3, 0.7])
    x = random.normal(size=(2, 300))
    y, weight = x[0] + random.normal(size=300), np.where(random.random(300) < 0.2, -0.6, 1.0)

    def loss(coefficients):
        residuals = y - coefficients[:2] @ x - coefficients[2:, None]
        return np.sum(weight * residuals * (taus[:, None] - (residuals < 0)))

    found = np.zeros(4)
    _, reached, *_ = fit_capped(x, y, weight, np.full(300, np.inf), taus, 0.0, False, found)
    assert reached == pytest.approx(loss(found))
    assert min(loss(found + step) for step in 1e-6 * random.normal(size=(200, 4))) > reached - 1e-9

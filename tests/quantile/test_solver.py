"""The solver against HiGHS on the stacked linear programme."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from cohortkit import InputError
from cohortkit.quantile import solve


def check_loss(x, y, taus, weights, solution):
    residual = (y - x @ solution.slopes)[:, None] - solution.intercepts
    return float(np.sum(weights[:, None] * residual * (taus - (residual < 0))))


def highs_minimum(x, y, taus, weights):
    """The dual: maximise y'a over scores a in [w (tau - 1), w tau] that are orthogonal to the design."""
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    stacked = sparse.hstack(
        [sparse.kron(sparse.eye_array(len(taus)), np.ones((len(y), 1))), np.tile(x, (len(taus), 1))]
    )
    bounds = np.column_stack([np.outer(taus - 1, weights).ravel(), np.outer(taus, weights).ravel()])
    answer = linprog(-np.tile(y, len(taus)), A_eq=stacked.T, b_eq=np.zeros(stacked.shape[1]), bounds=bounds)
    assert answer.success
    return -answer.fun


def awkward_problem(seed, n=None):
    random = np.random.default_rng(seed)
    n, p = n or random.integers(40, 400), random.integers(1, 9)
    ties, tails, scales, uneven, capped = random.random(5) < 0.5
    x = (
        random.integers(3, size=(n, p)).astype(float)
        if ties
        else random.standard_t(2 if tails else 30, (n, p))
    )
    y = x @ random.normal(size=p) + (random.standard_cauchy(n) if tails else random.normal(size=n))
    y = np.round(y / 2) if ties else y
    y = np.minimum(y, np.quantile(y, 0.4)) if capped else y
    x = (x + 100 * random.normal(size=p)) * 10.0 ** random.integers(-6, 7, p) if scales else x
    weights = random.lognormal(0, 2, n) * (random.random(n) < 0.8) if uneven else np.ones(n)
    taus = np.sort(random.choice(np.arange(1, 20) / 20, random.integers(1, 7), replace=False))
    return x, y, taus, weights


@pytest.mark.parametrize(
    ("seed", "n"), [(seed, None) for seed in range(120)] + [(seed, 3000) for seed in range(8)]
)
def test_reaches_the_minimum_of_highs(seed, n):
    x, y, taus, weights = awkward_problem(seed, n)
    solution = solve(x, y, taus, weights)
    assert check_loss(x, y, taus, weights, solution) == pytest.approx(solution.objective, rel=1e-9)
    assert solution.objective == pytest.approx(highs_minimum(x, y, taus, weights), rel=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_among_equal_minima_the_choice_ignores_row_order(seed):
    random = np.random.default_rng(seed)
    x, y = random.integers(2, size=(60, 3)).astype(float), random.integers(8, size=60).astype(float)
    order = random.permutation(60)
    np.testing.assert_allclose(solve(x, y, 3).slopes, solve(x[order], y[order], 3).slopes, atol=1e-9)


def test_an_exact_relation_is_recovered():
    x = np.random.default_rng(0).normal(size=(500, 3))
    solution = solve(x, 4 + x @ [1.0, -2.0, 0.5])
    np.testing.assert_allclose(solution.slopes, [1, -2, 0.5], atol=1e-10)
    np.testing.assert_allclose(solution.intercepts, 4, atol=1e-10)


def test_without_covariates_it_gives_sample_quantiles():
    y = np.random.default_rng(0).permutation(101).astype(float)
    np.testing.assert_allclose(solve(np.empty((101, 0)), y, [0.25, 0.5]).intercepts, [25, 50])


@pytest.mark.parametrize(
    ("x", "weights", "message"),
    [
        (np.ones((5, 1)), None, "constant"),
        (np.arange(5.0), None, "matrix"),
        (np.array([[1.0], [2], [np.nan], [4], [0]]), None, "finite"),
        (np.arange(5.0)[:, None], -np.ones(5), "0 or more"),
    ],
)
def test_bad_arrays_are_refused(x, weights, message):
    with pytest.raises(InputError, match=message):
        solve(x, np.arange(5.0), 1, weights)

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from cohortkit.compute.columns import add_gram, combine, project, whiten
from cohortkit.compute.logistic import fit_logistic


@pytest.fixture
def sample():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 3)) * [1, 10, 0.1] + [0, 50, 0]
    outcome = random.random(300) < 1 / (1 + np.exp(-x @ [1, 0.05, 0] + 2))
    return x, outcome.astype(float), random.integers(1, 4, 300).astype(float)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # its successor needs scikit-learn 1.10
def test_maximum_likelihood_and_its_covariance(sample):
    x, outcome, weights = sample
    fit = fit_logistic(x, outcome, weights)
    peer = LogisticRegression(C=1e14, solver="newton-cholesky", tol=1e-12).fit(x, outcome, weights)
    assert fit.converged
    np.testing.assert_allclose(
        [fit.intercept, *fit.coefficients], [*peer.intercept_, *peer.coef_[0]], rtol=1e-7
    )
    np.testing.assert_allclose(fit.predict(x), peer.predict_proba(x)[:, 1], rtol=1e-6)


def test_the_ridge_is_on_the_variance_of_the_predictor(sample):
    x, outcome, _ = sample
    fit = fit_logistic(x, outcome, ridge=3.0)
    np.testing.assert_allclose(
        x.T @ (outcome - fit.predict(x)), 3 * np.cov(x.T, ddof=0) @ fit.coefficients, atol=1e-7
    )


def test_separation_converges_only_with_a_ridge():
    x = np.arange(20.0)[:, None]
    assert not fit_logistic(x, x[:, 0] > 9).converged
    assert fit_logistic(x, x[:, 0] > 9, ridge=0.5).converged


@pytest.mark.parametrize("width", [0, 1, 4, 7])
def test_column_products_use_the_last_rows(width):
    random = np.random.default_rng(width)
    columns, b, v = random.normal(size=(width, 1300)), random.normal(size=width), random.normal(size=1100)
    last, fitted, sums, gram = columns[:, 200:], np.empty(1100), np.empty(width), np.zeros((width, width))
    combine(columns, b, fitted)
    project(columns, v, sums)
    add_gram(columns, v, gram)
    for ours, expected in ((fitted, b @ last), (sums, last @ v), (gram, last * v @ last.T)):
        np.testing.assert_allclose(ours, expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_a_column_that_nearly_collinear_ones_determine_is_dropped(seed):
    base, small, other = np.random.default_rng(seed).normal(size=(3, 5000))
    columns = np.array([base, base + 1e-4 * small, other, small + other])
    assert whiten(columns, np.ones(5000))[1].dependent == [3]


def test_whitening_drops_constant_and_dependent_columns(sample):
    x, _, weights = sample
    white, whitening = whiten(
        np.array([x[:, 0], np.full(300, 0.1), x[:, 1], x[:, 0] - 2 * x[:, 1], x[:, 2]]), weights
    )
    assert whitening.dependent == [1, 3]
    np.testing.assert_allclose(white * weights @ white.T / weights.sum(), np.eye(3), atol=1e-12)
